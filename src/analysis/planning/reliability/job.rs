//! A job under failures, and where its wall time goes.

use serde::Serialize;

use super::scheme::{Running, Scheme};
use super::spares::Pool;
use crate::base::units::Seconds;

#[derive(Clone, Copy, Debug)]
pub struct Job {
    pub mtbf: Seconds,
    pub scheme: Scheme,
    /// `None` where a sound node is always at hand.
    pub pool: Option<Pool>,
    /// The share of each step in which the others wait for the slowest chip.
    pub stragglers: f64,
}

/// Shares of wall time, which add up to 1.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Shares {
    pub goodput: f64,
    /// The stalls of the checkpoints that were kept. The others count as lost work.
    pub saving: f64,
    pub lost_work: f64,
    pub restarting: f64,
    pub stragglers: f64,
    pub waiting_for_nodes: f64,
}

impl Job {
    pub fn by_formula(&self) -> Shares {
        self.shares(self.scheme.running(self.mtbf), self.pool.map_or(0.0, |pool| pool.waiting(self.mtbf)))
    }

    pub(super) fn shares(&self, running: Running, waiting: f64) -> Shares {
        let (kept, restarting) = (running.kept * (1.0 - waiting), running.restarting * (1.0 - waiting));
        let saving = kept * (self.scheme.stall / self.scheme.interval);
        Shares {
            goodput: kept * (1.0 - self.stragglers),
            saving,
            lost_work: (1.0 - kept - saving - restarting - waiting).max(0.0),
            restarting,
            stragglers: kept * self.stragglers,
            waiting_for_nodes: waiting,
        }
    }

    pub fn with_interval(self, interval: Seconds) -> Self {
        Self { scheme: Scheme { interval, ..self.scheme }, ..self }
    }
}
