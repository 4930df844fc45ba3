//! A job's step times with its warm-up and restarts marked, and the rate of a chip at each size.

use super::curves::{Figure, Panel};
use crate::domain::record::training::{Restart, Run, Training};
use crate::report::training as words;

const MOST_RESTARTS: usize = 12;

/// Scaling where there are several sizes.
pub fn plot(training: &Training) -> String {
    match &training.runs[..] {
        [only] => step_times(training, only),
        _ => scaling(training),
    }
}

pub fn step_times(training: &Training, run: &Run) -> String {
    let points = || run.timeline.iter().map(|point| (point.position as f64, point));
    let all = points().map(|(x, point)| (x, Some(point.slowest.0))).collect();
    let steady = points().map(|(x, point)| (x, point.steady.map(|time| time.0))).collect();
    let warm_up = run.warm_up_until.map(|step| (step as f64, format!("Warm-up ends with step {step}.")));
    let restart = |Restart { position, step, repeated }: &Restart| {
        (*position as f64, format!("Restart at step {step}; steps repeated: {repeated}."))
    };
    let is_joined = run.logged_steps > run.timeline.len() as u64 + 1;
    let names = if is_joined {
        ["slowest of each stretch", "mean of its steady steps"]
    } else {
        ["every step", "steady steps"]
    };
    Figure {
        title: "Step times".into(),
        subtitle: words::workload(training, run),
        horizontal: if run.restarts.is_empty() { "Step" } else { "Steps run, repeats included" }.into(),
        legend: names.map(String::from).into(),
        panels: vec![
            Panel { vertical: "All steps (s)".into(), curves: vec![all] },
            Panel { vertical: "Steady steps (s)".into(), curves: vec![Vec::new(), steady] },
        ],
        events: warm_up.into_iter().chain(run.restarts.iter().take(MOST_RESTARTS).map(restart)).collect(),
    }
    .draw()
}

pub fn scaling(training: &Training) -> String {
    let curve = |rate: &dyn Fn(&Run) -> Option<f64>| {
        training.runs.iter().filter_map(|run| Some((f64::from(run.chips?), rate(run)))).collect()
    };
    let measured = curve(&|run| Some(run.tokens_per_second_per_chip.0));
    let perfect = curve(&|_| Some(training.runs.first()?.tokens_per_second_per_chip.0));
    Figure {
        title: format!("Scaling: {}", training.model.as_ref().unwrap_or(&training.program)),
        subtitle: words::scaling(training).unwrap_or_default(),
        horizontal: "Chips".into(),
        legend: vec!["measured".into(), "without loss".into()],
        panels: vec![Panel { vertical: "Tokens/s per chip".into(), curves: vec![measured, perfect] }],
        events: Vec::new(),
    }
    .draw()
}
