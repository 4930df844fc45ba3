//! The power limit that gets the most work out of a fixed supply.

use serde::Serialize;

use super::how_many_fit;
use crate::analysis::energy::best_for_site;
use crate::base::units::{FlopRate, Watts};
use crate::domain::record::energy::{LimitAdvice, LimitPoint};

#[derive(Debug, Serialize)]
pub struct FixedSupply {
    pub supply: Watts,
    pub benchmark: String,
    pub original_limit: Watts,
    pub best: Filling,
    /// From the highest limit to the lowest.
    pub points: Vec<Filling>,
}

/// The supply, filled with chips at one measured limit.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Filling {
    #[serde(flatten)]
    pub chip: LimitPoint,
    pub chips: u64,
    pub throughput: FlopRate,
    /// Work for each watt of the supply, against that at the original limit.
    pub relative: f64,
}

pub(super) fn fill(sweep: &LimitAdvice, supply: Watts, overhead: Watts, pue: f64) -> Option<FixedSupply> {
    let filling = |chip: LimitPoint| {
        let chips = how_many_fit(supply, (chip.power + overhead) * pue);
        let relative = chip.site_efficiency(overhead) / sweep.original.site_efficiency(overhead);
        Filling { chip, chips, throughput: chip.rate * chips as f64, relative }
    };
    Some(FixedSupply {
        supply,
        benchmark: sweep.benchmark.clone(),
        original_limit: sweep.original.limit,
        best: filling(best_for_site(&sweep.points, overhead)?),
        points: sweep.points.iter().copied().map(filling).collect(),
    })
}
