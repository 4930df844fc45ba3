//! Turns Ctrl-C, SIGTERM and SIGHUP into a flag, so that a run can save what it has.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use crate::base::os::{self, SIGINT, SIGTERM};
use crate::domain::record::{Failure, Status};

const CAUSES: [(i32, &str); 5] = [
    (SIGINT, "Ctrl-C"),
    (SIGTERM, "SIGTERM"),
    (OWN_DECISION, "a failure to save"),
    (END_OF_JOB, "the early end of the job"),
    (PAUSE, "a restart of the workers"),
];
const OWN_DECISION: i32 = i32::MAX;
const END_OF_JOB: i32 = i32::MAX - 1;
const PAUSE: i32 = i32::MAX - 2;

pub struct Interrupt {
    cause: Arc<AtomicUsize>,
    /// `None` where a lost terminal is no reason to stop.
    hangup: Option<Arc<AtomicBool>>,
}

impl Interrupt {
    pub fn listen() -> std::io::Result<Self> {
        let interrupt = Self { cause: Arc::default(), hangup: os::catch_hangup()? };
        os::catch_sigint_and_sigterm(&interrupt.cause)?;
        os::outlive_the_file_size_limit()?;
        Ok(interrupt)
    }

    pub fn outlive_the_terminal(&mut self) {
        self.hangup = None;
    }

    /// Stops the work because its results cannot be saved.
    pub fn raise(&self) {
        self.cause.store(OWN_DECISION as usize, Ordering::Relaxed);
    }

    /// Stops this node's work because the job that it is part of cannot go on.
    pub fn end_job(&self) {
        self.cause.store(END_OF_JOB as usize, Ordering::Relaxed);
    }

    /// Stops all workers until [`Self::carry_on`]. Any other cause comes first.
    pub fn pause(&self) {
        let _ = self.cause.compare_exchange(0, PAUSE as usize, Ordering::Relaxed, Ordering::Relaxed);
    }

    pub fn carry_on(&self) {
        let _ = self.cause.compare_exchange(PAUSE as usize, 0, Ordering::Relaxed, Ordering::Relaxed);
    }

    pub fn has_job_ended(&self) -> bool {
        self.cause.load(Ordering::Relaxed) == END_OF_JOB as usize
    }

    pub fn signal(&self) -> Option<&'static str> {
        let raised = self.cause.load(Ordering::Relaxed);
        let hangup =
            self.hangup.as_ref().filter(|flag| flag.load(Ordering::Relaxed)).map(|_| "a lost terminal");
        CAUSES.into_iter().find(|(cause, _)| *cause as usize == raised).map(|(_, name)| name).or(hangup)
    }

    /// What becomes of work that has not finished, once a signal has come.
    pub fn failure(&self) -> Option<Failure> {
        self.signal().map(|signal| Failure::new(Status::Skipped, format!("interrupted by {signal}")))
    }
}
