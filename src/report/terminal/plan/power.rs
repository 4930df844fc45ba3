//! What racks and a site draw, on the screen.

use crate::analysis::planning::power::{Filling, FixedSupply, Limit, Plan, Run, print_energy, print_power};
use crate::base::units::{Seconds, Watts, grouped, in_currency, significant};
use crate::report::energy::change;
use crate::report::reliability::many;
use crate::report::text::{self, paragraph};

pub fn screen(plan: &Plan) -> String {
    let subject = plan.name.as_ref().map(|name| format!("{name}: ")).unwrap_or_default();
    let size = if plan.chips < plan.chips_per_rack { "with room for" } else { "of" };
    let answer = format!(
        "{subject}{} in {} {size} {}. The site draws up to {}.",
        many(plan.chips, "chip"),
        many(plan.racks, "rack"),
        grouped(plan.chips_per_rack as f64),
        print_power(plan.site_power)
    );
    let limits = [("Rack limit: ", plan.rack_limit), ("Site limit: ", plan.site_limit)];
    let limits: String = limits.into_iter().filter_map(|(lead, limit)| Some(under(lead, limit?))).collect();
    let notes: String = plan.notes.iter().map(|note| paragraph("note: ", note)).collect();
    text::separated([
        paragraph("", &answer) + &limits,
        levels(plan),
        swing(plan) + &run(&plan.run),
        plan.fixed_supply.as_ref().map(fixed_supply).unwrap_or_default(),
        super::assumptions(&plan.assumptions) + &notes,
    ])
}

fn under(lead: &str, Limit { power, chips, is_kept }: Limit) -> String {
    let verdict = if is_kept { "" } else { " The plan does not fit." };
    paragraph(lead, &format!("{} holds {}.{verdict}", print_power(power), many(chips, "chip")))
}

fn levels(plan: &Plan) -> String {
    let chip = plan.chip;
    let row = |(name, overhead, chips, factor): (&str, Watts, u64, f64)| {
        let powers = [chip.peak, chip.mean, chip.idle]
            .map(|own| print_power((own + overhead) * factor * chips as f64));
        std::iter::once(name.to_owned()).chain(powers).collect()
    };
    let rows = [
        ("chip", Watts(0.0), 1, 1.0),
        ("rack", chip.overhead, plan.in_fullest_rack, 1.0),
        ("all racks", chip.overhead, plan.chips, 1.0),
        ("site, with cooling", chip.overhead, plan.chips, plan.pue),
    ];
    text::table(&["power", ">peak", ">mean", ">idle"], rows.map(row))
}

fn swing(plan: &Plan) -> String {
    let seen =
        plan.measured_swing.map(|swing| format!(" The soak's largest step would be {}.", print_power(swing)));
    let words = format!(
        "up to {}, {:.0}% of the site's peak, when all chips stop or start together; {} a rack.{}",
        print_power(plan.swing),
        100.0 * (plan.swing / plan.site_power),
        print_power(plan.rack_swing),
        seen.unwrap_or_default()
    );
    paragraph("Swing: ", &words)
}

fn run(run: &Run) -> String {
    let length = match run.seconds {
        Seconds(seconds @ 259_200.0..) => format!("{} days", grouped(seconds / Seconds::DAY.0)),
        shorter => shorter.to_string(),
    };
    let money = |amount| in_currency(amount, run.currency.as_deref());
    let whole = format!(
        "{} in {length}; the electricity costs {}.",
        print_energy(run.energy),
        money(grouped(run.cost))
    );
    let token = run.energy_per_token.zip(run.cost_per_million_tokens).map(|(energy, cost)| {
        paragraph(
            "Token: ",
            &format!("{energy}; the electricity for a million costs {}.", money(significant(cost))),
        )
    });
    paragraph("Run:   ", &whole) + &token.unwrap_or_default()
}

fn fixed_supply(fixed: &FixedSupply) -> String {
    let FixedSupply { supply, benchmark, original_limit, best, points } = fixed;
    let advice = match best.chip.limit == *original_limit {
        true => format!("the present limit of {original_limit}"),
        false => {
            format!("a limit of {}: {} against {original_limit}", best.chip.limit, change(best.relative))
        }
    };
    let answer = format!(
        "A fixed supply of {} does the most work at {advice}. That is for {benchmark}; confirm it on your job.",
        print_power(*supply)
    );
    let row = |Filling { chip, chips, throughput, relative }: &Filling| {
        let (limit, power, rate) = (chip.limit.to_string(), chip.power.to_string(), chip.rate.to_string());
        vec![limit, power, rate, grouped(*chips as f64), throughput.to_string(), change(*relative)]
    };
    let headings = [">limit", ">drawn", ">per chip", ">chips", ">all chips", ">change"];
    paragraph("", &answer) + &text::table(&headings, points.iter().map(row))
}
