//! One GPU's progress through a run of gpu-burn, whose records tell the time in percent.

use crate::base::units::Seconds;
use crate::domain::record::Slowdown;
use crate::domain::record::history::{History, Level};

/// Each record is the mean of a batch, and a log that was copied from a terminal has only ten.
const FEWEST_SLOW_RECORDS: f64 = 2.0;
/// gpu-burn's clock counts whole seconds, and it prints tenths of a percent.
const TICK: Seconds = Seconds(1.0);
const STEP: f64 = 0.1;

#[derive(Default)]
pub struct Progress {
    /// The count of products and the rate, as last printed. Both stay as they are until a batch ends.
    shown: (u64, f64),
    /// Of the latest record that had work in it.
    pub rate: f64,
    /// When `shown` last changed, and the longest that this has taken.
    changed: f64,
    longest_wait: f64,
    now: f64,
    /// The records since then, those of one time counted once.
    records: f64,
    history: History,
}

impl Progress {
    pub fn add(&mut self, percent: f64, products: u64, rate: f64) {
        self.records += f64::from(percent > self.now);
        self.now = self.now.max(percent);
        if (products, rate) == self.shown {
            return;
        }
        // The first batch's rate counts the time to set up.
        if self.rate > 0.0 {
            self.history.add(self.level(rate));
        }
        if rate > 0.0 {
            (self.rate, self.longest_wait) = (rate, self.longest_wait.max(self.now - self.changed));
        }
        (self.shown, self.changed, self.records) = ((products, rate), self.now, 0.0);
    }

    pub fn products(&self) -> u64 {
        self.shown.0
    }

    fn level(&self, rate: f64) -> Level {
        let (from, seconds) = (Seconds(self.changed), Seconds(self.now - self.changed));
        Level { from, seconds, samples: self.records.max(1.0), rate }
    }

    /// In a run of this length. A GPU that hangs goes on being shown with its last rate, and ends as OK.
    pub fn drops(&self, length: Seconds) -> Vec<Slowdown> {
        let (mut history, percent) = (self.history.clone(), length.0 / 100.0);
        let has_stopped = self.now - self.changed > 3.0 * self.longest_wait.max(STEP).max(TICK.0 / percent);
        if self.rate > 0.0 && (has_stopped || self.shown.1 == 0.0) {
            // Where it stopped after its first batch, that is all there is to go by.
            if history.is_empty() {
                let seconds = Seconds(self.changed.max(STEP));
                history.add(Level { from: Seconds(0.0), seconds, samples: self.records, rate: self.rate });
            }
            history.add(self.level(0.0));
        }
        history.stretch(percent);
        let mut drops = history.slowdowns(length, FEWEST_SLOW_RECORDS);
        let has_lasting = drops.iter().any(|slowdown| slowdown.is_lasting);
        drops.retain(|slowdown| if has_lasting { slowdown.is_lasting } else { slowdown.is_open() });
        drops
    }
}
