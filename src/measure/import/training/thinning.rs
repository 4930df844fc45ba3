//! Series of any length, kept in a bounded size.

use crate::base::units::Seconds;
use crate::domain::record::training::StepTime;

const MOST_SAMPLED: usize = 16_384;
const MOST_POINTS: usize = 512;

/// All items, in order; past the limit, an even share of them.
pub struct Sample<T> {
    kept: Vec<(u64, T)>,
    /// An item is kept while its key is at most this.
    highest_key: u64,
    pub count: u64,
}

impl<T> Default for Sample<T> {
    fn default() -> Self {
        Self { kept: Vec::new(), highest_key: u64::MAX, count: 0 }
    }
}

impl<T> Sample<T> {
    pub fn add(&mut self, item: T) {
        // Unlike a fixed stride, multiples of the golden ratio cannot fall in step with checkpoints.
        const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
        let key = self.count.wrapping_mul(GOLDEN_RATIO);
        self.count += 1;
        if self.kept.len() == MOST_SAMPLED {
            self.highest_key /= 2;
            self.kept.retain(|(key, _)| *key <= self.highest_key);
        }
        if key <= self.highest_key {
            self.kept.push((key, item));
        }
    }

    pub fn items(&self) -> impl Iterator<Item = &T> {
        self.kept.iter().map(|(_, item)| item)
    }
}

#[derive(Clone, Copy)]
struct Bin {
    position: u64,
    lines: u64,
    slowest: f64,
    steady_lines: u64,
    steady_total: f64,
}

impl Bin {
    fn joined(self, next: Self) -> Self {
        Self {
            position: self.position,
            lines: self.lines + next.lines,
            slowest: self.slowest.max(next.slowest),
            steady_lines: self.steady_lines + next.steady_lines,
            steady_total: self.steady_total + next.steady_total,
        }
    }
}

/// Step times for a plot. Neighbours are joined as it fills, and the slowest of them stays visible.
#[derive(Default)]
pub struct Timeline {
    bins: Vec<Bin>,
    halvings: u32,
}

impl Timeline {
    pub fn add(&mut self, position: u64, slowest: f64, steady: Option<f64>) {
        let (steady_lines, steady_total) = (steady.is_some().into(), steady.unwrap_or(0.0));
        let new = Bin { position, lines: 1, slowest, steady_lines, steady_total };
        if let Some(last) = self.bins.last_mut().filter(|last| last.lines < 1 << self.halvings) {
            *last = last.joined(new);
            return;
        }
        if self.bins.len() == MOST_POINTS {
            self.bins = self.bins.chunks_exact(2).map(|pair| pair[0].joined(pair[1])).collect();
            self.halvings += 1;
        }
        self.bins.push(new);
    }

    pub fn points(&self) -> Vec<StepTime> {
        let point = |bin: &Bin| StepTime {
            position: bin.position,
            slowest: Seconds(bin.slowest),
            steady: (bin.steady_lines > 0).then(|| Seconds(bin.steady_total / bin.steady_lines as f64)),
        };
        self.bins.iter().map(point).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_series_keeps_its_proportions_and_its_worst_step() {
        let (mut sample, mut timeline) = (Sample::default(), Timeline::default());
        for step in 0..500_000 {
            sample.add(step % 64 == 0);
            timeline.add(step, if step == 123_457 { 9.0 } else { 1.0 }, None);
        }
        let (kept, marked) = (sample.items().count(), sample.items().filter(|marked| **marked).count());
        assert!(kept <= MOST_SAMPLED && (60..68).contains(&(kept / marked)), "{marked} of {kept}");
        let points = timeline.points();
        assert!(points.len() <= MOST_POINTS && points.iter().filter(|it| it.slowest.0 == 9.0).count() == 1);
    }
}
