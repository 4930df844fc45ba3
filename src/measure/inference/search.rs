//! Which number of users to try next: doubling, then halving the gap, then a longer run.

use std::collections::BTreeMap;

use crate::domain::record::inference::Level;

/// Narrowing ends at a gap of one user in this many, since runs differ by more than that.
pub const RESOLUTION: u32 = 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Step {
    pub users: u32,
    pub is_confirming: bool,
}

pub enum Plan {
    Search { most: u32 },
    Fixed(Vec<u32>),
}

impl Plan {
    pub fn next(&self, done: &[Level]) -> Option<Step> {
        match self {
            Self::Search { most } => search(done, *most),
            Self::Fixed(levels) => levels.get(done.len()).map(|&users| Step { users, is_confirming: false }),
        }
    }
}

fn search(done: &[Level], most: u32) -> Option<Step> {
    let latest: BTreeMap<u32, &Level> = done.iter().map(|level| (level.concurrency, level)).collect();
    let broken = latest.values().find(|level| !level.keeps_sla);
    let held = latest.values().take_while(|level| level.keeps_sla).last();
    // Once a short run has misled, only long ones are trusted.
    let is_confirming = done.iter().any(|level| level.confirming && !level.keeps_sla);
    let trial = |users| Some(Step { users, is_confirming });
    let confirm =
        |level: &Level| (!level.confirming).then_some(Step { users: level.concurrency, is_confirming: true });
    match (held, broken) {
        (None, None) => trial(1),
        (None, Some(lone_user)) => confirm(lone_user),
        (Some(held), None) if held.concurrency < most => trial(held.concurrency.saturating_mul(2).min(most)),
        (Some(held), Some(broken))
            if broken.concurrency - held.concurrency > (held.concurrency / RESOLUTION).max(1) =>
        {
            trial(held.concurrency.midpoint(broken.concurrency))
        }
        (Some(held), _) => confirm(held),
    }
}
