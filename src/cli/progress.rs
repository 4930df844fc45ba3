//! A run's progress on standard error: a bar on a terminal, else a line for each benchmark.

use indicatif::{ProgressBar, ProgressStyle};

use super::output::tell;
use crate::domain::record::{Measurement, Status};
use crate::measure::bench::AnyCase;
use crate::measure::runner::{Job, Phase};

pub struct Progress {
    bar: ProgressBar,
    jobs: usize,
}

impl Progress {
    pub fn new(jobs: usize) -> Self {
        let style = ProgressStyle::with_template("{bar:24} {pos}/{len} {elapsed:>3}  {wide_msg}");
        let bar =
            ProgressBar::new(jobs as u64).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
        Self { bar, jobs }
    }

    pub fn working(&self, job: &Job, phase: Phase) {
        let (id, devices) = (job.case.benchmark(), job.devices.join(", "));
        self.bar.set_message(format!("{id} on {devices}: {phase}"));
    }

    pub fn finished(&self, job: &Job, measurement: &Measurement) {
        self.bar.inc(1);
        let outcome = match (measurement.status, measurement.rate()) {
            (Status::Unsupported | Status::Skipped, _) => return,
            (_, Some(_)) if !job.role.may_headline() || matches!(job.case, AnyCase::Peer(_)) => return,
            (_, Some(rate)) => measurement.metric.show(rate),
            (_, None) => measurement.reason.clone().unwrap_or_default(),
        };
        if self.bar.is_hidden() {
            let (done, devices) = (self.bar.position(), job.devices.join(", "));
            tell(&format!("[{done}/{}] {} on {devices}: {outcome}", self.jobs, measurement.id()));
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
