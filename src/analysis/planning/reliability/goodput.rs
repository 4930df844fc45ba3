//! Checkpoint intervals and the goodput of a job whose failures come at random.
//!
//! An interval is the work between two checkpoints, without the checkpoint. An MTBF must be above zero.

use crate::base::units::Seconds;

/// Llama 3 405B had 419 unplanned stops in 54 days on 16,384 H100, which is one in 50,677 chip-hours.
pub const DEFAULT_CHIP_HOURS_PER_FAILURE: f64 = 50_000.0;

const HOUR: f64 = 3600.0;

/// The MTBF of a job that stops when any of its chips fails.
pub fn job_mtbf(chip_hours_per_failure: f64, chips: u64) -> Seconds {
    Seconds(chip_hours_per_failure * HOUR / chips as f64)
}

pub fn chip_hours(time: Seconds, chips: u64) -> f64 {
    time.0 * chips as f64 / HOUR
}

/// Young's interval (1974), which holds while a checkpoint is short beside the MTBF.
pub fn young(mtbf: Seconds, checkpoint: Seconds) -> Seconds {
    Seconds((2.0 * checkpoint.0 * mtbf.0).sqrt())
}

/// Daly's interval (2006), which holds for any checkpoint time.
pub fn daly(mtbf: Seconds, checkpoint: Seconds) -> Seconds {
    let x = checkpoint / mtbf / 2.0;
    if x >= 1.0 {
        return mtbf;
    }
    Seconds(young(mtbf, checkpoint).0 * (1.0 + x.sqrt() / 3.0 + x / 9.0) - checkpoint.0)
}

/// The share of wall time that goes to work which is kept, from 0 to 1.
///
/// Exact for exponential failures, also those during a checkpoint or a restart, so it holds where the MTBF
/// nears the checkpoint time. It reaches 0 for a job that never gets to a checkpoint.
pub fn goodput(mtbf: Seconds, checkpoint: Seconds, restart: Seconds, interval: Seconds) -> f64 {
    let survives_restart = (-(restart / mtbf)).exp();
    let cycle = (interval + checkpoint) / mtbf;
    if cycle == 0.0 {
        // Free checkpoints, taken all the time, lose no work.
        return survives_restart;
    }
    survives_restart * (interval / mtbf) / cycle.exp_m1()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn best_goodput(mtbf: Seconds, checkpoint: Seconds, restart: Seconds) -> f64 {
        goodput(mtbf, checkpoint, restart, daly(mtbf, checkpoint))
    }

    #[test]
    fn llama_3_keeps_seven_eighths_of_its_time() {
        let (mtbf, checkpoint) = (Seconds(11_135.0), Seconds(60.0));
        assert_eq!(young(mtbf, checkpoint).0.round(), 1156.0);
        assert_eq!(daly(mtbf, checkpoint).0.round(), 1116.0);
        assert!((best_goodput(mtbf, checkpoint, Seconds(300.0)) - 0.876).abs() < 5e-4);
    }

    #[test]
    fn the_extremes_stay_between_nothing_and_everything() {
        assert_eq!(best_goodput(Seconds(1.0), Seconds(1e6), Seconds(1e6)), 0.0);
        assert_eq!(best_goodput(Seconds(1e6), Seconds(0.0), Seconds(0.0)), 1.0);
    }
}
