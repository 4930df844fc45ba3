//! The one loop in which anything is sampled, the rules that end it, and the result that its times give.

use std::ops::RangeInclusive;

use crate::base::stats;
use crate::base::units::Seconds;
use crate::device::backend::{self, Batch, Error, Program};
use crate::domain::benchmark::Case;
use crate::domain::record::{Measurement, Method, Work};

/// Sampling ends at the upper count. From the lower count on, it also ends at the upper time, or as soon after the
/// lower time as the median has settled.
pub struct StoppingRule {
    pub count: RangeInclusive<usize>,
    pub time: RangeInclusive<Seconds>,
}

pub struct Sample {
    /// Of one operation.
    pub time: Seconds,
    /// What it adds to the time that the rule goes by.
    pub spent: Seconds,
}

impl StoppingRule {
    /// For ranks, which must all launch equally often.
    pub fn fixed(count: usize) -> Self {
        Self { count: count..=count, time: Seconds(0.0)..=Seconds(0.0) }
    }

    pub fn timed(time: Seconds, count: RangeInclusive<usize>) -> Self {
        Self { count, time: time..=time }
    }

    fn is_met(&self, times: &[Seconds], spent: Seconds) -> bool {
        let is_long_enough =
            || spent >= *self.time.end() || (spent >= *self.time.start() && have_settled(times));
        times.len() >= *self.count.end() || (times.len() >= *self.count.start() && is_long_enough())
    }

    pub fn sample<E>(&self, mut next: impl FnMut() -> Result<Sample, E>) -> Result<Vec<Seconds>, E> {
        let (mut times, mut spent) = (Vec::new(), Seconds(0.0));
        while !self.is_met(&times, spent) {
            let sample = next()?;
            times.push(sample.time);
            spent = spent + sample.spent;
        }
        Ok(times)
    }
}

pub fn have_settled(times: &[Seconds]) -> bool {
    stats::has_settled(&times.iter().map(|time| time.0).collect::<Vec<_>>())
}

/// One of roofmark's own, with no result yet.
pub fn blank(case: impl Into<Case>, devices: &[String]) -> Measurement {
    Measurement { tool: Some("roofmark".into()), ..Measurement::of(case, devices) }
}

/// From the times of one operation, which is `counted` units of the metric and has passed its check.
pub fn rated(blank: Measurement, times: &[Seconds], counted: f64, work: Work, method: Method) -> Measurement {
    let samples = times.iter().map(|time| blank.metric.of(counted, *time)).collect();
    let rated = blank.with_samples(samples);
    let seconds = rated.value.map(|value| Seconds(counted / rated.metric.speed(value)));
    let converged = Some(stats::has_settled(&rated.samples));
    Measurement { seconds, converged, work: Some(work), method: Some(method), ..rated }
}

pub fn per_launch(batch: &Batch) -> Seconds {
    Seconds(batch.time.0 / batch.launches as f64)
}

/// Queues the launches and waits for them.
pub fn batch(program: &mut dyn Program, launches: u64) -> backend::Result<Batch> {
    // No launch is this short. Less means a dead timer or dropped work, and would never add up.
    const SHORTEST_LAUNCH: Seconds = Seconds(1e-10);
    let ticket = program.enqueue(launches)?;
    let batch = program.wait(ticket)?;
    if batch.time.0.is_finite() && per_launch(&batch) >= SHORTEST_LAUNCH {
        return Ok(batch);
    }
    Err(Error::Device(format!(
        "the timer gave {} for {launches} launches, which cannot be right",
        batch.time
    )))
}
