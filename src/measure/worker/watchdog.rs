//! Tells when work on another process or thread has been silent for too long.

use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use crate::base::units::Seconds;

pub const POLL: Duration = Duration::from_millis(50);

pub struct Watchdog {
    pub timeout: Seconds,
    /// Counted in polls, so that time spent suspended is not held against the work.
    silence: Duration,
}

pub enum Heard<T> {
    Message(T),
    Nothing,
    TimedOut,
    Gone,
}

impl Watchdog {
    pub fn new(timeout: Seconds) -> Self {
        Self { timeout, silence: Duration::ZERO }
    }

    /// After a sign of life.
    pub fn feed(&mut self) {
        self.silence = Duration::ZERO;
    }

    /// Waits briefly, so that the caller can look for a signal between calls.
    pub fn listen<T>(&mut self, messages: &Receiver<T>) -> Heard<T> {
        if self.silence >= self.timeout.duration() {
            return Heard::TimedOut;
        }
        let (heard, waited) = match messages.recv_timeout(POLL) {
            // Not every message is a sign of life: a hung device may report faults without end.
            Ok(message) => (Heard::Message(message), POLL / 10),
            Err(RecvTimeoutError::Timeout) => (Heard::Nothing, POLL),
            Err(RecvTimeoutError::Disconnected) => return Heard::Gone,
        };
        self.silence += waited;
        heard
    }
}
