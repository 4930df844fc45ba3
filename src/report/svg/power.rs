//! The plot of a power plan: work against the power limit after a sweep, or else power against chips.

use super::curves::{Figure, Panel};
use crate::analysis::planning::power::{Filling, FixedSupply, Plan, print_power};
use crate::base::units::{Watts, grouped};
use crate::report::energy::change;

pub fn power(plan: &Plan) -> String {
    plan.fixed_supply.as_ref().map_or_else(|| site(plan), fixed_supply).draw()
}

fn fixed_supply(fixed: &FixedSupply) -> Figure {
    let panel = |vertical: &str, height: fn(&Filling) -> f64| Panel {
        vertical: vertical.into(),
        curves: vec![fixed.points.iter().map(|point| (point.chip.limit.0, Some(height(point)))).collect()],
    };
    let (best, original) = (fixed.best, fixed.original_limit);
    let (chips, gain) = (grouped(best.chips as f64), change(best.relative));
    Figure {
        title: format!("Work from a fixed supply of {}", print_power(fixed.supply)),
        subtitle:
            "A lower limit slows each chip and makes room for more of them. Each dot is a measured limit."
                .into(),
        horizontal: "Power limit (W)".into(),
        legend: vec![fixed.benchmark.clone()],
        panels: vec![
            panel("Work (% of now)", |point| 100.0 * point.relative),
            panel("Chips that fit", |point| point.chips as f64),
        ],
        events: vec![(
            best.chip.limit.0,
            format!("{}: {chips} chips, {gain} against {original}.", best.chip.limit),
        )],
    }
}

fn site(plan: &Plan) -> Figure {
    let (unit, vertical) = if plan.site_power.0 < 1e6 { (1e3, "Site (kW)") } else { (1e6, "Site (MW)") };
    let mut events = vec![(plan.chips as f64, format!("This plan: up to {}.", print_power(plan.site_power)))];
    events.extend(plan.site_limit.map(|limit| {
        let words = format!("{} holds {} chips.", print_power(limit.power), grouped(limit.chips as f64));
        (limit.chips as f64, words)
    }));
    let most = events.iter().map(|(chips, _)| *chips).fold(0.0, f64::max);
    let line = |own: Watts| {
        let each = (own + plan.chip.overhead) * plan.pue;
        Vec::from([0.0, most].map(|chips| (chips, Some(each.0 * chips / unit))))
    };
    let mut levels = vec![("peak", plan.chip.peak), ("mean", plan.chip.mean), ("idle", plan.chip.idle)];
    levels.dedup_by_key(|(_, power)| *power);
    let (legend, curves) = levels.into_iter().map(|(name, power)| (name.to_owned(), line(power))).unzip();
    Figure {
        title: format!(
            "Site power{}",
            plan.name.as_ref().map(|name| format!(": {name}")).unwrap_or_default()
        ),
        subtitle: format!("With hosts, network and cooling at a PUE of {}.", plan.pue),
        horizontal: "Chips".into(),
        legend,
        panels: vec![Panel { vertical: vertical.into(), curves }],
        events,
    }
}
