//! A device's rate through a run of any length, in bounded memory, and the times at which it was slow.

use super::{Finding, Severity, Slowdown};
use crate::base::stats;
use crate::base::units::{FlopRate, Seconds, counted, whole_percent};
use crate::domain::finding::Code;

const MOST_LEVELS: usize = 512;
/// Under this share of the rate that it held when warm, a device is slow.
const OF_WARM_RATE: f64 = 0.9;
/// The same of its rate in the first minutes, some of which a sound chip loses as it warms up.
const OF_COLD_RATE: f64 = 0.7;
/// A spell is deep if it is under this share of the usual rate, and longer than a stall.
const DEEP: f64 = 0.7;
const LONGEST_STALL: Seconds = Seconds(30.0);
const FIRST_MINUTES: f64 = 120.0;
const LONGEST_WARM_UP: f64 = 1800.0;

/// Neighbouring samples of much the same rate.
#[derive(Clone, Copy, Debug)]
pub struct Level {
    pub from: Seconds,
    pub seconds: Seconds,
    pub samples: f64,
    pub rate: f64,
}

/// When it is full, the neighbours that are most alike are merged. So a step keeps its exact time.
#[derive(Clone, Default)]
pub struct History {
    levels: Vec<Level>,
}

/// The rate that a device has shown it can hold.
#[derive(Clone, Copy)]
struct Standard {
    usual: f64,
    /// Under this it is slow.
    limit: f64,
}

impl Level {
    fn until(&self) -> f64 {
        self.from.0 + self.seconds.0
    }

    fn merged(self, next: Self) -> Self {
        let samples = self.samples + next.samples;
        let rate = self.rate + (next.rate - self.rate) * next.samples / samples;
        Self { from: self.from, seconds: self.seconds + next.seconds, samples, rate }
    }

    /// What merging the two adds to the sum of squared errors.
    fn distance(&self, next: &Self) -> f64 {
        (self.rate - next.rate).powi(2) * self.samples * next.samples / (self.samples + next.samples)
    }
}

impl History {
    pub fn add(&mut self, level: Level) {
        if self.levels.len() >= MOST_LEVELS {
            self.coarsen();
        }
        self.levels.push(level);
    }

