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

/// For times too many to keep: counts of nanoseconds, to three significant figures.
pub struct Histogram(hdrhistogram::Histogram<u64>);

impl Default for Histogram {
    fn default() -> Self {
        Self(hdrhistogram::Histogram::new(3).expect("it allows up to five figures"))
    }
}

impl Histogram {
    pub fn add(&mut self, time: Seconds) {
        // It grows to hold any time, and a duration is at most a year.
        let _ = self.0.record(time.duration().as_nanos() as u64);
    }

    pub fn at(&self, percentile: f64) -> Option<Seconds> {
        (!self.0.is_empty()).then(|| Seconds(self.0.value_at_percentile(percentile) as f64 / 1e9))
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
    fn a_histogram_is_within_its_precision_of_the_times_themselves() {
        let times = || (0..1000).map(|index| Seconds(f64::from(index).powi(2) * 1e-5));
        let mut histogram = Histogram::default();
        assert_eq!(histogram.summary(), None);
        times().for_each(|time| histogram.add(time));
        for percentile in [50.0, 90.0, 99.0, 100.0] {
            let ratio = histogram.at(percentile).unwrap() / Sorted::new(times()).at(percentile, 0).unwrap();
            assert!((ratio - 1.0).abs() < 0.003, "{percentile}: {ratio}");
        }
    }
}
