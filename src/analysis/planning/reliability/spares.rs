//! Spare nodes: how long a job waits for one, and how many are worth paying for.

use crate::base::units::Seconds;

pub const MOST_SPARES: u64 = 100_000;

#[derive(Clone, Copy, Debug)]
pub struct Pool {
    pub spares: u64,
    /// The mean time until a failed node is a spare again.
    pub repair: Seconds,
}

/// The share of time spent waiting with 0, 1, 2, ... spares.
///
/// The job waits while one node more than its spares is in repair, and nothing fails meanwhile. That is
/// Erlang's loss system, whose formula holds however repair times are distributed.
fn waits(mtbf: Seconds, repair: Seconds) -> impl Iterator<Item = f64> {
    let load = repair / mtbf;
    (1..=MOST_SPARES + 1).scan(1.0, move |blocked: &mut f64, nodes| {
        *blocked = load * *blocked / (nodes as f64 + load * *blocked);
        Some(*blocked)
    })
}

impl Pool {
    pub fn waiting(self, mtbf: Seconds) -> f64 {
        waits(mtbf, self.repair).nth(self.spares as usize).unwrap_or_default()
    }

    /// The pool that gives the most running time for each node that is paid for.
    pub fn best(mtbf: Seconds, repair: Seconds, job_nodes: f64) -> Self {
        let worth = waits(mtbf, repair)
            .zip(0..)
            .map(|(waiting, spares)| ((1.0 - waiting) / (job_nodes + spares as f64), spares));
        let best = worth.reduce(|best, other| if other.0 > best.0 { other } else { best });
        Self { spares: best.map_or(0, |(_, spares)| spares), repair }
    }
}
