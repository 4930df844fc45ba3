//! A soak over time: rate, power, temperature and clock, with its findings marked.

use super::curves::{Figure, Panel, time_unit};
use crate::domain::finding::Code;
use crate::domain::record::{Moment, Record, Severity, Soak};
use crate::report::outcome::Outcome;

const MOST_EVENTS: usize = 12;

pub fn timeline(record: &Record, soak: &Soak) -> String {
    let (time_unit, symbol) = time_unit(soak.served.0);
    let curve = |moments: &[Moment], value: &dyn Fn(&Moment) -> Option<f64>| {
        moments.iter().map(|moment| (moment.time.0 / time_unit, value(moment))).collect::<Vec<_>>()
    };
    let panel = |vertical: &str, value: &dyn Fn(&Moment) -> Option<f64>| Panel {
        vertical: vertical.into(),
        curves: soak.devices.iter().map(|device| curve(&device.timeline, value)).collect(),
    };
    let is_fast =
        soak.devices.iter().flat_map(|device| &device.timeline).any(|moment| moment.rate >= Some(1e12));
    let (rate_unit, rate_title) = if is_fast { (1e12, "Rate (TFLOP/s)") } else { (1e9, "Rate (GFLOP/s)") };
    let power = |moment: &Moment| Some(moment.power?.0);
    let mut panels = vec![
        panel(rate_title, &|moment| Some(moment.rate? / rate_unit)),
        panel("Power (W)", &power),
        panel("Temperature (°C)", &|moment| Some(moment.temperature?.0)),
        panel("Clock (MHz)", &|moment| Some(moment.clock?.0 / 1e6)),
    ];
    let mut legend: Vec<String> = soak.devices.iter().map(|device| device.device.clone()).collect();
    if let Some(meter) = &soak.meter_power {
        let curves = legend.iter().map(|_| Vec::new()).chain([curve(&meter.timeline, &power)]).collect();
        panels.push(Panel { vertical: "Meter (W)".into(), curves });
        legend.push("power command".into());
    }

    let is_event =
        |severity, code: &Code| *code != Code::Running && (severity > Severity::Info || *code == Code::Gap);
    let findings =
        record.findings.iter().filter(|finding| is_event(finding.severity, &finding.code)).take(MOST_EVENTS);
    let mut events: Vec<_> = findings
        .map(|finding| (finding.time.unwrap_or_default().0 / time_unit, finding.message.clone()))
        .collect();
    events.sort_by(|left, right| left.0.total_cmp(&right.0));
    let subject = record.name.as_deref().or(record.devices.first().map(|device| &*device.name));
    let load = record.measurements.first().map_or("The load".into(), |result| result.id().to_string());
    let verdict = Outcome::from(record.verdict);
    let subtitle = format!(
        "{load} for {} of {}. Verdict: {verdict}. A panel is left out where there is no sensor.",
        soak.served, soak.planned
    );
    Figure {
        title: format!("Soak: {}", subject.unwrap_or_default()),
        subtitle,
        horizontal: format!("Time under load ({symbol})"),
        legend,
        panels,
        events,
    }
    .draw()
}
