//! The plot of a plan of reliability: goodput against the checkpoint interval, and failures over time.

use super::curves::{Figure, Panel, stacked, time_unit};
use crate::analysis::planning::reliability::history::History;
use crate::analysis::planning::reliability::trend::{Period, Trend};
use crate::analysis::planning::reliability::{Outcome, Plan};
use crate::base::units::{Seconds, percent};
use crate::report::reliability::{long, on, trend};

const STEPS: u32 = 200;

pub fn reliability(plan: &Plan) -> String {
    let past = plan.history.as_ref().and_then(|history| Some(over_time(history, history.trend.as_ref()?)));
    stacked(&against_interval(plan), past.as_slice())
}

fn against_interval(plan: &Plan) -> Figure {
    let longest = plan.modes.iter().map(|outcome| outcome.interval_seconds.0).fold(0.0, f64::max);
    let end = (3.0 * plan.daly_seconds.0).max(2.0 * longest);
    let (unit, name) = time_unit(end);
    // Shorter intervals lose so much that they would flatten the rest.
    let curve = |outcome: &Outcome| {
        let start = outcome.interval_seconds.0.min(plan.daly_seconds.0) / 4.0;
        let intervals =
            (0..=STEPS).map(|step| start * (end / start).powf(f64::from(step) / f64::from(STEPS)));
        let goodput = |interval| outcome.job.with_interval(Seconds(interval)).by_formula().goodput;
        intervals.map(|interval| (interval / unit, Some(100.0 * goodput(interval)))).collect()
    };
    let mark = |outcome: &Outcome| {
        let (mode, interval) = (outcome.mode.name(), outcome.interval_seconds);
        (
            interval.0 / unit,
            format!(
                "{mode}: {} with {} of work between checkpoints.",
                percent(outcome.shares.goodput),
                long(interval)
            ),
        )
    };
    let bound = if plan.mtbf_is_lower_bound { "at least " } else { "" };
    Figure {
        title: format!("Goodput against checkpoint interval{}", on(plan.chips)),
        subtitle: format!(
            "By formula, for an MTBF of {bound}{}. Numbered lines are the plan's intervals.",
            long(plan.mtbf_seconds)
        ),
        horizontal: format!("Work between checkpoints ({name})"),
        legend: plan.modes.iter().map(|outcome| outcome.mode.name().into()).collect(),
        panels: vec![Panel {
            vertical: "Goodput (%)".into(),
            curves: plan.modes.iter().map(curve).collect(),
        }],
        events: plan.modes.iter().map(mark).collect(),
    }
}

fn over_time(history: &History, past: &Trend) -> Figure {
    let per_day = |failures: f64, time: Seconds| failures * Seconds::DAY.0 / time.0;
    let rate = |&Period { start_seconds, end_seconds, running_seconds, failures, .. }: &Period| {
        let middle = f64::midpoint(start_seconds.0, end_seconds.0) / Seconds::DAY.0;
        (middle, (running_seconds.0 > 0.0).then(|| per_day(failures as f64, running_seconds)))
    };
    let mean = Some(per_day(history.failures as f64, history.running_seconds));
    let end = past.periods.last().map_or(0.0, |period| period.end_seconds.0 / Seconds::DAY.0);
    Figure {
        title: format!("Failures over time{}", on(history.chips)),
        subtitle: format!("Trend: {}", trend(past)),
        horizontal: "Days since the log began".into(),
        legend: vec!["each period".into(), "whole log".into()],
        panels: vec![Panel {
            vertical: "Failures a running day".into(),
            curves: vec![past.periods.iter().map(rate).collect(), vec![(0.0, mean), (end, mean)]],
        }],
        events: Vec::new(),
    }
}
