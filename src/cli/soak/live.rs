//! The soak so far, as the dashboard and the metrics see it.

use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::analysis::soak::SoakStats;
use crate::base::units::Seconds;
use crate::domain::record::journal::Entry;
use crate::measure::soak::Tracker;

pub struct Live(Mutex<SoakStats>);

impl Live {
    pub fn new(tally: SoakStats) -> Self {
        Self(Mutex::new(tally))
    }

    pub fn lock(&self) -> MutexGuard<'_, SoakStats> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Tracker for Live {
    fn add(&self, entry: Entry) {
        self.lock().add(entry);
    }

    fn served(&self) -> Seconds {
        self.lock().served()
    }

    fn resuming_point(&self) -> Seconds {
        self.lock().resuming_point()
    }
}
