//! The one loop in which anything is sampled, and the rules that end it.

use std::ops::RangeInclusive;

use crate::base::stats;
use crate::base::units::Seconds;
use crate::device::backend::{self, Batch, Error, Program};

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
