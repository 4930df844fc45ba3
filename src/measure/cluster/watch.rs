//! Waiting with a deadline, and with an ear for signals and for the other ranks' alarm.

use std::cell::Cell;
use std::time::{Duration, Instant};

use super::job_dir::JobDir;
use crate::base::units::Seconds;
use crate::measure::worker::{Ending, Interrupt};

/// Thousands of ranks may be looking at the one folder.
const ALARM_INTERVAL: Duration = Duration::from_millis(250);

/// Why this rank does not go on.
#[derive(Debug)]
pub enum Stop {
    /// Bad input, which every rank knows of. Rank 0 says what it is.
    Refused(String),
    /// This rank cannot join the job, and has no way to tell the others.
    Unfit(String),
    Broken(ClusterError),
}

#[derive(Debug)]
pub enum ClusterError {
    /// Another rank has met one of these.
    Alarm,
    Interrupted,
    Late(Seconds),
    /// The process that talks to MPI or NCCL has ended, in this way.
    Ended(Ending),
    Failed(String),
}

impl From<ClusterError> for Stop {
    fn from(error: ClusterError) -> Self {
        Self::Broken(error)
    }
}

impl ClusterError {
    pub fn if_late(self, explain: impl FnOnce() -> String) -> Self {
        if let Self::Late(_) = self { Self::Failed(explain()) } else { self }
    }
}

pub struct Watch<'a> {
    pub interrupt: &'a Interrupt,
    pub job_dir: Option<JobDir>,
    last_look: Cell<Instant>,
}

impl<'a> Watch<'a> {
    pub fn new(interrupt: &'a Interrupt) -> Self {
        Self { interrupt, job_dir: None, last_look: Cell::new(Instant::now()) }
    }

    pub fn check(&self) -> Result<(), ClusterError> {
        if self.interrupt.signal().is_some() {
            return Err(ClusterError::Interrupted);
        }
        if self.last_look.get().elapsed() < ALARM_INTERVAL {
            return Ok(());
        }
        self.last_look.set(Instant::now());
        if self.job_dir.as_ref().is_some_and(JobDir::is_alarmed) { Err(ClusterError::Alarm) } else { Ok(()) }
    }

    pub fn until<T>(&self, timeout: Seconds, mut look: impl FnMut() -> Option<T>) -> Result<T, ClusterError> {
        let found = poll(timeout, || self.check().map(|()| look()).transpose());
        found.unwrap_or(Err(ClusterError::Late(timeout)))
    }
}

/// Looks less and less often. Time is counted in pauses, so a job that was suspended is not late.
pub fn poll<T>(timeout: Seconds, mut look: impl FnMut() -> Option<T>) -> Option<T> {
    let mut waited = Duration::ZERO;
    loop {
        if let found @ Some(_) = look() {
            return found;
        }
        if waited >= timeout.duration() {
            return None;
        }
        let pause = (waited / 8).clamp(Duration::from_millis(1), Duration::from_millis(100));
        std::thread::sleep(pause);
        waited += pause;
    }
}
