//! One rank's timing of an exchange. All ranks of a group must launch equally often, so the counts
//! are fixed beforehand, from a trial.

use std::time::Instant;

use serde::{Deserialize, Serialize};

use crate::base::stats;
use crate::base::units::Seconds;
use crate::device::backend::{Batch, Error, Program, RankGroup, Result, Session};
use crate::domain::record::Method;
use crate::measure::bench::{CollectiveCase, Prepared};
use crate::measure::sampling::{Sample, StoppingRule, batch, per_launch};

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
    /// Before the session, so that it is dropped first.
    prepared: Option<(Box<dyn Program>, Prepared)>,
    pub session: Box<dyn Session>,
    position: u32,
}

impl Timer {
    pub fn new(session: Box<dyn Session>) -> Self {
        Self { prepared: None, session, position: 0 }
    }

    pub fn join(&mut self, group: Option<&RankGroup>) -> Result<()> {
        (self.prepared, self.position) = (None, group.map_or(0, |group| group.position));
        self.session.join(group)
    }

    /// Makes the buffers and the connections, and gives the rough time of an operation.
    pub fn try_out(&mut self, case: CollectiveCase, alive: &dyn Fn()) -> Result<Seconds> {
        self.prepared = None;
        self.session.release();
        let prepared = case.set_up_rank(self.session.as_mut(), self.position)?;
        let program = self.session.compile(&prepared.calls)?.into_iter().next();
        let (program, _) =
            self.prepared.insert((program.ok_or_else(|| Error::Bug("no program".into()))?, prepared));
        let launches = if case.is_smallest() { 8 } else { 1 };
        let times = time(program.as_mut(), 4, launches, alive, &mut |_, _| Ok(()))?;
        Ok(Seconds(
            stats::median(&Vec::from_iter(times[1..].iter().copied().map(f64::from))).unwrap_or_default(),
        ))
    }

    pub fn sample(&mut self, pace: Pace, alive: &dyn Fn()) -> Result<Samples> {
        let (program, Prepared { data, verifier, .. }) =
            self.prepared.as_mut().ok_or_else(|| Error::Bug("no trial".into()))?;
        let (program, mut wrong) = (program.as_mut(), None);
        verifier.reset(program, 1)?;
        // A rank whose output was wrong launches on, or the others would wait for it.
        let mut verify = |program: &mut dyn Program, batch: &Batch| {
            if wrong.is_none() {
                wrong = match verifier.verify(self.session.as_mut(), program, batch) {
                    Err(Error::WrongResult(what)) => Some(what),
                    checked => checked.map(|()| None)?,
                };
            }
            Ok(())
        };
        let (started, waited) = (Instant::now(), time_without_a_cpu());
        let batched = time(program, pace.samples, pace.launches, alive, &mut verify)?;
        let contention = time_without_a_cpu()
            .zip(waited)
            .map(|(now, before)| (now.0 - before.0) / started.elapsed().as_secs_f64());
        let singles = time(program, pace.singles, 1, alive, &mut verify)?;
        // A fault that began partway through the last batch can have left that batch's output right.
        time(program, u64::from(pace.singles == 0 && pace.launches > 1), 1, alive, &mut verify)?;
        let (info, data) = (program.describe(), data.clone());
        let (kernel, timer) = (info.name, info.timer.into());
        let check = format!("on every rank, {}", verifier.describe(pace.launches));
        let method = Method { kernel, candidates: 1, timer, data, check, ..Method::default() };
        Ok(Samples { batched, singles, wrong, contention, method })
    }
}

/// For each of `count` batches, the seconds that one of its launches takes.
fn time(
    program: &mut dyn Program,
    count: u64,
    launches: u64,
    alive: &dyn Fn(),
    verify: &mut dyn FnMut(&mut dyn Program, &Batch) -> Result<()>,
) -> Result<Vec<f32>> {
    // A sign of life before each of many short batches would disturb them.
    let (between_signs, mut number) = (if count < 500 { 1 } else { 50 }, 0u64);
    let times = StoppingRule::fixed(count as usize).sample(|| {
        if number.is_multiple_of(between_signs) {
            alive();
        }
        number += 1;
        let batch = batch(program, launches)?;
        verify(program, &batch).map(|()| Sample { time: per_launch(&batch), spent: batch.time })
    });
    Ok(times?.iter().map(|time| time.0 as f32).collect())
}

fn time_without_a_cpu() -> Option<Seconds> {
    let counts = std::fs::read_to_string("/proc/thread-self/schedstat").ok()?;
    Some(Seconds(counts.split(' ').nth(1)?.parse::<f64>().ok()? / 1e9))
}
