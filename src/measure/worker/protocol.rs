//! What a worker says to its parent, one JSON object a line. Requests are defined by those who make them.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::device::backend::Setup;
use crate::domain::record::journal::{Load, Sample};
use crate::domain::record::{Failure, Finding};

/// What a worker is started for.
#[derive(Serialize, Deserialize)]
pub enum Role {
    Devices(Setup),
    /// A rank of a job, on one GPU.
    GpuRank(Setup),
    MpiRank {
        libraries: Vec<PathBuf>,
        rank: usize,
    },
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    Event(WorkerEvent),
    Done(Result<serde_json::Value, Failure>),
}

/// What happens ahead of an answer.
#[derive(Serialize, Deserialize)]
pub enum WorkerEvent {
    Progress(Phase),
    /// It has set up, and waits for the other workers.
    Ready,
    /// A device has reported a fault. This can come at any time.
    Fault(Finding),
    Loaded(Box<Load>),
    Sampled(Box<Sample>),
    /// The host has killed the worker with this signal. The failure that follows is not the device's.
    Killed(i32),
}

/// What a case is busy with, for the progress line and for the message after a hang.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Phase {
    #[strum(to_string = "opening the device")]
    Opening,
    #[strum(to_string = "making the inputs")]
    Filling,
    Tuning,
    #[strum(to_string = "warming up")]
    WarmingUp,
    Sampling,
    #[strum(to_string = "checking the output")]
    Checking,
}
