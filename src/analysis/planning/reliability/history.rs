//! What a log of jobs or of faults says: failures in a running time, their causes and their trend.

use anyhow::ensure;
use itertools::Itertools;
use serde::Serialize;

use super::causes::{Cause, Label, Selection};
use super::goodput::chip_hours;
use super::trend::{Trend, Uptime, trend};
use crate::base::stats;
use crate::base::units::Seconds;
use crate::domain::record::failures::{Attempt, Fault, JOB_STATES, Trace};

/// `REQUEUED` and `FAILED` have many causes besides hardware.
pub const DEFAULT_STATE: &str = "NODE_FAIL";

#[derive(Debug, Serialize)]
pub struct History {
    #[serde(flatten)]
    pub source: Source,
    /// The size that `running_seconds` and the trend are stated for.
    pub chips: Option<u64>,
    pub running_seconds: Seconds,
    pub chip_hours: Option<f64>,
    pub failures: u64,
    pub causes: Vec<Cause>,
    pub trend: Option<Trend>,
    pub queue_wait: Option<Spread>,
    pub repair: Option<Spread>,
    /// The times between a trace's failures. The last runs round to the first.
    #[serde(skip)]
    pub gaps: Vec<Seconds>,
}

#[derive(Debug, Serialize)]
#[serde(tag = "source", rename_all = "kebab-case")]
pub enum Source {
    Sacct { jobs: usize, job_seconds: Seconds, jobs_without_chips: usize },
    Trace { faults: usize, failed_nodes: usize, distinct_times: usize },
}

#[derive(Debug, Serialize)]
pub struct Spread {
    pub count: usize,
    pub median_seconds: Seconds,
    pub mean_seconds: Seconds,
    pub p90_seconds: Seconds,
    pub longest_seconds: Seconds,
}

impl Spread {
    fn of(times: impl Iterator<Item = Seconds>) -> Option<Self> {
        let times: Vec<f64> = times.map(|time| time.0).collect();
        Some(Self {
            count: times.len(),
            median_seconds: Seconds(stats::median(&times)?),
            mean_seconds: Seconds(stats::mean(&times)?),
            p90_seconds: Seconds(stats::quantile(&times, 0.9)?),
            longest_seconds: Seconds(stats::maximum(times)?),
        })
    }
}

/// How a log of jobs tells their size.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sizing {
    Gpus,
    Nodes {
        chips_per_node: u64,
    },
    /// All are taken to be of one size.
    Unstated,
}

impl Sizing {
    pub fn of(attempts: &[Attempt], chips_per_node: u64) -> Self {
        if attempts.iter().any(|attempt| attempt.gpus > 0) {
            Self::Gpus
        } else if attempts.iter().any(|attempt| attempt.nodes > 0) {
            Self::Nodes { chips_per_node }
        } else {
            Self::Unstated
        }
    }

    pub fn chips(self, attempt: &Attempt) -> Option<u64> {
        match self {
            Self::Gpus => Some(attempt.gpus),
            Self::Nodes { chips_per_node } => Some(attempt.nodes * chips_per_node),
            Self::Unstated => None,
        }
    }
}

/// Stated for a job of `chips`. Jobs that held no chips say nothing about them, and are left out.
pub fn of_jobs(
    all: &[Attempt],
    sizing: Sizing,
    chips: Option<u64>,
    selection: &Selection,
) -> anyhow::Result<History> {
    selection.check(JOB_STATES.into_iter())?;
    let weight = |attempt: &Attempt| {
        sizing.chips(attempt).zip(chips).map_or(1.0, |(own, chips)| own as f64 / chips as f64)
    };
    let attempts = || all.iter().filter(|attempt| weight(attempt) > 0.0);
    let running = Seconds(attempts().map(|attempt| attempt.elapsed.0 * weight(attempt)).sum());
    ensure!(running.0 > 0.0, "no job in it has run for any time. Give sacct a window with -S and -E.");

    let causes = selection.count_causes(attempts().map(|attempt| (None, attempt.state)));
    let is_failure =
        |attempt: &&Attempt| causes.iter().any(|cause| cause.counted && cause.name == attempt.state);
    let ends: Vec<Seconds> =
        attempts().filter(is_failure).filter_map(|attempt| Some(attempt.start? + attempt.elapsed)).collect();
    let uptime = |attempt: &Attempt| {
        Some(Uptime { start: attempt.start?, length: attempt.elapsed, weight: weight(attempt) })
    };
    let uptimes: Vec<Uptime> = attempts().filter_map(uptime).filter(|uptime| uptime.length.0 > 0.0).collect();
    Ok(History {
        source: Source::Sacct {
            jobs: all.len(),
            job_seconds: Seconds(all.iter().map(|attempt| attempt.elapsed.0).sum()),
            jobs_without_chips: all.len() - attempts().count(),
        },
        chips,
        running_seconds: running,
        chip_hours: chips.map(|chips| chip_hours(running, chips)),
        failures: attempts().filter(is_failure).count() as u64,
        trend: trend(&uptimes, &ends),
        queue_wait: Spread::of(attempts().filter_map(|attempt| attempt.wait)),
        repair: None,
        gaps: Vec::new(),
        causes,
    })
}

pub fn failed_nodes(trace: &Trace) -> usize {
    trace.faults.iter().unique_by(|fault| &fault.node).count()
}

fn label(fault: &Fault) -> Label<'_> {
    (fault.level.as_deref(), &fault.class)
}

/// `window` is how long the fleet of `chips` was watched.
pub fn of_trace(
    trace: &Trace,
    window: Seconds,
    chips: Option<u64>,
    selection: &Selection,
) -> anyhow::Result<History> {
    let last = trace.faults.last().map(|fault| fault.time).unwrap_or_default();
    ensure!(window.0 >= 1.0, "its events span no time. Say with --over how long the fleet was watched.");
    ensure!(window >= last, "its last fault comes after {last}, so --over cannot be {window}");
    let causes = selection.count_causes(trace.faults.iter().map(label));
    selection
        .check(causes.iter().flat_map(|cause| cause.level.iter().chain([&cause.name])).map(String::as_str))?;

    let counted: Vec<&Fault> = trace.faults.iter().filter(|fault| selection.counts(label(fault))).collect();
    let times: Vec<Seconds> = counted.iter().map(|fault| fault.time).collect();
    let next_times = times.iter().copied().skip(1).chain(times.first().map(|first| *first + window));
    Ok(History {
        source: Source::Trace {
            faults: trace.faults.len(),
            failed_nodes: failed_nodes(trace),
            distinct_times: times.chunk_by(PartialEq::eq).count(),
        },
        chips,
        running_seconds: window,
        chip_hours: chips.map(|chips| chip_hours(window, chips)),
        failures: counted.len() as u64,
        causes,
        trend: trend(&[Uptime { start: Seconds(0.0), length: window, weight: 1.0 }], &times),
        queue_wait: None,
        repair: Spread::of(counted.iter().filter_map(|fault| fault.repair)),
        gaps: next_times.zip(&times).map(|(next, time)| Seconds(next.0 - time.0)).collect(),
    })
}
