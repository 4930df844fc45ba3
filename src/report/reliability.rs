//! The words for a plan of reliability that its screen and its plot share.

use crate::analysis::planning::reliability::trend::{Direction, FEWEST_FAILURES, Trend};
use crate::base::units::{Seconds, grouped};

/// In days, once hours are too many to take in.
pub fn long(time: Seconds) -> String {
    if time < Seconds::DAY * 4.0 {
        time.to_string()
    } else {
        format!("{} days", grouped(time / Seconds::DAY))
    }
}

/// `1 chip`, `16,384 chips`.
pub fn many(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count as f64), if count == 1 { "" } else { "s" })
}

/// ` on 16,384 chips`, where their number is known.
pub fn on(chips: Option<u64>) -> String {
    chips.map(|chips| format!(" on {}", many(chips, "chip"))).unwrap_or_default()
}

pub fn trend(trend: &Trend) -> String {
    let verdict = match trend.direction {
        Direction::TooFewFailures => return format!("It takes {FEWEST_FAILURES} failures to show a trend."),
        Direction::Improving => "Failures are getting rarer.",
        Direction::Steady => "None beyond chance.",
        Direction::Worsening => "Failures are getting more frequent.",
    };
    let [first, second] = [trend.first_half_mtbf_seconds, trend.second_half_mtbf_seconds]
        .map(|mtbf| mtbf.map_or("no failure".into(), |mtbf| format!("an MTBF of {}", long(mtbf))));
    format!("{verdict} The first half had {first}, and the second {second}.")
}
