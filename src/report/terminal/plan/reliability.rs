//! A plan of reliability: how often the job fails, why, and what each kind of checkpoint leaves of its time.

use crate::analysis::planning::reliability::causes::Cause;
use crate::analysis::planning::reliability::history::{History, Source, Spread};
use crate::analysis::planning::reliability::job::Shares;
use crate::analysis::planning::reliability::{Basis, Outcome, Plan};
use crate::base::grouping;
use crate::base::units::{grouped, in_currency, percent, significant};
use crate::report::reliability::{long, many, on, trend};
use crate::report::text;

const MOST_CAUSES: usize = 10;
const LABEL_WIDTH: usize = 12;

/// `currency` is that of the price, where it named one.
pub fn screen(plan: &Plan, currency: Option<&str>) -> String {
    let notes = plan.notes.iter().map(|note| text::paragraph("note: ", note)).collect();
    text::separated([
        failures(plan),
        plan.history.as_ref().map(causes).unwrap_or_default(),
        goodput(plan, currency),
        modes(plan),
        super::assumptions(&plan.assumptions),
        notes,
    ])
}

/// `, or 50,000 chip-hours`, where they are known.
fn or_chip_hours(hours: Option<f64>) -> String {
    hours.map(|hours| format!(", or {} chip-hours", grouped(hours))).unwrap_or_default()
}

fn at_least(plan: &Plan) -> &'static str {
    if plan.mtbf_is_lower_bound { "At least " } else { "" }
}

fn failures(plan: &Plan) -> String {
    let chip_hours = or_chip_hours(plan.mtbf_chip_hours);
    let mtbf = format!("{}{}{}{chip_hours}.", at_least(plan), long(plan.mtbf_seconds), on(plan.chips));
    let interval = plan.mtbf_interval.as_ref().map(|interval| {
        let level = significant(100.0 * interval.confidence);
        let Some(high) = interval.high_seconds else {
            return format!("No failure was counted, so this is a lower bound, at {level}%.");
        };
        let chip_hours = interval.low_chip_hours.zip(interval.high_chip_hours);
        let chip_hours =
            chip_hours.map(|(low, high)| format!(", or {} to {} chip-hours", grouped(low), grouped(high)));
        format!(
            "{level}% from {} to {}{}.",
            long(interval.low_seconds),
            long(high),
            chip_hours.unwrap_or_default()
        )
    });
    let projection = plan.scaled_from.as_ref().map(|from| {
        format!(
            "From {}{}, with each chip as likely to fail as there. Another starting point can give \
             another figure.",
            long(from.mtbf_seconds),
            on(Some(from.chips))
        )
    });
    let mut facts = vec![("MTBF", Some(mtbf)), ("Confidence", interval), ("Projected", projection)];
    if let Some(history) = &plan.history {
        facts.push(("Log", Some(source(history))));
        facts.push(("Trend", history.trend.as_ref().map(trend)));
        facts.push(("Queue wait", history.queue_wait.as_ref().map(spread)));
        facts.push(("Repair", history.repair.as_ref().map(spread)));
    }
    text::facts(LABEL_WIDTH, facts)
}

fn source(history: &History) -> String {
    let failures = many(history.failures, "failure");
    match history.source {
        Source::Sacct { jobs, job_seconds, .. } => {
            let chip_hours = history.chip_hours.map(|hours| format!(" and {} chip-hours", grouped(hours)));
            let (jobs, time) = (many(jobs as u64, "job"), long(job_seconds));
            format!("{failures} in {jobs}, which ran for {time}{}.", chip_hours.unwrap_or_default())
        }
        Source::Trace { faults, failed_nodes, distinct_times } => format!(
            "{} on {} in {}. Counted: {failures}, at {}.",
            many(faults as u64, "fault"),
            many(failed_nodes as u64, "node"),
            long(history.running_seconds),
            many(distinct_times as u64, "distinct time")
        ),
    }
}

fn spread(spread: &Spread) -> String {
    let [median, mean, p90, longest] =
        [spread.median_seconds, spread.mean_seconds, spread.p90_seconds, spread.longest_seconds].map(long);
    format!("Median {median}, mean {mean}, 90% within {p90}, longest {longest}.")
}

