//! Grid intensity over time, and a job's CO2 for each start.

use super::curves::{Figure, Panel};
use crate::analysis::planning::carbon::{self, Job, Plan, Series, Unix, emissions};

const MOST_REGIONS: usize = 8;
const MOST_POINTS: i64 = 600;

pub fn carbon(plan: &Plan, all: &[Series], job: &Job) -> String {
    let (window, best) = (&plan.window, &plan.best.cleanest);
    let length = window.end - window.start;
    let (unit, word) = if length > 7 * 86_400 { (86_400.0, "Days") } else { (3600.0, "Hours") };
    let place = |time: Unix| (time - window.start) as f64 / unit;
    let stride = (length + MOST_POINTS - 1) / MOST_POINTS;
    let shown: Vec<&Series> = (plan.regions.iter().take(MOST_REGIONS))
        .filter_map(|placement| all.iter().find(|series| series.region == placement.region))
        .collect();
    let panel = |vertical: &str, height: &dyn Fn(&Series, Unix) -> Option<f64>| {
        let times = || window.clone().step_by(stride as usize);
        let curve = |series: &&Series| times().map(|time| (place(time), height(series, time))).collect();
        Panel { vertical: vertical.into(), curves: shown.iter().map(curve).collect() }
    };
    let (mass, title) =
        if best.co2_kg.0 < 1e3 { (1.0, "CO2 by start (kg)") } else { (1e3, "CO2 by start (t)") };
    let co2 = |series: &Series, start: Unix| {
        let intensity =
            series.mean(start..start + job.length()).filter(|_| start + job.length() <= window.end)?;
        Some(emissions(plan.energy, intensity).0 / mass)
    };
    let start =
        format!("Start at {} in {}: {} of CO2.", job.clock(best.start), plan.best.region, best.co2_kg);
    let among = match plan.regions.len() {
        ..=MOST_REGIONS => String::new(),
        count => format!(" The cleanest {MOST_REGIONS} of {count} regions."),
    };
    Figure {
        title: format!("When and where to run a job of {}", job.duration),
        subtitle: format!("{}{among}", plan.caveat),
        horizontal: format!("{word} after {}", job.clock(carbon::timestamp(window.start))),
        legend: shown.iter().map(|series| series.region.clone()).collect(),
        panels: vec![
            panel("Intensity (g/kWh)", &|series, time| Some(series.mean(time..time + stride)?.0)),
            panel(title, &co2),
        ],
        events: vec![
            (place(best.start.as_second()), start),
            (place(best.end.as_second()), format!("End at {}.", job.clock(best.end))),
        ],
    }
    .draw()
}
