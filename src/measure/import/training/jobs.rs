//! Gathers the steps of all logs into one job for each number of chips.

use anyhow::{bail, ensure};

use super::history::History;
use super::log::Log;
use super::step::{Facts, Format, Step};

const MOST_SIZES: usize = 64;

pub struct Job {
    /// Its first log, for messages.
    pub name: String,
    pub logs: u32,
    pub format: Format,
    pub facts: Facts,
    /// From `--chips`.
    pub chips: Option<u32>,
    /// From `--batch`.
    pub batch: Option<u32>,
    pub ran_out_of_memory: bool,
    pub history: History,
}

#[derive(Default)]
pub struct Jobs {
    pub all: Vec<Job>,
    pub notes: Vec<String>,
}

impl Jobs {
    /// `first` has been taken from `log` already. `chips` and `batch` are the flags' values for it.
    pub fn read(
        &mut self,
        first: Step,
        mut log: Log,
        chips: Option<u32>,
        batch: Option<u32>,
    ) -> anyhow::Result<()> {
        let mut current = self.job_of(&log, chips, batch)?;
        let (mut next, mut setup) = (Some(first), (log.facts.devices, log.facts.seq));
        while let Some(mut step) = next {
            // A job may come back with another size.
            if setup != (log.facts.devices, log.facts.seq) {
                (current, setup) = (self.job_of(&log, chips, batch)?, (log.facts.devices, log.facts.seq));
            }
            step.batch = step.batch.or(log.facts.batch.map(f64::from));
            step.seconds = step.seconds.or_else(|| implied_seconds(&step, &log.facts));
            self.all[current].history.add(step);
            next = log.next_step()?;
        }
        self.all[current].ran_out_of_memory |= log.ran_out_of_memory;
        self.notes.extend_from_slice(log.notes());
        Ok(())
    }

    fn job_of(&mut self, log: &Log, chips: Option<u32>, batch: Option<u32>) -> anyhow::Result<usize> {
        self.all.iter().try_for_each(|job| job.check_same_work(log))?;
        let is_same_size = |job: &Job| match job.facts.devices.zip(log.facts.devices) {
            Some((own, other)) => own == other,
            None => job.chips == chips && (chips.is_some() || job.facts.devices == log.facts.devices),
        };
        if let Some(index) = self.all.iter().position(is_same_size) {
            let job = &mut self.all[index];
            ensure!(
                job.history.tally.is_of_steps(),
                "{} and {} are whole runs that are not known to differ in size. Give --chips a value for each, \
                 as in --chips 8,16, or read them one at a time.",
                job.name,
                log.name()
            );
            for (flag, own, other) in [("--chips", job.chips, chips), ("--batch", job.batch, batch)] {
                ensure!(
                    own == other,
                    "{} and {} are of one size, and so of one job, but {flag} differs between them. Correct it, \
                     or read them one at a time.",
                    job.name,
                    log.name()
                );
            }
            job.logs += 1;
            job.facts.seq = job.facts.seq.or(log.facts.seq);
            return Ok(index);
        }
        ensure!(
            self.all.len() < MOST_SIZES,
            "{} brings the job sizes to over {MOST_SIZES}, the limit",
            log.name()
        );
        self.all.push(Job {
            name: log.name().into(),
            logs: 1,
            format: log.format,
            facts: log.facts.clone(),
            chips,
            batch,
            ran_out_of_memory: false,
            history: History::default(),
        });
        Ok(self.all.len() - 1)
    }
}

impl Job {
    /// Only one workload on one kind of chip has a history, or a loss from scaling.
    fn check_same_work(&self, log: &Log) -> anyhow::Result<()> {
        let traits = |format: Format, facts: &Facts| {
            [
                ("program", Some(format.name.to_owned())),
                ("model", facts.model()),
                ("sequence length", facts.seq.map(|seq| seq.to_string())),
                ("precision", facts.precision.map(|precision| precision.name().to_owned())),
                ("chip", facts.chip.clone()),
            ]
        };
        for pair in traits(self.format, &self.facts).into_iter().zip(traits(log.format, &log.facts)) {
            if let ((what, Some(own)), (_, Some(other))) = pair
                && own != other
            {
                bail!(
                    "the {what} is {own} in {}, but then {other} in {}. Make a record of each, and set them side \
                     by side with `roofmark compare`.",
                    self.name,
                    log.name()
                );
            }
        }
        Ok(())
    }
}

/// For a log that gives a rate and no time.
fn implied_seconds(step: &Step, facts: &Facts) -> Option<f64> {
    Some(step.batch? * f64::from(facts.seq?) / f64::from(facts.devices?) / step.token_rate?)
}
