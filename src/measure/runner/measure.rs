//! Takes one case on an open device from allocation to a checked result.

use serde::{Deserialize, Serialize};

use super::sampling::{Sampler, Sampling, batch, have_settled};
use crate::base::units::Seconds;
use crate::device::backend::{KernelInfo, Result, Session};
pub use crate::domain::record::Failure;
use crate::domain::record::{Measurement, Method, Telemetry};
use crate::measure::bench::{Audit, Case, Staged};

/// What a case is busy with, for the progress line and for the message after a hang.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phase {
    Opening,
    Filling,
    Tuning,
    WarmingUp,
    Sampling,
    Checking,
}

impl Phase {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Opening => "opening the device",
            Self::Filling => "making the inputs",
            Self::Tuning => "tuning",
            Self::WarmingUp => "warming up",
            Self::Sampling => "sampling",
            Self::Checking => "checking the output",
        }
    }
}

/// The times of one launch whose output was found right.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Timings {
    pub burst: Vec<Seconds>,
    pub sustained: Vec<Seconds>,
    pub method: Method,
    pub telemetry: Telemetry,
}

pub type Outcome = std::result::Result<Timings, Failure>;

/// `progress` is called before every step that could hang.
///
/// A device that hangs as its buffers are freed has no good result. After a failure the caller frees them, once
/// it has reported it.
pub fn measure(
    session: &mut dyn Session,
    case: &Case,
    sampling: Sampling,
    progress: &dyn Fn(Phase),
) -> Outcome {
    let timings = time_and_check(session, case, sampling, progress)?;
    session.release();
    Ok(timings)
}

fn time_and_check(
    session: &mut dyn Session,
    case: &Case,
    sampling: Sampling,
    progress: &dyn Fn(Phase),
) -> Result<Timings> {
    let phase = std::cell::Cell::new(Phase::Filling);
    let heartbeat = || progress(phase.get());
    let enter = |next| {
        phase.set(next);
        heartbeat();
    };
    enter(Phase::Filling);
    let mut staged = case.stage(session)?;

    enter(Phase::Tuning);
    let kernels = session.prepare(&staged.operation)?;
    let candidates = kernels.len();
    let mut sampler = Sampler::tune(kernels, staged.rotation, sampling, &heartbeat)?;
    let verify = |audit: &mut Audit, session: &mut dyn Session, launches| {
        if !audit.has_reference() {
            progress(Phase::Checking);
        }
        audit.verify(session, launches)
    };
    let audit = &mut staged.audit;
    audit.reset(session, sampler.launches())?;
    let burst = sampler.burst(&mut |launches| verify(audit, session, launches))?;

    enter(Phase::WarmingUp);
    sampler.warm_up(&mut |launches| verify(audit, session, launches))?;

    enter(Phase::Sampling);
    session.start_telemetry(&case.ranks());
    let sustained = sampler.sustained(&mut |launches| verify(audit, session, launches));
    let telemetry = session.finish_telemetry();
    let sustained = sustained?;

    // A device that stopped working partway through the last batch left that batch's output right.
    if audit.launches_seen(sampler.launches()) < sampler.launches() {
        enter(Phase::Checking);
        batch(sampler.kernel.as_mut(), 1)?;
        audit.verify(session, 1)?;
    }
    Ok(Timings { burst, sustained, method: describe_method(&sampler, candidates, &staged), telemetry })
}

pub(super) fn describe_method(sampler: &Sampler, candidates: usize, staged: &Staged) -> Method {
    let KernelInfo { name, units, portable, timer } = sampler.kernel.describe();
    Method {
        kernel: name,
        candidates: candidates as u32,
        units,
        portable,
        timer: timer.into(),
        data: staged.data.clone(),
        check: staged.audit.describe(sampler.launches()),
        check_share: sampler.check_share(),
        tolerance_used: staged.audit.tolerance_used,
    }
}

/// The record's entry for a case, not yet judged.
pub fn to_measurement(case: &Case, devices: &[String], outcome: Outcome) -> Measurement {
    let blank = Measurement { tool: Some("roofmark".into()), ..Measurement::of(case.case(), devices) };
    let Timings { burst, sustained, method, telemetry } = match outcome {
        Ok(timings) => timings,
        Err(failure) => return blank.failed(failure),
    };
    let metric = blank.metric.clone();
    let rate = |time: &Seconds| metric.of(case.counted(), *time);
    let samples: Vec<f64> = sustained.iter().map(rate).collect();
    let rated = blank.with_samples(samples);
    let seconds = rated.value.map(|value| Seconds(case.counted() / metric.speed(value)));
    Measurement {
        best: metric.best_of(burst.iter().chain(&sustained).map(rate)),
        seconds,
        algorithm_bandwidth: seconds
            .filter(|_| matches!(case, Case::Collective(_)))
            .map(|time| case.work().bytes / time),
        per_watt: rated.value.zip(telemetry.power).map(|(value, power)| value / power.0),
        work: Some(case.work()),
        converged: Some(have_settled(&sustained)),
        method: Some(method),
        telemetry: Some(telemetry),
        ..rated
    }
}
