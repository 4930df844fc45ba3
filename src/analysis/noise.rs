//! Whether the machine was quiet enough for a result to be held against the hardware.

use crate::grouping::distinct;
use crate::record::{Finding, Index, Measurement, Severity};

const MOST_NOISE: f64 = 0.10;
const MOST_CONTENTION: f64 = 0.10;

pub fn is_noisy(record: &Index, measurement: &Measurement) -> bool {
    let mut states = measurement.devices.iter().filter_map(|id| record.device(id)?.state.as_ref());
    disturbance(measurement).is_some() || states.any(|state| state.in_use)
}

fn disturbance(measurement: &Measurement) -> Option<String> {
    let contention = measurement.telemetry.as_ref().and_then(|telemetry| telemetry.contention);
    match (contention, measurement.noise) {
        (Some(share @ MOST_CONTENTION..), _) => Some(format!("lost {:.0}% of its CPU time", 100.0 * share)),
        (_, Some(noise @ MOST_NOISE..)) => Some(format!("varied by {:.0}%", 100.0 * noise)),
        _ => None,
    }
}

/// One finding for all noisy headlines. It is a warning if any of them was to be judged.
pub fn finding(measurements: &[Measurement]) -> Option<Finding> {
    const MOST_NAMED: usize = 3;
    let mut noisy: Vec<(&Measurement, String)> = measurements
        .iter()
        .filter(|measurement| measurement.headline)
        .filter_map(|measurement| Some((measurement, disturbance(measurement)?)))
        .collect();
    noisy.sort_by_key(|(measurement, _)| measurement.ratio.is_none());
    let severity = if noisy.first()?.0.ratio.is_some() { Severity::Warn } else { Severity::Info };
    let devices = distinct(noisy.iter().flat_map(|(measurement, _)| measurement.devices.clone()));
    let mut named: Vec<String> =
        noisy.iter().take(MOST_NAMED).map(|(measurement, how)| format!("{} {how}", measurement.id)).collect();
    named.extend((noisy.len() > MOST_NAMED).then(|| format!("and {} more", noisy.len() - MOST_NAMED)));
    let message = format!(
        "Too noisy to judge: {}. Stop other work on the machine, or measure for longer.",
        named.join(", ")
    );
    Some(Finding::new("noisy", severity, &devices, message))
}
