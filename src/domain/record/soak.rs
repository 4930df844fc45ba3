//! What a record of a soak holds besides its measurements.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::journal::PowerScope;
use crate::base::units::{Bytes, Celsius, Flops, Hertz, Joules, Seconds, Watts};

/// A figure that needs a sensor is `null` without one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Soak {
    pub planned: Seconds,
    pub served: Seconds,
    pub is_running: bool,
    /// When its latest work was done, in RFC 3339.
    pub ended: Option<String>,
    pub flops: Flops,
    /// From the devices' own sensors, added up; `null` unless all have one.
    pub device_power: Option<PowerSummary>,
    /// From `--power-command`.
    pub meter_power: Option<PowerSummary>,
    pub meter_scope: Option<PowerScope>,
    pub devices: Vec<SoakedDevice>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PowerSummary {
    pub energy: Joules,
    pub mean: Watts,
    pub peak: Watts,
    pub peak_time: Seconds,
    /// The largest change from one reading to the next.
    pub swing: Watts,
    pub swing_time: Seconds,
    /// `null` for a rack's meter, which covers other nodes' work too.
    pub flops_per_joule: Option<f64>,
    /// Only `time` and `power` are set.
    pub timeline: Vec<Moment>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SoakedDevice {
    pub device: String,
    /// What the load rotated through.
    pub memory: Option<Bytes>,
    pub flops: Flops,
    /// The share of its time that the device spent computing, and not checking or resting.
    pub busy: Option<f64>,
    pub checked: u64,
    pub wrong: u64,
    /// The first lasting drop of its rate.
    pub drop: Option<Slowdown>,
    pub timeline: Vec<Moment>,
}

/// A time in which a device ran well under its own usual rate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Slowdown {
    /// When it began.
    pub time: Seconds,
    pub seconds: Seconds,
    /// The mean meanwhile.
    pub rate: f64,
    pub usual: f64,
    pub has_recovered: bool,
    pub is_lasting: bool,
}

/// Means over a stretch of the soak, of which a timeline has a few hundred at most.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Moment {
    /// The middle of the stretch.
    pub time: Seconds,
    pub rate: Option<f64>,
    pub power: Option<Watts>,
    pub temperature: Option<Celsius>,
    pub clock: Option<Hertz>,
}
