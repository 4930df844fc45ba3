//! Tells a step that another rank prints late from one that is run again.

use std::collections::{HashMap, VecDeque};

use super::step::Step;

/// Another rank's output may reach the log this much later, and no job restarts faster.
const LONGEST_LAG: f64 = 30.0;
/// Without time stamps, going back by this many lines is a race between ranks.
const RACING_LINES: usize = 2;
const REMEMBERED_LINES: usize = 1024;
const MOST_EMITTERS: usize = 1 << 17;

/// What the ranks have printed since the job last started.
#[derive(Default)]
pub struct Ranks {
    /// The furthest step of each emitter. Ranks without a prefix are one emitter.
    furthest: HashMap<u64, u64>,
    /// The latest steps in order, and how often each was printed.
    copies: VecDeque<(u64, u32)>,
}

impl Ranks {
    pub fn note(&mut self, step: &Step) {
        if self.furthest.len() < MOST_EMITTERS {
            let furthest = self.furthest.entry(step.emitter).or_default();
            *furthest = step.number.max(*furthest);
        }
        if self.copies.back().is_none_or(|(latest, _)| step.number > *latest) {
            if self.copies.len() == REMEMBERED_LINES {
                self.copies.pop_front();
            }
            self.copies.push_back((step.number, 1));
        } else if let Some(place) = self.place(step.number) {
            self.copies[place].1 = self.copies[place].1.saturating_add(1);
        }
    }

    /// `last` is the furthest step so far.
    pub fn is_duplicate(&self, step: &Step, last: &Step) -> bool {
        let elapsed = step.stamp.zip(last.stamp).map(|(now, then)| now - then);
        match elapsed {
            _ if step.number > last.number => false,
            Some(..=0.0) => true,
            _ if step.follows_start => false,
            _ if step.number == last.number => true,
            Some(..LONGEST_LAG) => true,
            _ => match self.furthest.get(&step.emitter) {
                Some(furthest) if step.number > *furthest => true,
                Some(_) => elapsed.is_none() && self.is_awaited(step.number),
                None => elapsed.is_none(),
            },
        }
    }

    /// Whether a rank may still have to print it: it is very recent, or the line before came more often.
    fn is_awaited(&self, number: u64) -> bool {
        self.place(number).is_some_and(|place| {
            let is_recent = place + RACING_LINES + 1 >= self.copies.len();
            // A log in which no step has come twice is one rank's, unless it has only just begun.
            let may_race =
                self.copies.len() <= RACING_LINES + 1 || self.copies.iter().any(|(_, copies)| *copies > 1);
            (is_recent && may_race)
                || place.checked_sub(1).is_some_and(|before| self.copies[before].1 > self.copies[place].1)
        })
    }

    fn place(&self, number: u64) -> Option<usize> {
        self.copies.binary_search_by_key(&number, |(own, _)| *own).ok()
    }
}
