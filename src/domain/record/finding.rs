//! What a record says in words.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Cause, Device, Verdict, full_names};
use crate::base::grouping::{distinct, grouped};
use crate::base::units::Seconds;
use crate::domain::finding::Code;

/// Something that a reader of the figures should know.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    pub code: Code,
    pub severity: Severity,
    #[serde(default)]
    pub devices: Vec<String>,
    /// Seconds since the start, for a finding that is tied to a moment.
    pub time: Option<Seconds>,
    pub message: String,
    /// The same in a few words that can follow a device's name, as in `has 14 of 18 NVLinks up`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    /// Only where work was left unfinished.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
}

impl Finding {
    pub fn new(code: Code, severity: Severity, devices: &[String], message: impl Into<String>) -> Self {
        let (devices, message) = (devices.to_vec(), message.into());
        Self { code, severity, devices, time: None, message, summary: None, cause: None }
    }

    /// With the words that a verdict's line has for it.
    pub fn summed_up(self, summary: impl Into<String>) -> Self {
        Self { summary: Some(summary.into()), ..self }
    }
}

/// The verdict that a finding holds its record to, at best; `info` leaves it alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Severity {
    Info,
    Warn,
    Incomplete,
    Fail,
}

impl Severity {
    pub fn verdict(self) -> Verdict {
        match self {
            Self::Info => Verdict::Pass,
            Self::Warn => Verdict::Warn,
            Self::Incomplete => Verdict::Incomplete,
            Self::Fail => Verdict::Fail,
        }
    }
}

/// Merges findings that differ only in their device, and puts the devices' names before each.
pub fn attributed(devices: &[Device], findings: impl IntoIterator<Item = Finding>) -> Vec<Finding> {
    let alike = grouped(findings, |finding| {
        (finding.code.clone(), finding.severity, finding.message.clone(), finding.time)
    });
    let merged = alike.into_iter().map(|alike| {
        let ids = distinct(alike.iter().flat_map(|finding| finding.devices.clone()));
        let names = if ids.is_empty() { String::new() } else { full_names(devices, &ids) + ": " };
        Finding { message: names + &alike[0].message, devices: ids, ..alike[0].clone() }
    });
    merged.collect()
}