fn causes(history: &History) -> String {
    let all: u64 = history.causes.iter().map(|cause| cause.count).sum();
    let row = |name: String, causes: &[&Cause]| {
        let count: u64 = causes.iter().map(|cause| cause.count).sum();
        let counted = match causes.iter().filter(|cause| cause.counted).count() {
            0 => "no",
            some if some < causes.len() => "some",
            _ => "yes",
        };
        vec![name, grouped(count as f64), percent(count as f64 / all as f64), counted.into()]
    };
    let (heading, most) = match history.source {
        Source::Sacct { .. } => ("job state", usize::MAX),
        Source::Trace { .. } => ("cause", MOST_CAUSES),
    };
    let (shown, rest) = history.causes.split_at(most.min(history.causes.len()));
    let mut others: Vec<&Cause> = rest.iter().collect();
    let mut rows = Vec::new();
    for classes in grouping::grouped(shown, |cause| cause.level.clone()) {
        let level = &classes[0].level;
        if let Some(name) = level {
            rows.push(row(
                name.clone(),
                &Vec::from_iter(history.causes.iter().filter(|cause| cause.level == *level)),
            ));
            others.retain(|cause| cause.level != *level);
        }
        let indent = if level.is_some() { "  " } else { "" };
        rows.extend(classes.iter().map(|cause| row(format!("{indent}{}", cause.name), &[cause])));
    }
    rows.extend((!others.is_empty()).then(|| row("others".into(), &others)));
    text::table(&[heading, ">count", ">share", "counted"], rows)
}

fn goodput(plan: &Plan, currency: Option<&str>) -> String {
    let mut goodput =
        format!("{}{} with {} checkpoints", at_least(plan), percent(plan.goodput), plan.mode.name());
    goodput += match plan.goodput_basis {
        Basis::Formula => ".",
        Basis::Simulation => ", by simulation, since the MTBF is near the checkpoint time.",
    };
    if let Some(best) = plan.goodput_at_best_interval {
        goodput += &format!(" Without --every it would be {}.", percent(best));
    }
    if let Some(replayed) = plan.replayed_goodput {
        goodput +=
            &format!(" The trace's own failures, replayed with their bursts, give {}.", percent(replayed));
    }
    let interval = format!(
        "Young {}, Daly {} of work between checkpoints.",
        long(plan.young_seconds),
        long(plan.daly_seconds)
    );
    let chip_hours = or_chip_hours(plan.checkpoint_chip_hours_per_day);
    let saving = format!("{} a day{chip_hours}.", plan.checkpoint_seconds_per_day);
    let paid =
        plan.paid_goodput.map(|paid| format!("With the idle spares counted, goodput is {}.", percent(paid)));
    let best = plan.best_spares.as_ref().map(|best| {
        format!(
            "Without bursts the best number is {}, at {} of all chips paid for.",
            many(best.nodes, "node"),
            percent(best.paid_goodput)
        )
    });
    let spares = paid.into_iter().chain(best).reduce(|paid, best| format!("{paid} {best}"));
    let point = plan.point_chip_hours_per_day.map(|hours| {
        let cost = plan.point_cost_per_day.map_or(". Give --price to see it in money".into(), |cost| {
            let [day, year] = [cost, 365.0 * cost].map(|cost| in_currency(grouped(cost), currency));
            format!(": {day} a day, {year} a year")
        });
        format!("A point of goodput is {} chip-hours a day{cost}.", grouped(hours))
    });
    let facts = [
        ("Goodput", Some(goodput)),
        ("Interval", Some(interval)),
        ("Saving", Some(saving)),
        ("Spares", spares),
        ("Worth", point),
    ];
    text::facts(LABEL_WIDTH, facts)
}

fn modes(plan: &Plan) -> String {
    let row = |name: &str, cell: &dyn Fn(&Outcome) -> String| {
        Vec::from_iter(std::iter::once(name.to_owned()).chain(plan.modes.iter().map(cell)))
    };
    let loss = |name: &str, share: fn(&Shares) -> f64| {
        let occurs = plan.modes.iter().any(|outcome| share(&outcome.shares) > 0.0);
        occurs.then(|| row(name, &|outcome| percent(share(&outcome.shares))))
    };
    let rows = [
        Some(row("work between", &|outcome| long(outcome.interval_seconds))),
        Some(row("stall", &|outcome| long(outcome.stall_seconds))),
        loss("saving", |shares| shares.saving),
        loss("lost work", |shares| shares.lost_work),
        loss("restarting", |shares| shares.restarting),
        loss("stragglers", |shares| shares.stragglers),
        loss("waiting for a node", |shares| shares.waiting_for_nodes),
        Some(row("goodput by formula", &|outcome| percent(outcome.formula_goodput))),
        Some(row("goodput simulated", &|outcome| percent(outcome.simulated_goodput))),
    ];
    text::table(&["checkpoints", ">blocking", ">async", ">tiered"], rows.into_iter().flatten())
}
