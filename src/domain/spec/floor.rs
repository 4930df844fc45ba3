//! The least ratio that a sound chip reaches, borrowed from other chips where it has no band of its own.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Band, Spec, catalog};
use crate::domain::benchmark::BenchmarkId;

/// What a result's ratio was held to.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Floor {
    /// Under this ratio a result warns, and under 0.9 of it fails.
    pub ratio: f64,
    pub basis: FloorBasis,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum FloorBasis {
    /// The band on the chip's own sheet.
    Own,
    /// The lowest band among the catalog's chips with the same instruction set.
    Architecture,
    /// The lowest band that any chip of the catalog has for the benchmark.
    Catalog,
}

impl FloorBasis {
    /// Words to follow a floor that is not the chip's own.
    pub fn borrowed(self) -> &'static str {
        match self {
            Self::Own => "",
            Self::Architecture => " (the lowest of its architecture)",
            Self::Catalog => " (the lowest of any chip)",
        }
    }
}

impl Spec {
    /// `ranks` is a collective's. Only a chip of the catalog borrows: a file's figures may be counted otherwise.
    pub fn floor(&self, benchmark: &BenchmarkId, ranks: Option<u32>) -> Option<Floor> {
        let of = |sheet: &Spec| sheet.bands.get(benchmark).map(|band| band.floor_at(ranks));
        let lowest = |lends: &dyn Fn(&&Spec) -> bool, basis| {
            let ratio = catalog().iter().filter(lends).filter_map(of).reduce(f64::min)?;
            Some(Floor { ratio, basis })
        };
        if let Some(ratio) = of(self) {
            return Some(Floor { ratio, basis: FloorBasis::Own });
        }
        self.id.as_ref()?;
        let is_kin =
            |other: &&Spec| self.architecture().is_some() && other.architecture() == self.architecture();
        lowest(&is_kin, FloorBasis::Architecture).or_else(|| lowest(&|_| true, FloorBasis::Catalog))
    }

    /// Those of the benchmarks that it has a figure for.
    pub fn floors(&self) -> impl Iterator<Item = (BenchmarkId, Floor)> {
        let stated = BenchmarkId::all().filter(|benchmark| self.has_figure_for(benchmark));
        stated.filter_map(|benchmark| self.floor(&benchmark, None).map(|floor| (benchmark, floor)))
    }

    pub(super) fn has_figure_for(&self, benchmark: &BenchmarkId) -> bool {
        benchmark.spec_key().is_some_and(|key| self.per_device(&key).is_some())
    }

    fn architecture(&self) -> Option<&str> {
        self.compute_capability.as_deref().or(self.gfx_target.as_deref())
    }
}

impl Band {
    /// Fewer ranks do not fill the links, least of all a pair, and more of them need larger messages to.
    fn floor_at(&self, ranks: Option<u32>) -> f64 {
        let share = match self.ranks.zip(ranks) {
            Some((stated, ranks @ 3..)) if ranks < stated => 0.85,
            Some((stated, ranks)) if ranks != stated => 0.7,
            _ => return self.floor,
        };
        (100.0 * self.floor * share).round() / 100.0
    }
}
