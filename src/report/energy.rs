//! The words and figures that the screen and the plot of an energy record share.

use crate::analysis::energy::KEPT_SPEED;
use crate::base::stats;
use crate::base::units::{Joules, percent, significant};
use crate::domain::record::energy::{EnergyCost, LimitAdvice, LimitPoint};

pub fn picojoules(energy: Joules) -> f64 {
    energy.0 * 1e12
}

/// `0.873 pJ/FLOP`.
pub fn per_unit(energy: Joules, unit: &str) -> String {
    let figure = Some(picojoules(energy)).filter(|figure| figure.is_finite());
    figure.map_or("-".into(), |figure| format!("{} pJ/{unit}", significant(figure)))
}

pub fn median_cost(costs: &[&EnergyCost], figure: fn(&EnergyCost) -> Option<Joules>) -> Option<Joules> {
    stats::median(&costs.iter().filter_map(|cost| Some(figure(cost)?.0)).collect::<Vec<_>>()).map(Joules)
}

/// A ratio as the change that it stands for: `-12.5%`.
pub fn change(ratio: f64) -> String {
    let change = percent(ratio - 1.0);
    if change.starts_with('-') { change } else { format!("+{change}") }
}

/// Each recommended point, after what it is best for.
pub fn recommended(advice: &LimitAdvice) -> [(String, LimitPoint); 3] {
    [
        ("most efficient".into(), advice.most_efficient),
        (format!("lowest that keeps {:.0}% of the speed", 100.0 * KEPT_SPEED), advice.keeps_speed),
        ("best for a site of fixed power".into(), advice.fixed_site_power),
    ]
}

/// What a point saves and costs against the original limit.
pub fn trade(advice: &LimitAdvice, point: LimitPoint) -> [String; 2] {
    let original = advice.original;
    [change(point.rate / original.rate), change(point.energy_per_flop() / original.energy_per_flop())]
}
