//! Percentiles by nearest rank. Interpolation would let a slow request pass for a faster one.

use crate::base::units::Seconds;
use crate::domain::record::inference::Percentiles;

/// The place, from zero, of the least value that `percentile` percent of `count` do not exceed.
fn rank(percentile: f64, count: u64) -> u64 {
    ((percentile / 100.0 * count as f64 - 1e-9).ceil() as u64).saturating_sub(1)
}

fn summary(at: impl Fn(f64) -> Option<Seconds>) -> Option<Percentiles> {
    Some(Percentiles { p50: at(50.0)?, p90: at(90.0)?, p99: at(99.0)?, max: at(100.0)? })
}

pub struct Sorted(Vec<Seconds>);

impl Sorted {
    pub fn new(times: impl Iterator<Item = Seconds>) -> Self {
        let mut times: Vec<_> = times.collect();
        times.sort_by(|left, right| left.0.total_cmp(&right.0));
        Self(times)
    }

    /// With `endless` more that rank last; `None` where it falls on one of those.
    pub fn at(&self, percentile: f64, endless: u64) -> Option<Seconds> {
        self.0.get(rank(percentile, self.0.len() as u64 + endless) as usize).copied()
    }

    pub fn summary(&self) -> Option<Percentiles> {
        summary(|percentile| self.at(percentile, 0))
    }
}

/// For times too many to keep: counts in steps of 0.2%.
#[derive(Default)]
pub struct Histogram(Vec<u64>);

impl Histogram {
    const SHORTEST: f64 = 1e-6;
    const STEP: f64 = 0.002;

    pub fn add(&mut self, time: Seconds) {
        let bucket = ((time.0 / Self::SHORTEST).ln() / Self::STEP).round() as usize;
        self.0.resize(self.0.len().max(bucket + 1), 0);
        self.0[bucket] += 1;
    }

    pub fn at(&self, percentile: f64) -> Option<Seconds> {
        let (wanted, mut seen) = (rank(percentile, self.0.iter().sum()), 0);
        let bucket = self.0.iter().position(|count| {
            seen += count;
            seen > wanted
        })?;
        Some(Seconds(Self::SHORTEST * (bucket as f64 * Self::STEP).exp()))
    }

    pub fn summary(&self) -> Option<Percentiles> {
        summary(|percentile| self.at(percentile))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_failure_in_a_hundred_is_within_p99_and_one_in_ninety_nine_is_not() {
        let times = |count: u32| Sorted::new((1..=count).rev().map(|time| Seconds(time.into())));
        assert_eq!(times(99).at(99.0, 1), Some(Seconds(99.0)));
        assert_eq!(times(98).at(99.0, 1), None);
        assert_eq!(times(1000).at(99.9, 0), Some(Seconds(999.0)));
        assert_eq!(times(0).summary(), None);
    }

    #[test]
    fn a_histogram_is_within_its_step_of_the_times_themselves() {
        let times = || (0..1000).map(|index| Seconds(f64::from(index).powi(2) * 1e-5));
        let mut histogram = Histogram::default();
        assert_eq!(histogram.summary(), None);
        times().for_each(|time| histogram.add(time));
        for percentile in [50.0, 90.0, 99.0, 100.0] {
            let ratio = histogram.at(percentile).unwrap() / Sorted::new(times()).at(percentile, 0).unwrap();
            assert!((ratio - 1.0).abs() < Histogram::STEP, "{percentile}: {ratio}");
        }
    }
}
