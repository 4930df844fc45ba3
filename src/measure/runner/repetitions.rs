//! One result from several repetitions of the same point.
//!
//! A CPU shares its cores and memory with neighbours whose load lasts for seconds. One long window of
//! samples may fall wholly inside such a spell, and short windows far apart rarely do.

use crate::domain::record::{Measurement, Status};

/// The repetitions that follow the first.
pub const LATER_REPETITIONS: usize = 2;

/// The repetition with the middle rate, whole, so that its samples, kernel and telemetry belong together.
/// Any repetition that went wrong takes its place. Repetitions that never ran are left out by the caller.
pub fn combine(first: &Measurement, later: &[&Measurement]) -> Measurement {
    let mut all: Vec<_> = [first].into_iter().chain(later.iter().copied()).collect();
    let failures = all.iter().filter(|repetition| repetition.status != Status::Ok);
    if let Some(gravest) = failures.min_by_key(|repetition| repetition.status != Status::WrongResult) {
        return (*gravest).clone();
    }
    let rates = all.iter().filter_map(|repetition| repetition.value).collect();
    let best = first.metric.best_of(all.iter().filter_map(|repetition| repetition.best));
    all.sort_by(|left, right| left.value.unwrap_or(0.0).total_cmp(&right.value.unwrap_or(0.0)));
    Measurement { best, visits: rates, ..all[(all.len() - 1) / 2].clone() }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn repetition(samples: &[f64]) -> Measurement {
        Measurement::default().with_samples(samples.to_vec())
    }

    #[test]
    fn a_slow_spell_does_not_move_the_value_and_stays_on_record() {
        let result = combine(&repetition(&[50.0]), &[&repetition(&[104.0]), &repetition(&[99.0, 101.0])]);
        assert_eq!((result.value, result.best), (Some(100.0), Some(104.0)));
        assert_eq!((result.samples, result.visits), (vec![99.0, 101.0], vec![50.0, 104.0, 100.0]));
    }

    #[test]
    fn good_repetitions_never_hide_a_bad_one() {
        let bad = |status| Measurement { status, ..Measurement::default() };
        let (good, wrong, hung) = (repetition(&[100.0]), bad(Status::WrongResult), bad(Status::Timeout));
        assert_eq!(combine(&wrong, &[&good, &good]), wrong);
        assert_eq!(combine(&good, &[&good, &hung]), hung);
        assert_eq!(combine(&good, &[&hung, &wrong]), wrong);
    }
}
