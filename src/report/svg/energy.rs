//! The plot beside an energy record: speed against energy after a sweep, or else each benchmark's cost.

use super::canvas::{Canvas, Font, INK, MARGIN, PALETTE, WIDTH};
use super::curves::{Figure, Panel};
use super::geometry::Point;
use super::typeset::elided;
use crate::analysis::energy::Curve;
use crate::base::grouping::{distinct, grouped};
use crate::base::stats;
use crate::domain::record::Record;
use crate::domain::record::energy::{EnergyCost, LimitAdvice, LimitPoint, PowerSweep};
use crate::report::energy::{median_cost, per_unit, picojoules, recommended, trade};

const BARS_LEFT: f64 = 150.0;
const LONGEST_BAR: f64 = 700.0;
const ROW_HEIGHT: f64 = 24.0;

pub fn energy(record: &Record) -> String {
    let energy = record.energy.clone().unwrap_or_default();
    match energy.sweep.filter(|sweep| !sweep.recommendations.is_empty()) {
        Some(sweep) => speed_against_energy(record, &sweep).draw(),
        None => bars(record, &energy.costs),
    }
}

fn subject(record: &Record) -> String {
    let models = || distinct(record.devices.iter().map(|device| device.name.as_str())).join(", ");
    record.name.clone().unwrap_or_else(models)
}

fn speed_against_energy(record: &Record, sweep: &PowerSweep) -> Figure {
    let curves: Vec<Curve> = record.devices.iter().filter_map(|device| Curve::of(record, device)).collect();
    let panel = |vertical: &str, height: fn(&LimitPoint) -> f64| {
        let place = |point: &LimitPoint| (picojoules(point.energy_per_flop()), Some(height(point)));
        let curves = curves.iter().map(|curve| curve.points.iter().map(place).collect()).collect();
        Panel { vertical: vertical.into(), curves }
    };
    let benchmarks = distinct(curves.iter().map(|curve| curve.benchmark.to_string())).join(", ");
    let names_devices = sweep.recommendations.len() > 1;
    Figure {
        title: format!("Speed against energy: {}", subject(record)),
        subtitle: format!(
            "{benchmarks}, with a dot for each power limit. Numbered lines are at the mean of identical GPUs."
        ),
        horizontal: "Energy (pJ/FLOP)".into(),
        legend: curves.iter().map(|curve| curve.device.id.clone()).collect(),
        panels: vec![
            panel("Speed (TFLOP/s)", |point| point.rate.0 / 1e12),
            panel("Power limit (W)", |point| point.limit.0),
        ],
        events: sweep.recommendations.iter().flat_map(|advice| marks(advice, names_devices)).collect(),
    }
}

/// One for each limit that is recommended, with all that it is best for.
fn marks(advice: &LimitAdvice, names_devices: bool) -> Vec<(f64, String)> {
    let devices = if names_devices { format!(" on {}", advice.devices.join(", ")) } else { String::new() };
    let mark = |aims: Vec<(String, LimitPoint)>| {
        let point = aims[0].1;
        let aims = aims.into_iter().map(|(aim, _)| aim).collect::<Vec<_>>().join("; ");
        let ([speed, energy], original) = (trade(advice, point), advice.original.limit);
        let text = format!(
            "{}{devices}: {aims}. Speed {speed} and energy {energy} against {original}.",
            point.limit
        );
        (picojoules(point.energy_per_flop()), text)
    };
    grouped(recommended(advice), |(_, point)| point.limit).into_iter().map(mark).collect()
}

fn bars(record: &Record, costs: &[EnergyCost]) -> String {
    let (mut canvas, room) = (Canvas::default(), WIDTH - 2.0 * MARGIN);
    let title = format!("Energy per unit of work: {}", subject(record));
    let subtitle = match costs {
        [] => "There is no result whose power is known.",
        _ => "Idle power is included. Shorter is better; each group has a scale of its own, from zero.",
    };
    canvas.heading(0.0, WIDTH, &title, subtitle);
    let group = |cost: &&EnergyCost| {
        let model = record.device(&cost.device).map_or("", |device| &device.name);
        format!("{} on {model}", if cost.per == "B" { "Memory streaming" } else { "Arithmetic" })
    };
    let mut top = 60.0;
    for (costs, colour) in grouped(costs, group).into_iter().zip(PALETTE.into_iter().cycle()) {
        top += 1.6 * ROW_HEIGHT;
        canvas.text(
            Point::new(MARGIN, top),
            &elided(&group(&costs[0]), 15.0, room),
            Font::new(14.0, INK).bold(),
        );
        let median = |row: Vec<_>| Some((row[0], median_cost(&row, |cost| Some(cost.joules))?));
        let rows: Vec<_> =
            grouped(costs, |cost| cost.benchmark.clone()).into_iter().filter_map(median).collect();
        let most = stats::maximum(rows.iter().map(|(_, joules)| joules.0)).unwrap_or(1.0);
        for (cost, joules) in rows {
            top += ROW_HEIGHT;
            let share = if joules.0 > 0.0 { joules.0 / most } else { 0.0 };
            let figure = per_unit(joules, &cost.per);
            canvas.bar(Point::new(BARS_LEFT, top), LONGEST_BAR * share, colour, &cost.benchmark, &figure);
        }
    }
    canvas.finish(&title, WIDTH, top + MARGIN)
}