    fn coarsen(&mut self) {
        let distances: Vec<f64> = self.levels.windows(2).map(|pair| pair[0].distance(&pair[1])).collect();
        let near = stats::median(&distances).unwrap_or_default();
        let mut levels = std::mem::take(&mut self.levels).into_iter().peekable();
        while let Some(level) = levels.next() {
            let next = levels.next_if(|next| level.distance(next).total_cmp(&near).is_le());
            self.levels.push(next.map_or(level, |next| level.merged(next)));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.levels.is_empty()
    }

    /// Whether the device had time to work, and did nothing.
    pub fn is_idle(&self) -> bool {
        !self.is_empty() && self.levels.iter().all(|level| level.rate <= 0.0)
    }

    /// For times that were in another unit than seconds.
    pub fn stretch(&mut self, factor: f64) {
        for level in &mut self.levels {
            (level.from, level.seconds) = (level.from * factor, level.seconds * factor);
        }
    }

    /// In order. `planned` is the length of the run. With under `fewest_samples`, a slowdown is not lasting,
    /// since one long sample may be a job that was suspended.
    pub fn slowdowns(&self, planned: Seconds, fewest_samples: f64) -> Vec<Slowdown> {
        let lasting = (planned.0 / 10.0).clamp(30.0, 600.0).min(planned.0 / 4.0);
        let Some(Standard { usual, limit }) = self.standard(planned, lasting) else { return Vec::new() };
        let end = self.levels.last().map_or(0.0, Level::until);
        let describe = |slow: Vec<Level>| {
            let all = slow.iter().copied().reduce(Level::merged)?;
            let slowdown = Slowdown {
                time: all.from,
                seconds: all.seconds,
                rate: all.rate,
                usual,
                has_recovered: end - slow.last()?.until() > lasting / 10.0,
                is_lasting: false,
            };
            Some((slowdown, all.samples >= fewest_samples))
        };
        let spells: Vec<_> = self.spells_under(limit).into_iter().filter_map(describe).collect();
        // Deep spells add up, however far apart they are.
        let deep = spells.iter().filter(|(spell, is_attested)| *is_attested && spell.is_deep());
        let is_recurring = deep.map(|(spell, _)| spell.seconds.0).sum::<f64>() >= lasting;
        let judge = |(spell, is_attested): (Slowdown, bool)| Slowdown {
            is_lasting: is_attested && (spell.seconds.0 >= lasting || is_recurring && spell.is_deep()),
            ..spell
        };
        spells.into_iter().map(judge).collect()
    }

    /// The upper quartile covers a device that started slow and came right.
    fn standard(&self, planned: Seconds, lasting: f64) -> Option<Standard> {
        let (start, warm) = (self.levels.first()?.from.0, LONGEST_WARM_UP.min(planned.0 / 3.0));
        let candidates = [
            (self.quantile(start, start + FIRST_MINUTES.min(warm), 0.5), OF_COLD_RATE),
            (self.quantile(warm, warm + lasting, 0.5), OF_WARM_RATE),
            (self.quantile(warm, f64::INFINITY, 0.75), OF_WARM_RATE),
        ];
        let standards = candidates
            .into_iter()
            .filter_map(|(usual, share)| Some(Standard { usual: usual?, limit: usual? * share }));
        standards.max_by(|left, right| left.limit.total_cmp(&right.limit))
    }

    /// Of the samples between two times.
    fn quantile(&self, from: f64, until: f64, fraction: f64) -> Option<f64> {
        let within = |level: &Level| {
            let overlap = level.until().min(until) - level.from.0.max(from);
            (overlap > 0.0).then(|| (level.rate, level.samples * overlap / level.seconds.0))
        };
        let mut rates: Vec<(f64, f64)> = self.levels.iter().filter_map(within).collect();
        rates.sort_by(|left, right| left.0.total_cmp(&right.0));
        let mut below = fraction * rates.iter().map(|(_, samples)| samples).sum::<f64>();
        rates.into_iter().find_map(|(rate, samples)| {
            below -= samples;
            (below <= 0.0).then_some(rate)
        })
    }

    /// The slow levels, in spells. A spell goes on until the time at a sound rate has made up for it, so that
    /// a rate which comes and goes is one spell, and scattered stalls are not.
    fn spells_under(&self, limit: f64) -> Vec<Vec<Level>> {
        const DEEPEST: f64 = 0.3;
        let (mut spells, mut owed) = (Vec::<Vec<Level>>::new(), 0.0);
        for level in &self.levels {
            if level.rate < limit {
                match spells.last_mut() {
                    Some(spell) if owed > 0.0 => spell.push(*level),
                    _ => spells.push(vec![*level]),
                }
            }
            owed = (owed + level.seconds.0 * (1.0 - level.rate / limit).min(DEEPEST)).max(0.0);
        }
        spells
    }
}

impl Slowdown {
    fn is_deep(&self) -> bool {
        self.rate < DEEP * self.usual && self.seconds >= LONGEST_STALL
    }

    /// Whether the run ended in a deep spell, too soon to tell if that would last.
    pub fn is_open(&self) -> bool {
        self.is_deep() && !self.has_recovered && !self.is_lasting
    }

    /// The finding of a drop, which has `severity` if it is lasting. `when` is as in `after 28 h`, and `more` counts the later drops.
    pub fn finding(&self, severity: Severity, when: &str, how_long: &str, more: usize) -> Finding {
        let share = whole_percent(self.rate / self.usual);
        let [rate, usual] = [self.rate, self.usual].map(FlopRate);
        let outcome = if self.has_recovered { "then recovered" } else { "did not recover" };
        let again =
            if more > 0 { format!(" It fell again {}.", counted(more, "time")) } else { String::new() };
        let message = format!(
            "Its rate fell to {share} {when}, from {usual} to {rate}. It stayed down for {how_long}, and {outcome}.{again}"
        );
        let (severity, message) = match self.is_lasting {
            true => (severity, message),
            false => (Severity::Incomplete, message + " It takes a longer run to tell whether that lasts."),
        };
        Finding { time: Some(self.time), ..Finding::new(Code::RateDrop, severity, &[], message) }
            .summed_up(format!("fell to {share} of its rate {when}"))
    }
}
