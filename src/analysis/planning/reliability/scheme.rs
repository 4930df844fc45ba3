//! Ways to save checkpoints, and where each leaves a job's time. Exact for exponential failures.

use serde::Serialize;

use super::goodput::{daly, goodput};
use crate::base::units::Seconds;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::IntoStaticStr, strum::VariantArray)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Mode {
    /// Training stops until the checkpoint is in storage.
    Blocking,
    /// Training stops for a snapshot in host memory, which is then written in the background.
    Async,
    /// As `Async`, and most restarts take the latest snapshot from the memory of other nodes.
    Tiered,
}

impl Mode {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// What saving and restarting take.
#[derive(Clone, Copy, Debug)]
pub struct Costs {
    /// Writing one checkpoint to storage.
    pub checkpoint: Seconds,
    /// Copying it to memory.
    pub snapshot: Seconds,
    pub restart: Seconds,
    pub memory_restart: Seconds,
    /// The share of failures that leave the copy in memory usable. Below 1.
    pub memory_share: f64,
}

/// All three modes in one form.
#[derive(Clone, Copy, Debug)]
pub struct Scheme {
    /// The work between two stalls.
    pub interval: Seconds,
    pub stall: Seconds,
    /// From the end of a stall until its checkpoint is in storage. A failure meanwhile ends the write.
    pub write: Seconds,
    pub restart: Seconds,
    pub memory_restart: Seconds,
    pub memory_share: f64,
}

/// Shares of the time in which the job has all its nodes.
#[derive(Clone, Copy, Debug)]
pub struct Running {
    pub kept: f64,
    pub restarting: f64,
}

impl Scheme {
    /// Blocking checkpoints get Daly's interval. The others get Daly's for their stall, or a near one at
    /// which a write ends just as a snapshot is ready, whichever keeps more.
    pub fn best(mode: Mode, costs: &Costs, mtbf: Seconds) -> Self {
        let (stall, write) = match mode {
            Mode::Blocking => (costs.checkpoint, Seconds(0.0)),
            Mode::Async | Mode::Tiered => (costs.snapshot, costs.checkpoint),
        };
        let by_daly = Self {
            interval: daly(mtbf, stall),
            stall,
            write,
            restart: costs.restart,
            memory_restart: costs.memory_restart,
            memory_share: if mode == Mode::Tiered { costs.memory_share } else { 0.0 },
        };
        let cycles = by_daly.cycles_per_write();
        let aligned =
            [1.0, (cycles - 1.0).max(1.0), cycles].map(|cycles| Seconds(write.0 / cycles - stall.0));
        aligned.into_iter().filter(|interval| interval.0 > 0.0).fold(by_daly, |best, interval| {
            let other = Self { interval, ..by_daly };
            if other.running(mtbf).kept > best.running(mtbf).kept { other } else { best }
        })
    }

    pub fn cycle(&self) -> Seconds {
        self.interval + self.stall
    }

    /// One write runs at a time, so the snapshots taken during it never reach storage.
    pub fn cycles_per_write(&self) -> f64 {
        const ROUNDING: f64 = 1e-9;
        (self.write / self.cycle() - ROUNDING).ceil().max(1.0)
    }

    pub fn running(&self, mtbf: Seconds) -> Running {
        let lasts = |time: Seconds| (-(time / mtbf)).exp();
        let (cycle, cycles, in_memory) = (self.cycle(), self.cycles_per_write(), self.memory_share);
        // Once the copy in memory is gone, restarts read storage until one of them gets through.
        let from_storage = (1.0 - in_memory) / (1.0 - in_memory * (1.0 - lasts(self.restart)));
        let resumes = from_storage * lasts(self.restart) + (1.0 - from_storage) * lasts(self.memory_restart);

        let snapshotted = goodput(mtbf, self.stall, Seconds(0.0), self.interval);
        let later_cycles = cycles / (cycle * cycles / mtbf).exp_m1();
        let stored = self.interval / mtbf * lasts(cycle + self.write) * (1.0 + later_cycles);
        // Work that is only in memory is kept if a write ends before a failure takes that copy.
        let writes = lasts(self.memory_restart + cycle + self.write);
        let rescued = in_memory * writes / (1.0 - in_memory * (1.0 - writes));
        Running {
            kept: resumes * (stored + (snapshotted - stored) * rescued),
            restarting: (1.0 - resumes).max(0.0),
        }
    }
}
