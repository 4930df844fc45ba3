//! What a soak's history shows, each finding with its device and its time.

use super::Stint;
use super::device::{DeviceTally, Episodes, Totals};
use super::trend::{self, Trend};
use crate::analysis::speed::FAILING_SHARE;
use crate::record::journal::Settings;
use crate::record::{Finding, Moment, Severity, Status};
use crate::stats;
use crate::units::Seconds;

const NOTABLE_CHANGE: f64 = 0.01;
const WORRYING_WARM_UP_LOSS: f64 = 0.10;
const WORRYING_DRIFT: f64 = 0.03;
/// One to two percent is normal, as a hall warms and cools.
const WORRYING_CYCLE: f64 = 0.03;
/// Until then, a chip is still settling.
const SHORTEST_FOR_DRIFT: Seconds = Seconds(600.0);

/// Devices are named later, by `attributed`.
pub fn at(time: Seconds, code: &str, severity: Severity, message: String) -> Finding {
    Finding { time: Some(time), ..Finding::new(code, severity, &[], message) }
}

pub fn of_device(tally: &DeviceTally, timeline: &[Moment], settings: &Settings) -> Vec<Finding> {
    let settled = timeline.iter().filter(|moment| moment.time > tally.early * 2.0);
    let settled: Vec<(Seconds, f64)> =
        settled.filter_map(|moment| Some((moment.time, moment.rate?))).collect();
    let trend = trend::fit(&settled);
    let unwatched = settings
        .max_temperature
        .filter(|_| !timeline.is_empty() && timeline.iter().all(|moment| moment.temperature.is_none()));
    [
        stop(tally),
        wrong_results(tally),
        throttling(tally, settings.throttle_tolerance),
        stalls(tally.totals.stalled),
        slowdown(&settled),
        coarse_pulse(tally, settings),
        warm_up_loss(tally, &settled, trend.as_ref()),
        trend.as_ref().and_then(|trend| drift(trend, &settled)),
        trend.as_ref().and_then(daily_cycle),
        unwatched.map(|limit| {
            at(
                Seconds(0.0),
                "no-sensor",
                Severity::Warn,
                format!("It has no temperature sensor, so --max-temperature {limit} cannot act."),
            )
        }),
    ]
    .into_iter()
    .flatten()
    .collect()
}

fn stop(tally: &DeviceTally) -> Option<Finding> {
    let stop = tally.stop.as_ref()?;
    let (code, severity, what) = match (stop.is_fault(), stop.was_loaded) {
        (true, true) => ("device-died", Severity::Fail, "It died or hung under load"),
        (true, false) => ("wrong-result", Severity::Fail, "Its first product was wrong"),
        (false, true) if stop.status != Status::Ok => {
            ("cut-short", Severity::Incomplete, "Its load was broken off")
        }
        (false, true) => ("load-stopped", Severity::Info, "Its load was stopped"),
        (false, false) => ("device-unusable", Severity::Incomplete, "Its load could not be started"),
    };
    Some(at(stop.time, code, severity, format!("{what}: {}.", stop.reason)))
}

fn wrong_results(tally: &DeviceTally) -> Option<Finding> {
    let Totals { wrong, checked, unwritten, .. } = tally.totals;
    let dropped =
        if unwritten > 0 { format!(", and {unwritten} of those never written") } else { String::new() };
    let message = format!("{wrong} of {checked} products that were checked were wrong{dropped}.");
    Some(at(tally.totals.first_wrong?, "wrong-result", Severity::Fail, message))
}

fn describe(episodes: Episodes) -> String {
    match episodes.count {
        1 => format!("for {}", episodes.total),
        count => format!("{count} times, for {} in all and {} at most", episodes.total, episodes.longest),
    }
}

fn throttling(tally: &DeviceTally, tolerance: Seconds) -> Option<Finding> {
    let episodes = tally.totals.throttled;
    let severity = if episodes.total > tolerance { Severity::Fail } else { Severity::Info };
    Some(at(
        episodes.first?,
        "throttling",
        severity,
        format!("Throttled by {} {}.", tally.totals.throttle_cause()?, describe(episodes)),
    ))
}

fn stalls(episodes: Episodes) -> Option<Finding> {
    Some(at(episodes.first?, "stall", Severity::Warn, format!("It stalled {}.", describe(episodes))))
}

