//! Takes one case on an open device from allocation to a checked result.

use serde::{Deserialize, Serialize};

use super::sampler::{Sampler, Sampling};
use crate::base::units::Seconds;
use crate::device::backend::{Batch, KernelInfo, Program, Result, Session};
use crate::domain::record::Failure;
use crate::domain::record::{Measurement, Method, Telemetry};
use crate::measure::bench::{Case, Prepared, Verifier};
use crate::measure::sampling::{batch, have_settled};
use crate::measure::worker::{Phase, Sensors};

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
    sensors: &Sensors,
    case: &Case,
    sampling: Sampling,
    progress: &dyn Fn(Phase),
) -> Outcome {
    let timings = time_and_check(session, sensors, case, sampling, progress)?;
    session.release();
    Ok(timings)
}

fn time_and_check(
    session: &mut dyn Session,
    sensors: &Sensors,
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
    let mut prepared = case.set_up(session)?;

    enter(Phase::Tuning);
    let kernels = session.compile(&prepared.calls)?;
    let candidates = kernels.len();
    let mut sampler = Sampler::tune(kernels, prepared.rotation(), sampling, &heartbeat)?;
    let verify =
        |verifier: &mut Verifier, session: &mut dyn Session, program: &mut dyn Program, batch: &Batch| {
            if !verifier.has_reference() {
                progress(Phase::Checking);
            }
            verifier.verify(session, program, batch)
        };
    let (verifier, launches) = (&mut prepared.verifier, sampler.launches());
    verifier.reset(sampler.program.as_mut(), launches)?;
    let burst = sampler.burst(&mut |program, batch| verify(verifier, session, program, batch))?;

    enter(Phase::WarmingUp);
    sampler.warm_up(&mut |program, batch| verify(verifier, session, program, batch))?;

    enter(Phase::Sampling);
    sensors.start_window(session, &case.ranks());
    let sustained = sampler.sustained(&mut |program, batch| verify(verifier, session, program, batch));
    let telemetry = sensors.finish_window(session);
    let sustained = sustained?;

    // A device that stopped working partway through the last batch left that batch's output right.
    if verifier.launches_seen(launches) < launches {
        enter(Phase::Checking);
        let last = batch(sampler.program.as_mut(), 1)?;
        verifier.verify(session, sampler.program.as_mut(), &last)?;
    }
    Ok(Timings { burst, sustained, method: describe_method(&sampler, candidates, &prepared), telemetry })
}

pub(super) fn describe_method(sampler: &Sampler, candidates: usize, prepared: &Prepared) -> Method {
    let KernelInfo { name, units, portable, timer } = sampler.program.describe();
    Method {
        kernel: name,
        candidates: candidates as u32,
        units,
        portable,
        timer: timer.into(),
        data: prepared.data.clone(),
        check: prepared.verifier.describe(sampler.launches()),
        check_share: sampler.check_share(),
        tolerance_used: prepared.verifier.tolerance_used,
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
