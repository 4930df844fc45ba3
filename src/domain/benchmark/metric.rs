//! What a result measures, and whether more of it is better. Every comparison goes through [`Metric::score`].

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::units::{Seconds, scaled};

/// Saved as its unit.
#[derive(
    Clone,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::EnumString,
)]
#[serde(from = "String", into = "String")]
#[schemars(inline)]
pub enum Metric {
    #[strum(serialize = "FLOP/s")]
    Flops,
    #[strum(serialize = "OP/s")]
    Operations,
    #[default]
    #[strum(serialize = "B/s")]
    Bandwidth,
    #[strum(serialize = "token/s")]
    Tokens,
    /// The only one where lower is better.
    #[strum(serialize = "s")]
    Latency,
    #[strum(default)]
    Other(String),
}

impl Metric {
    /// The result of doing `counted` units of work in `time`.
    pub fn of(&self, counted: f64, time: Seconds) -> f64 {
        self.speed(counted / time.0)
    }

    /// A figure that is higher where `value` is better. Applied to such a figure, it gives the value back.
    pub fn speed(&self, value: f64) -> f64 {
        if *self == Self::Latency { value.recip() } else { value }
    }

    /// Over 1 where `value` is better than `reference`.
    pub fn score(&self, value: f64, reference: f64) -> f64 {
        if *self == Self::Latency { reference / value } else { value / reference }
    }

    pub fn best_of(&self, values: impl IntoIterator<Item = f64>) -> Option<f64> {
        values.into_iter().max_by(|left, right| self.speed(*left).total_cmp(&self.speed(*right)))
    }

    /// As in `1.23 TB/s`.
    pub fn show(&self, value: f64) -> String {
        match self {
            Self::Latency => Seconds(value).to_string(),
            _ => scaled(value, &self.to_string()),
        }
    }
}

impl From<String> for Metric {
    fn from(unit: String) -> Self {
        unit.as_str().into()
    }
}

impl From<Metric> for String {
    fn from(metric: Metric) -> Self {
        metric.to_string()
    }
}
