//! How a measurement ended.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Ok,
    /// This hardware, back end or device count cannot do it.
    Unsupported,
    /// It could have run, and did not.
    #[default]
    Skipped,
    WrongResult,
    Error,
    Timeout,
}

/// What left work unfinished.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    /// The device or its driver gave an error.
    Device,
    Hang,
    /// The worker process died.
    Crash,
    /// The host's doing: software is missing, or the worker process was killed.
    Setup,
    /// An error in roofmark.
    Bug,
}

impl Cause {
    pub fn next_step(self) -> Option<&'static str> {
        match self {
            Self::Crash => Some(
                "A worker that died need not be the device's fault: look in the kernel's log (`dmesg`) for a lack of \
                 memory or a driver's error, and run again.",
            ),
            Self::Hang => Some(
                "A hang: look in the kernel's log (`dmesg`) for a driver's error. On a busy machine, raise --timeout.",
            ),
            Self::Device | Self::Setup | Self::Bug => None,
        }
    }
}

/// Why work has no result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
    pub reason: String,
}

impl Failure {
    pub fn new(status: Status, reason: impl Into<String>) -> Self {
        Self { status, cause: None, reason: reason.into() }
    }

    /// What stands in a record for work that has yet to run.
    pub fn not_reached() -> Self {
        Self::new(Status::Skipped, "the run ended before this was reached")
    }

    pub fn of(cause: Cause, reason: impl Into<String>) -> Self {
        let status = if cause == Cause::Hang { Status::Timeout } else { Status::Error };
        Self { status, cause: Some(cause), reason: reason.into() }
    }
}
