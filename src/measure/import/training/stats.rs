//! Sorts a job's steps into warm-up and steady ones, and its time into work and losses.
//!
//! Each step is held against the median of its neighbours, so only those are kept in memory.

use super::step::Step;
use super::thinning::{Sample, Timeline};
use crate::base::stats::median;
use crate::base::units::Seconds;
use crate::domain::record::training::{Goodput, Restart};

const NEIGHBOURS: usize = 128;
/// Warm-up ends with two lines in a row that are this near to the median.
const STEADY_WITHIN: f64 = 0.1;
const MOST_WARM_UP_LINES: u64 = 20;
/// A step that takes less than this share of the median was timed before its work was done.
const FALSELY_SHORT: f64 = 0.5;
/// A step that takes over this many times the median is left out of the curve of steady steps.
const STALLED: f64 = 2.0;
/// Many time stamps have no finer unit.
const SHORTEST_PAUSE: f64 = 1.0;
/// A lone line with a higher step, and no start before it, is an excerpt from a running job.
const EARLY_STEPS: u64 = 100;
const MOST_RESTARTS_LISTED: usize = 100;

/// A step in its place in the job.
#[derive(Clone, Copy, Default)]
pub struct Entry {
    pub step: Step,
    /// The steps since the line before.
    pub covers: u64,
    /// The time since the line before, by the stamps.
    pub elapsed: Option<f64>,
    /// The lines since the job last started.
    pub place: u64,
    /// Only on the first line after a restart: the steps whose work was lost.
    pub repeats: Option<u64>,
}

impl Entry {
    /// The time for one sequence, which stays comparable while the batch ramps up.
    fn cost(&self) -> Option<f64> {
        Some(self.step.seconds? / self.step.batch.unwrap_or(1.0))
    }

    /// In proportion to the time for one token.
    fn pace(&self) -> Option<f64> {
        self.step.token_rate.map(f64::recip).or(self.cost())
    }
}

#[derive(Default)]
pub struct StepStats {
    pending: Vec<Entry>,
    is_warming_up: bool,
    /// The steps that were run again so far.
    repeated: u64,
    pub lines: u64,
    pub first_step: u64,
    pub last_step: u64,
    pub warm_up_lines: u64,
    /// The last step of the first warm-up.
    pub warm_up_until: Option<u64>,
    pub falsely_short: u64,
    pub steady: Sample<Step>,
    pub timeline: Timeline,
    pub restarts: Vec<Restart>,
    time: Goodput,
}

impl StepStats {
    pub fn add(&mut self, entry: Entry) {
        match (self.lines, &mut self.pending[..]) {
            (0, _) => self.first_step = entry.step.number,
            // Only the second line shows how many steps the first one stands for.
            (1, [first]) => first.covers = entry.covers.min(first.step.number.max(1)),
            _ => {}
        }
        (self.lines, self.last_step) = (self.lines + 1, entry.step.number);
        self.pending.push(entry);
        if self.pending.len() == 2 * NEIGHBOURS {
            self.settle(NEIGHBOURS);
        }
    }

    /// False if all that it has is the mean of a whole run.
    pub fn is_of_steps(&self) -> bool {
        !self.pending.first().is_some_and(|entry| entry.step.is_whole_run)
    }

    pub fn finish(&mut self) {
        match self.pending[..] {
            [Entry { step, .. }]
                if step.is_whole_run || (step.number > EARLY_STEPS && !step.follows_start) =>
            {
                self.steady.add(step);
            }
            _ => self.settle(self.pending.len()),
        }
    }

    /// `None` without two timed lines.
    pub fn goodput(&self) -> Option<Goodput> {
        let mut time = self.time.clone();
        time.wall = time.productive + time.warm_up + time.repeated + time.downtime + time.paused;
        time.share = time.productive / time.wall;
        (self.lines > 1 && time.wall.0 > 0.0).then_some(time)
    }

