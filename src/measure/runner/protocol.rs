//! What a supervisor and its worker say to each other, one JSON object a line.

use serde::{Deserialize, Serialize};

use super::burn::{Burn, BurnNews};
use super::measure::{Failure, Outcome, Phase};
use super::sampling::Sampling;
use crate::device::backend::Discovery;
use crate::domain::record::Finding;
use crate::measure::bench::Case;

#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    Discover,
    /// `in_step` makes the worker say [`Reply::Ready`] before it samples, and wait for `Go`.
    Measure {
        case: Case,
        sampling: Sampling,
        in_step: bool,
    },
    Conform(Case),
    /// Always in step.
    Burn(Box<Burn>),
    Go,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    /// A sign of life, which moves the deadline on.
    Progress(Phase),
    Ready,
    /// A device has owned up to a fault. This can come at any time.
    Fault(Finding),
    Burning(BurnNews),
    /// With the reason, if it stopped early on purpose.
    Burned(Result<Option<String>, Failure>),
    Discovered(Result<Discovery, Failure>),
    Measured(Box<Outcome>),
    /// With the number of kernels that were tried.
    Conformed(Result<usize, Failure>),
}
