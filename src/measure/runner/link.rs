//! The supervisor's way to a device: a worker on demand, another after a failure, none once all is lost.

use crate::domain::record::Cause;
use std::path::PathBuf;

use super::interrupt::Interrupt;
use super::measure::Failure;
use super::plan::Target;
use super::process::{News, Worker};
use super::protocol::{Reply, Request};
use crate::base::units::Seconds;
use crate::device::backend::Setup;
use crate::domain::finding::Code;
use crate::domain::record::Status;

/// After this many hangs in a row, waiting out the deadline again would tell nothing new.
const MOST_HANGS: u32 = 2;

/// What all workers of a command have in common.
pub struct Workers {
    pub interrupt: Interrupt,
    pub libraries: Vec<PathBuf>,
    pub timeout: Seconds,
}

impl Workers {
    fn setup(&self, Target { backend, devices }: &Target) -> Setup {
        Setup {
            backend: backend.clone(),
            devices: devices.clone(),
            libraries: self.libraries.clone(),
            timeout: self.timeout,
        }
    }
}

/// The way to a target's devices. It starts a worker when one is needed, and another after a
/// failure. A worker dies with the thread that started it, so a link stays on one thread.
pub struct Link<'a> {
    target: &'a Target,
    workers: &'a Workers,
    worker: Option<Worker>,
    hangs: u32,
    /// Whether a device has dropped off the bus.
    is_lost: bool,
}

impl<'a> Link<'a> {
    pub fn new(target: &'a Target, workers: &'a Workers) -> Self {
        Self { target, workers, worker: None, hangs: 0, is_lost: false }
    }

    /// Waits for `patience` after each sign of life. `answer` unpacks the reply that is expected.
    pub fn ask<T>(
        &mut self,
        request: &Request,
        patience: Seconds,
        on_news: &mut dyn FnMut(News),
        answer: impl FnOnce(Reply) -> Option<Result<T, Failure>>,
    ) -> Result<T, Failure> {
        let unexpected = || Failure::of(Cause::Bug, "a bug in roofmark: a reply out of turn");
        let outcome = self
            .exchange(request, patience, on_news)
            .and_then(|reply| answer(reply).ok_or_else(unexpected)?);
        let status = outcome.as_ref().map_or_else(|failure| failure.status, |_| Status::Ok);
        match status {
            Status::Timeout => self.hangs += 1,
            Status::Ok => self.hangs = 0,
            _ => {}
        }
        // After an error, a driver's state cannot be trusted.
        if matches!(status, Status::Timeout | Status::Error) || self.workers.interrupt.signal().is_some() {
            self.worker = None;
        }
        outcome
    }

    fn exchange(
        &mut self,
        request: &Request,
        patience: Seconds,
        on_news: &mut dyn FnMut(News),
    ) -> Result<Reply, Failure> {
        if let Some(failure) = self.workers.interrupt.failure() {
            return Err(failure);
        }
        if self.is_lost {
            return Err(Failure::new(Status::Skipped, "not tried, since a device is gone"));
        }
        if self.hangs >= MOST_HANGS {
            return Err(Failure::new(
                Status::Skipped,
                format!("not tried, after {MOST_HANGS} hangs in a row"),
            ));
        }
        let worker = match &mut self.worker {
            Some(worker) => worker,
            none => none.insert(Worker::start(&self.workers.setup(self.target))?),
        };
        worker.ask(request, patience, &self.workers.interrupt, &mut |news| {
            self.is_lost |= matches!(&news, News::Fault(finding) if finding.code == Code::DeviceLost);
            on_news(news);
        })
    }
}