    fn settle(&mut self, count: usize) {
        let entries = std::mem::take(&mut self.pending);
        let typical = |figure: fn(&Entry) -> Option<f64>| {
            median(&entries.iter().filter(|entry| entry.place > 0).filter_map(figure).collect::<Vec<_>>())
        };
        let (pace, cost) = (typical(Entry::pace), typical(Entry::cost));
        let slowness = |entry: &Entry| Some(entry.pace()? / pace?);
        let is_near = |entry: &Entry| slowness(entry).is_some_and(|it| (it - 1.0).abs() <= STEADY_WITHIN);
        for (index, entry) in entries[..count].iter().enumerate() {
            let next = entries.get(index + 1).filter(|next| next.place > 0);
            let has_settled =
                entry.place >= MOST_WARM_UP_LINES || (is_near(entry) && next.is_none_or(is_near));
            self.is_warming_up = entry.place == 0 || (self.is_warming_up && !has_settled);
            self.count_time(entry, cost.map(|cost| cost * entry.step.batch.unwrap_or(1.0)));
            self.count_step(entry, slowness(entry).unwrap_or(1.0));
        }
        self.pending = entries[count..].to_vec();
    }

    fn count_step(&mut self, entry: &Entry, slowness: f64) {
        let position = entry.step.number.saturating_add(self.repeated);
        if let Some(repeated) = entry.repeats.filter(|_| self.restarts.len() < MOST_RESTARTS_LISTED) {
            self.restarts.push(Restart { position, step: entry.step.number, repeated });
        }
        if self.is_warming_up {
            self.warm_up_lines += 1;
            if self.time.restarts == 0 {
                self.warm_up_until = Some(entry.step.number);
            }
        } else if slowness < FALSELY_SHORT {
            self.falsely_short += 1;
        } else {
            self.steady.add(entry.step);
        }
        if let Some(seconds) = entry.step.seconds {
            let is_steady = !self.is_warming_up && (FALSELY_SHORT..=STALLED).contains(&slowness);
            // A pause between steps shows only on the clock.
            let on_the_clock =
                entry.elapsed.filter(|_| entry.place > 0).map(|time| time / entry.covers as f64);
            let slowest = on_the_clock.filter(|time| *time > seconds + SHORTEST_PAUSE).unwrap_or(seconds);
            self.timeline.add(position, slowest, is_steady.then_some(seconds));
        }
    }

    /// `typical` is what one step of this batch should take.
    fn count_time(&mut self, entry: &Entry, typical: Option<f64>) {
        let (time, covers) = (&mut self.time, entry.covers as f64);
        time.is_upper_bound |= entry.elapsed.is_none() && (entry.place > 0 || entry.repeats.is_some());
        if let Some(repeats) = entry.repeats {
            let lost = time.productive.0.min(repeats as f64 * typical.unwrap_or(0.0));
            (time.productive, time.repeated) =
                (Seconds(time.productive.0 - lost), time.repeated + Seconds(lost));
            self.repeated = self.repeated.saturating_add(repeats);
            (time.restarts, time.repeated_steps) = (time.restarts + 1, self.repeated);
        }
        let Some(typical) = typical else { return };
        let (expected, logged) = (typical * covers, entry.step.seconds.unwrap_or(typical) * covers);
        let mut spent = entry.elapsed.unwrap_or(logged);
        if entry.repeats.is_some() && spent > logged {
            (time.downtime, spent) = (time.downtime + Seconds(spent - logged), logged);
        }
        let excess = Seconds((spent - expected).max(0.0));
        if self.is_warming_up {
            (time.warm_up, spent) = (time.warm_up + excess, spent - excess.0);
        } else if excess.0 > SHORTEST_PAUSE.max(typical / 2.0).max(expected * STEADY_WITHIN) {
            (time.paused, time.pauses, spent) = (time.paused + excess, time.pauses + 1, expected);
        }
        time.productive.0 += spent;
    }
}
