//! An MTBF from a count of failures, with the exact Poisson interval around it.

use crate::base::units::Seconds;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    /// Where nothing has failed, this is `low`.
    pub mtbf: Seconds,
    pub low: Option<Seconds>,
    pub high: Option<Seconds>,
}

impl Estimate {
    /// A figure that comes without its count, and so has no interval.
    pub fn stated(mtbf: Seconds) -> Self {
        Self { mtbf, low: None, high: None }
    }

    /// Two-sided, except that no failure at all gives a one-sided lower bound.
    pub fn counted(failures: u64, time: Seconds, confidence: f64) -> Self {
        let per = |failures: f64| Seconds(time.0 / failures);
        let Some(one_fewer) = failures.checked_sub(1) else {
            let bound = per(-(1.0 - confidence).ln());
            return Self { mtbf: bound, low: Some(bound), high: None };
        };
        let tail = (1.0 - confidence) / 2.0;
        Self {
            mtbf: per(failures as f64),
            low: Some(per(mean_that_gives(failures, tail))),
            high: Some(per(mean_that_gives(one_fewer, 1.0 - tail))),
        }
    }

    pub fn is_lower_bound(self) -> bool {
        self.low.is_some() && self.high.is_none()
    }

    /// For another number of chips, each as likely to fail as before.
    pub fn projected(self, from_chips: u64, to_chips: u64) -> Self {
        let scale = |time: Seconds| time * (from_chips as f64 / to_chips as f64);
        Self { mtbf: scale(self.mtbf), low: self.low.map(scale), high: self.high.map(scale) }
    }
}

/// The Poisson mean under which `count` or fewer events have this chance.
fn mean_that_gives(count: u64, chance: f64) -> f64 {
    let (mut low, mut high) = (0.0, 2.0 * count as f64 + 30.0);
    for _ in 0..60 {
        let middle = f64::midpoint(low, high);
        if chance_of_at_most(count, middle) > chance { low = middle } else { high = middle }
    }
    high
}

/// Terms are taken relative to the largest, from there outwards, so that none overflows.
fn chance_of_at_most(count: u64, mean: f64) -> f64 {
    let mode = mean as u64;
    let step = |weight: &mut f64, events: u64, factor: f64| {
        *weight *= factor;
        (*weight > 1e-17).then_some((events, *weight))
    };
    let above = (mode + 1..).scan(1.0, |weight, events| step(weight, events, mean / events as f64));
    let below = (0..mode).rev().scan(1.0, |weight, events| step(weight, events, (events + 1) as f64 / mean));
    let (mut within, mut all) = (0.0, 0.0);
    for (events, weight) in above.chain(below).chain([(mode, 1.0)]) {
        all += weight;
        within += if events <= count { weight } else { 0.0 };
    }
    within / all
}
