//! Takes one case on an open device from allocation to a checked result.

use serde::{Deserialize, Serialize};

use super::sampler::{Sampler, Sampling};
use crate::base::units::Seconds;
use crate::device::backend::{Batch, Program, Session};
use crate::domain::benchmark::Metric;
use crate::domain::record::{Failure, Measurement, Method, Telemetry};
use crate::measure::bench::AnyCase;
use crate::measure::sampling::{batch, blank, have_settled, rated};
use crate::measure::worker::{Phase, Sensors};

/// The times of one launch whose output was found right.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Timings {
    pub burst: Vec<Seconds>,
    pub sustained: Vec<Seconds>,
    pub method: Method,
    pub telemetry: Telemetry,
}

pub type Outcome = Result<Timings, Failure>;

/// `progress` is called before every step that could hang.
///
/// A device that hangs as its buffers are freed has no good result. After a failure the caller frees them, once
/// it has reported it.
pub fn measure(
    session: &mut dyn Session,
    sensors: &Sensors,
    case: &AnyCase,
    sampling: Sampling,
    progress: &dyn Fn(Phase),
) -> Outcome {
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
    let mut sampler = Sampler::tune(kernels, prepared.rotation(), sampling, &heartbeat)?;
    let (verifier, launches) = (&mut prepared.verifier, sampler.launches);
    verifier.reset(sampler.program.as_mut(), launches)?;
    let mut verify = |session: &mut dyn Session, program: &mut dyn Program, batch: &Batch| {
        if !verifier.has_reference() {
            progress(Phase::Checking);
        }
        verifier.verify(session, program, batch)
    };
    let burst = sampler.burst(&mut |program, batch| verify(session, program, batch))?;

    enter(Phase::WarmingUp);
    sampler.warm_up(&mut |program, batch| verify(session, program, batch))?;

    enter(Phase::Sampling);
    sensors.start_window(session, &case.ranks());
    let sustained = sampler.sustained(&mut |program, batch| verify(session, program, batch));
    let telemetry = sensors.finish_window(session);
    let sustained = sustained?;

    // A device that stopped working partway through the last batch left that batch's output right.
    if verifier.launches_seen(launches) < launches {
        enter(Phase::Checking);
        let last = batch(sampler.program.as_mut(), 1)?;
        verifier.verify(session, sampler.program.as_mut(), &last)?;
    }
    let method = sampler.method(&prepared);
    drop(sampler);
    session.release();
    Ok(Timings { burst, sustained, method, telemetry })
}

/// The record's entry for a case, not yet judged.
pub fn to_measurement(case: &AnyCase, devices: &[String], outcome: Outcome) -> Measurement {
    let blank = blank(case.case(), devices);
    let Timings { burst, sustained, method, telemetry } = match outcome {
        Ok(timings) => timings,
        Err(failure) => return blank.failed(failure),
    };
    let rated = rated(blank, &sustained, case.counted(), case.work(), method);
    let rate = |time: &Seconds| rated.metric.of(case.counted(), *time);
    let is_collective = matches!(case, AnyCase::Collective(_));
    let power = telemetry.power.filter(|_| rated.metric != Metric::Latency);
    Measurement {
        best: rated.metric.best_of(burst.iter().chain(&sustained).map(rate)),
        algorithm_bandwidth: rated.seconds.filter(|_| is_collective).map(|time| case.work().bytes / time),
        per_watt: rated.value.zip(power).map(|(value, power)| value / power.0),
        converged: Some(have_settled(&sustained)),
        telemetry: Some(telemetry),
        ..rated
    }
}
