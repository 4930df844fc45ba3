//! A job played through one failure after another. A seed always gives the same result.

use std::collections::VecDeque;

use fastrand::Rng;

use super::job::{Job, Shares};
use super::scheme::{Running, Scheme};
use super::spares::Pool;
use crate::base::units::Seconds;

const FAILURES: u64 = 200_000;
/// A large pool starts full, and must turn over this often for that not to show.
const POOL_TURNOVERS: u64 = 200;

/// With exponential times between failures.
pub fn at_random(job: &Job, seed: u64) -> Shares {
    play(job, seed, |random| -job.mtbf.0 * (1.0 - random.f64()).ln())
}

/// With these times between failures, round and round in their order, which keeps their bursts.
/// They must add up to more than zero.
pub fn replayed(job: &Job, seed: u64, gaps: &[Seconds]) -> Shares {
    let mut gaps = gaps.iter().cycle();
    play(job, seed, |_| gaps.next().unwrap_or(&job.mtbf).0)
}

fn play(job: &Job, seed: u64, mut next_gap: impl FnMut(&mut Rng) -> f64) -> Shares {
    let mut random = Rng::with_seed(seed);
    let (mut progress, mut repairs) = (Progress::default(), VecDeque::new());
    let (mut running, mut waiting) = (0.0, 0.0);
    for _ in 0..FAILURES.max(job.pool.map_or(0, |pool| POOL_TURNOVERS * pool.spares)) {
        let gap = next_gap(&mut random);
        running += gap;
        progress.run(&job.scheme, gap);
        if random.f64() >= job.scheme.memory_share {
            progress.lose_memory();
        }
        if let Some(pool) = job.pool {
            waiting += wait_for_a_node(pool, &mut repairs, running + waiting);
        }
    }
    let kept = progress.stored_cycles * job.scheme.interval.0;
    let shares = Running { kept: kept / running, restarting: progress.restarting / running };
    job.shares(shares, waiting / (running + waiting))
}

#[derive(Default)]
struct Progress {
    stored_cycles: f64,
    /// Those since the last checkpoint in storage.
    cycles_in_memory: f64,
    has_memory: bool,
    restarting: f64,
}

impl Progress {
    /// From one failure to the next, `gap` seconds later.
    fn run(&mut self, scheme: &Scheme, gap: f64) {
        let restart = if self.has_memory { scheme.memory_restart.0 } else { scheme.restart.0 };
        self.restarting += gap.min(restart);
        if gap < restart {
            return;
        }
        self.has_memory = true;
        let (uptime, cycle, per_write) = (gap - restart, scheme.cycle().0, scheme.cycles_per_write());
        let snapshots = (uptime / cycle).floor();
        let since_first_write = uptime - cycle - scheme.write.0;
        if since_first_write < 0.0 {
            self.cycles_in_memory += snapshots;
            return;
        }
        let stored = 1.0 + per_write * (since_first_write / (per_write * cycle)).floor();
        self.stored_cycles += self.cycles_in_memory + stored;
        self.cycles_in_memory = snapshots - stored;
    }

    fn lose_memory(&mut self) {
        (self.cycles_in_memory, self.has_memory) = (0.0, false);
    }
}

/// Sends a node to repair. `repairs` holds the times at which nodes come back.
fn wait_for_a_node(pool: Pool, repairs: &mut VecDeque<f64>, now: f64) -> f64 {
    repairs.push_back(now + pool.repair.0);
    while repairs.front().is_some_and(|back| *back <= now) {
        repairs.pop_front();
    }
    if repairs.len() as u64 <= pool.spares {
        return 0.0;
    }
    repairs.pop_front().map_or(0.0, |back| back - now)
}
