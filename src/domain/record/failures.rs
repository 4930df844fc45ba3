//! A cluster's past as its own logs tell it. It is read for a plan and never saved.

use crate::base::units::Seconds;

pub enum Log {
    Jobs(Vec<Attempt>),
    Faults(Trace),
}

/// The states that Slurm gives a job.
pub const JOB_STATES: [&str; 17] = [
    "BOOT_FAIL",
    "CANCELLED",
    "COMPLETED",
    "COMPLETING",
    "CONFIGURING",
    "DEADLINE",
    "FAILED",
    "NODE_FAIL",
    "OUT_OF_MEMORY",
    "PENDING",
    "PREEMPTED",
    "REQUEUED",
    "RESIZING",
    "REVOKED",
    "RUNNING",
    "SUSPENDED",
    "TIMEOUT",
];

/// One go at a job. A job that is requeued has several.
pub struct Attempt {
    /// One of [`JOB_STATES`].
    pub state: &'static str,
    /// Since 1970.
    pub start: Option<Seconds>,
    pub elapsed: Seconds,
    /// From its submission to its start.
    pub wait: Option<Seconds>,
    /// Zero where the log names none, as for `nodes`.
    pub gpus: u64,
    pub nodes: u64,
}

pub struct Trace {
    /// In order of time.
    pub faults: Vec<Fault>,
    /// From the trace's beginning to its last event.
    pub span: Seconds,
}

pub struct Fault {
    pub node: String,
    /// Since the trace's beginning.
    pub time: Seconds,
    /// The broad kind, as in `Hardware Failure`.
    pub level: Option<String>,
    /// The narrow kind, as in `GPU`.
    pub class: String,
    /// `None` for a fault that the trace does not see end.
    pub repair: Option<Seconds>,
}
