//! One rank's timing of an exchange. All ranks of a group must launch equally often, so the counts
//! are fixed beforehand, from a trial.

use std::time::Instant;

use serde::{Deserialize, Serialize};

use crate::base::stats;
use crate::base::units::Seconds;
use crate::device::backend::{Error, Fabric, Kernel, Result, Seat};
use crate::domain::record::Method;
use crate::measure::bench::{RankCase, StagedRank};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pace {
    pub samples: u64,
    pub launches: u64,
    /// Operations that are timed one by one, for the tail.
    pub singles: u64,
    /// About how long all that takes.
    pub duration: Seconds,
}

impl Pace {
    /// For operations that take `each` on the slowest rank.
    pub fn within(budget: Seconds, each: Seconds, wants_tail: bool) -> Self {
        const SAMPLES: f64 = 20.0;
        // The bounds keep a trial that was off the mark from costing minutes.
        let affordable = budget / Seconds(each.0.max(1e-9));
        let launches = (affordable / SAMPLES).clamp(1.0, 2000.0) as u64;
        let samples = (affordable / launches as f64).clamp(3.0, 2.0 * SAMPLES) as u64;
        let singles = if wants_tail { (affordable / 2.0).clamp(10.0, 1000.0) as u64 } else { 0 };
        Self { samples, launches, singles, duration: each * (samples * launches + 2 * singles) as f64 }
    }
}

/// Times of one operation, in seconds.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Samples {
    pub batched: Vec<f32>,
    pub singles: Vec<f32>,
    /// What was amiss with the output.
    pub wrong: Option<String>,
    /// The share of the time for which the rank was ready to run, and had no CPU.
    pub contention: Option<f64>,
    pub method: Method,
}

pub struct Timer {
    /// Before the fabric, so that it is dropped first.
    prepared: Option<(Box<dyn Kernel>, StagedRank)>,
    fabric: Box<dyn Fabric>,
    position: u32,
}

impl Timer {
    pub fn new(fabric: Box<dyn Fabric>) -> Self {
        Self { prepared: None, fabric, position: 0 }
    }

    pub fn invite(&mut self) -> Result<Vec<u8>> {
        self.fabric.invite()
    }

    pub fn join(&mut self, seat: Option<&Seat>) -> Result<()> {
        (self.prepared, self.position) = (None, seat.map_or(0, |seat| seat.position));
        self.fabric.join(seat)
    }

    /// Makes the buffers and the connections, and gives the rough time of an operation.
    pub fn try_out(&mut self, case: RankCase, alive: &dyn Fn()) -> Result<Seconds> {
        self.prepared = None;
        self.fabric.memory().release();
        let staged = case.stage(self.fabric.memory(), self.position)?;
        let kernel = self.fabric.prepare(case.traffic, staged.buffers, case.count)?;
        let (kernel, _) = self.prepared.insert((kernel, staged));
        let launches = if case.is_smallest() { 8 } else { 1 };
        let times = (0..4).map(|_| time_each(kernel.as_mut(), launches, alive).map(f64::from));
        let times: Vec<f64> = times.collect::<Result<_>>()?;
        Ok(Seconds(stats::median(&times[1..]).unwrap_or_default()))
    }

    pub fn sample(&mut self, pace: Pace, alive: &dyn Fn()) -> Result<Samples> {
        const SINGLES_PER_SIGN_OF_LIFE: u64 = 50;
        let prepared = self.prepared.as_mut();
        let (kernel, staged) = prepared.ok_or_else(|| Error::Bug("no trial".into()))?;
        let (memory, audit) = (self.fabric.memory(), &mut staged.audit);
        let (mut samples, mut wrong) = (Samples::default(), None);
        audit.reset(memory, 1)?;
        // A rank whose output was wrong launches on, or the others would wait for it.
        let mut verify = || -> Result<()> {
            if wrong.is_none() {
                wrong = match audit.verify(memory, 1) {
                    Err(Error::WrongResult(what)) => Some(what),
                    checked => checked.map(|()| None)?,
                };
            }
            Ok(())
        };
        let (started, waited) = (Instant::now(), time_without_a_cpu());
        for _ in 0..pace.samples {
            samples.batched.push(time_each(kernel.as_mut(), pace.launches, alive)?);
            verify()?;
        }
        samples.contention = time_without_a_cpu()
            .zip(waited)
            .map(|(now, before)| (now.0 - before.0) / started.elapsed().as_secs_f64());
        for number in 0..pace.singles {
            if number % SINGLES_PER_SIGN_OF_LIFE == 0 || pace.singles < 10 * SINGLES_PER_SIGN_OF_LIFE {
                alive();
            }
            samples.singles.push(kernel.time(1)?.0 as f32);
            verify()?;
        }
        // A fault that began partway through the last batch can have left that batch's output right.
        if pace.singles == 0 && pace.launches > 1 {
            time_each(kernel.as_mut(), 1, alive)?;
            verify()?;
        }
        let (info, data) = (kernel.describe(), staged.data.into());
        let (kernel, timer) = (info.name, info.timer.into());
        let check = format!("on every rank, {}", audit.describe(pace.launches));
        let method = Method { kernel, candidates: 1, timer, data, check, ..Method::default() };
        Ok(Samples { wrong, method, ..samples })
    }
}

/// The seconds that each launch of a batch takes.
fn time_each(kernel: &mut dyn Kernel, launches: u64, alive: &dyn Fn()) -> Result<f32> {
    alive();
    Ok((crate::measure::runner::batch(kernel, launches)?.0 / launches as f64) as f32)
}

fn time_without_a_cpu() -> Option<Seconds> {
    let counts = std::fs::read_to_string("/proc/thread-self/schedstat").ok()?;
    Some(Seconds(counts.split(' ').nth(1)?.parse::<f64>().ok()? / 1e9))
}
