//! Runs the conformance suite on real devices, through workers.

use serde::Serialize;

use super::handle::{WorkerHandle, Workers};
use super::protocol::Request;
use super::schedule::{Target, by_backend};
use crate::device::backend::DeviceInfo;
use crate::domain::benchmark::Case;
use crate::domain::record::Status;
use crate::measure::bench::{AnyCase, conformance};

#[derive(Serialize)]
pub struct Trial {
    #[serde(flatten)]
    pub case: Case,
    pub devices: Vec<String>,
    pub status: Status,
    pub reason: Option<String>,
    /// How many kernels gave the right result.
    pub kernels: usize,
}

pub fn conform(devices: &[DeviceInfo], workers: &Workers) -> Vec<Trial> {
    let run = |group: &[&DeviceInfo], cases: Vec<AnyCase>| {
        let target = Target::of(group);
        let mut worker = WorkerHandle::new(&target, workers);
        let trial = |case: AnyCase| {
            let step_timeout = super::pace::step_timeout(workers.timeout, &case, &group[0].limits);
            let outcome = worker.ask(&Request::Conform(case), step_timeout, &mut drop);
            let (status, reason, kernels) = match outcome {
                Ok(kernels) => (Status::Ok, None, kernels),
                Err(failure) => (failure.status, Some(failure.reason), 0),
            };
            let devices = super::schedule::ids_taking_part(group, &case);
            Trial { case: case.case(), devices, status, reason, kernels }
        };
        cases.into_iter().map(trial).collect::<Vec<_>>()
    };
    let mut trials = Vec::new();
    for group in by_backend(devices) {
        trials.extend(group.iter().flat_map(|info| run(&[info], conformance::local_cases())));
        let ranks = group.iter().map(|info| info.limits.ranks).sum();
        trials.extend(run(&group, conformance::group_cases(ranks)));
    }
    trials
}