/// A slow stretch moves neither the median nor, much, the trend.
fn slowdown(settled: &[(Seconds, f64)]) -> Option<Finding> {
    const SHORTEST: Seconds = Seconds(30.0);
    let usual = stats::median(&settled.iter().map(|(_, rate)| *rate).collect::<Vec<_>>())?;
    let slow: Vec<_> = settled.iter().filter(|(_, rate)| *rate < FAILING_SHARE * usual).collect();
    let total =
        Seconds((settled.last()?.0.0 - settled.first()?.0.0) * slow.len() as f64 / settled.len() as f64);
    let lowest = slow.iter().map(|(_, rate)| rate / usual).fold(1.0, f64::min);
    let message = format!(
        "It ran under 90% of its usual rate for {total} in all, and as low as {:.0}%.",
        100.0 * lowest
    );
    Some(at(slow.first()?.0, "slowdown", Severity::Warn, message)).filter(|_| total >= SHORTEST)
}

fn coarse_pulse(tally: &DeviceTally, settings: &Settings) -> Option<Finding> {
    let (batch, period) = (tally.load.as_ref()?.batch, settings.pulse?);
    let message = format!(
        "One turn through its memory takes {batch}, too long for a pulse of {period}. Give less --memory."
    );
    (batch > period * 0.25).then(|| at(Seconds(0.0), "coarse-pulse", Severity::Warn, message))
}

fn warm_up_loss(tally: &DeviceTally, settled: &[(Seconds, f64)], trend: Option<&Trend>) -> Option<Finding> {
    // The hour after warming up, so that a later drift is not counted twice.
    let next_hour = settled.iter().take_while(|(time, _)| *time < tally.early * 30.0);
    let steady = stats::median(&next_hour.map(|(_, rate)| *rate).collect::<Vec<_>>())?;
    let loss = 1.0 - steady / tally.totals.early_rate.get()?;
    let severity = if loss > WORRYING_WARM_UP_LOSS { Severity::Warn } else { Severity::Info };
    let message = format!("Its steady rate is {:.1}% below that of the first {}.", 100.0 * loss, tally.early);
    (loss >= NOTABLE_CHANGE.max(2.0 * trend?.scatter))
        .then(|| at(tally.early, "warm-up-loss", severity, message))
}

/// Neighbouring points move together, so a drift has to stand out from their whole scatter.
fn drift(trend: &Trend, settled: &[(Seconds, f64)]) -> Option<Finding> {
    let (from, to) = (settled.first()?.0, settled.last()?.0);
    let span = Seconds(to.0 - from.0);
    let severity = if -trend.drift > WORRYING_DRIFT { Severity::Warn } else { Severity::Info };
    let way = if trend.drift < 0.0 { "down" } else { "up" };
    let message = format!("Its rate drifted {way} by {:.1}% over {span}.", 100.0 * trend.drift.abs());
    let stands_out = trend.drift.abs() >= NOTABLE_CHANGE.max(2.0 * trend.scatter);
    (span >= SHORTEST_FOR_DRIFT && stands_out).then(|| at(from, "drift", severity, message))
}

fn daily_cycle(trend: &Trend) -> Option<Finding> {
    let (size, trough) =
        trend.cycle.filter(|(size, _)| *size >= (NOTABLE_CHANGE / 2.0).max(trend.scatter))?;
    let severity = if size > WORRYING_CYCLE { Severity::Warn } else { Severity::Info };
    let message = format!(
        "Its rate has a daily cycle of {:.1}%, first lowest at this time; 1 to 2% is normal.",
        100.0 * size
    );
    Some(at(trough, "daily-cycle", severity, message))
}

/// The break between two processes' parts of a soak.
pub fn gap(before: &Stint, after: &Stint, had_load: bool) -> Finding {
    let away = after.wall.duration_since(before.wall).as_secs_f64() - (after.from.0 - before.from.0);
    // The wall clock may have been set meanwhile.
    let length =
        if away > 0.0 { format!("about {}", Seconds(away.ceil())) } else { "an unknown time".into() };
    let was_rebooted = before.boot.is_some() && after.boot.is_some() && before.boot != after.boot;
    let (code, severity, what) = match &before.ending {
        Some(reason) => ("gap", Severity::Info, format!("The soak paused because {reason}")),
        None if was_rebooted && had_load => {
            ("reboot", Severity::Fail, "The machine went down under load, without a shutdown".into())
        }
        None => ("gap", Severity::Warn, "The soak was killed, or could not write its journal".into()),
    };
    at(after.from, code, severity, format!("{what}, and was resumed after {length}."))
}

pub fn meter_failures((count, first, problem): &(u64, Seconds, String), has_readings: bool) -> Finding {
    let severity = if has_readings { Severity::Info } else { Severity::Warn };
    let message = format!("{count} of the power command's readings failed, the first because {problem}.");
    at(*first, "meter-failed", severity, message)
}
