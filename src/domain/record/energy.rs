//! What `roofmark energy` adds to a record.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::units::{FlopRate, Joules, Watts};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Energy {
    pub idle: Vec<IdlePower>,
    /// One for each headline whose power is known.
    pub costs: Vec<EnergyCost>,
    /// Its points are the measurements that have `params.power_limit`.
    pub sweep: Option<PowerSweep>,
}

/// What a device drew before any work was given to it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct IdlePower {
    pub device: String,
    pub power: Watts,
    /// What `power` comes from.
    pub method: Option<String>,
}

/// The energy of one unit of work.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct EnergyCost {
    pub benchmark: String,
    pub device: String,
    /// The unit of work: `FLOP`, `OP` or `B`.
    pub per: String,
    pub joules: Joules,
    /// Without what the device would have drawn anyway.
    pub joules_above_idle: Option<Joules>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PowerSweep {
    pub devices: Vec<String>,
    /// Those asked for. The limit that each device was found at is measured too.
    pub limits: Vec<Watts>,
    /// As given with `--overhead`.
    pub overhead: Option<Watts>,
    /// Whether every device is known to be back at its original limit.
    pub restored: bool,
    pub recommendations: Vec<LimitAdvice>,
    /// `null` with one device, or where the speed of one is unknown.
    pub pacing: Option<Pacing>,
}

/// The limits worth setting on identical devices. Each is a measured point, the mean of them all.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LimitAdvice {
    pub devices: Vec<String>,
    pub benchmark: String,
    /// From the highest limit to the lowest.
    pub points: Vec<LimitPoint>,
    /// At the limit that the devices were found at.
    pub original: LimitPoint,
    pub most_efficient: LimitPoint,
    /// The lowest limit that keeps 97% of the original speed.
    pub keeps_speed: LimitPoint,
    /// The most work from a site whose power is fixed, if each device takes `overhead` more.
    pub fixed_site_power: LimitPoint,
    pub overhead: Watts,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LimitPoint {
    pub limit: Watts,
    pub rate: FlopRate,
    /// What was drawn.
    pub power: Watts,
}

impl LimitPoint {
    pub fn energy_per_flop(self) -> Joules {
        Joules(self.power.0 / self.rate.0)
    }

    /// Operations per joule of the site's, where a device takes `overhead` more than it draws.
    pub fn site_efficiency(self, overhead: Watts) -> f64 {
        self.rate.0 / (self.power + overhead).0
    }
}

/// How far devices can be capped without slowing a job that waits for the slowest.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Pacing {
    pub slowest: String,
    pub rate: FlopRate,
    /// For each device that is measurably faster.
    pub caps: Vec<PacedCap>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PacedCap {
    pub device: String,
    pub original: LimitPoint,
    /// The lowest measured point that keeps up.
    pub measured: LimitPoint,
    /// Where a straight line from there to the next point down meets the slowest. Not measured.
    pub interpolated: Option<Watts>,
}
