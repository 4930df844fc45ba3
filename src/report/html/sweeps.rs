//! Bandwidth and latency against the size of a message or an array.

use std::collections::BTreeMap;

use super::blocks::{self, Block, Paper};
use super::data::{chips, kinds};
use crate::base::grouping::grouped;
use crate::base::stats;
use crate::base::units::{ByteRate, Bytes, Seconds};
use crate::domain::benchmark::{Family, Metric, memory};
use crate::domain::record::{Device, Measurement, Record};
use crate::report::results::label;
use crate::report::svg::{Horizontal, Series, Sweep, Vertical};

/// A line through fewer sizes would suggest a shape that was not measured.
const FEWEST_FOR_A_LINE: usize = 3;

/// One benchmark's points, over all identical devices.
struct Curve {
    family: Family,
    ranks: Option<u32>,
    name: String,
    rates: Vec<(Bytes, f64)>,
    times: Vec<(Bytes, f64)>,
}

pub fn blocks(record: &Record) -> Vec<Block> {
    let kinds = kinds(record);
    let of_kind = |siblings: &Vec<&Device>| {
        let mut own = drawn(&curves(record, siblings));
        if kinds.len() > 1 && !own.is_empty() {
            own.insert(0, blocks::subheading(&chips(siblings)));
        }
        own
    };
    kinds.iter().flat_map(of_kind).collect()
}

fn curves(record: &Record, siblings: &[&Device]) -> Vec<Curve> {
    let points = record.led_by(siblings).into_iter().filter(|point| {
        point.metric == Metric::Bandwidth
            && point.id() != memory::INTEGRITY
            && point.rate().is_some()
            && point.case.conditions.power_limit.is_none()
    });
    let curve = |points: Vec<&Measurement>| Curve {
        family: points[0].family(),
        ranks: points[0].case.ranks(),
        name: label(points[0]).replacen(&format!("{}/", points[0].family()), "", 1),
        rates: medians(&points, Measurement::rate),
        times: medians(&points, |point| Some(point.seconds?.0).filter(|_| point.family() != Family::Memory)),
    };
    let curves = grouped(points, |point| (label(point), point.case.ranks())).into_iter().map(curve);
    curves.filter(|curve| curve.rates.len() > 1).collect()
}

fn medians(points: &[&Measurement], figure: fn(&Measurement) -> Option<f64>) -> Vec<(Bytes, f64)> {
    let mut by_size: BTreeMap<Bytes, Vec<f64>> = BTreeMap::new();
    for point in points {
        if let Some((size @ Bytes(1..), value)) = point.case.bytes().zip(figure(point))
            && Series::PLAUSIBLE.contains(&value)
        {
            by_size.entry(size).or_default().push(value);
        }
    }
    by_size.into_iter().filter_map(|(size, values)| Some((size, stats::median(&values)?))).collect()
}

fn drawn(curves: &[Curve]) -> Vec<Block> {
    let swept = curves.iter().filter(|curve| curve.rates.len() >= FEWEST_FOR_A_LINE);
    let mut panels = grouped(swept, |curve| (&curve.family, curve.ranks));
    // The plots of collectives are for the most ranks; the table has the others.
    let most_ranks = panels.iter().filter_map(|panel| panel[0].ranks).max();
    panels.retain(|panel| panel[0].ranks.is_none() || panel[0].ranks == most_ranks);
    // Those that come in pairs go first, so that each pair shares a row.
    panels.sort_by_key(|panel| panel[0].times.is_empty());
    let plots: Vec<String> = panels.iter().flat_map(|panel| plots(panel)).collect();
    match (curves, &plots[..]) {
        ([], _) => Vec::new(),
        (_, []) => vec![
            table(curves),
            blocks::note("These are too few sizes to draw. roofmark run --full measures more."),
        ],
        _ => vec![
            blocks::plots(&plots),
            blocks::folded("The points as a table", Paper::Omitted, &[table(curves)]),
        ],
    }
}

fn plots(curves: &[&Curve]) -> Vec<String> {
    let (subject, rate, horizontal) = match (curves[0].family, curves[0].ranks) {
        (Family::Collective, Some(ranks)) => {
            (format!("Collectives on {ranks} ranks"), "bus bandwidth", "Message size")
        }
        (Family::Collective, None) => ("Collectives".into(), "bus bandwidth", "Message size"),
        (Family::Transfer, _) => ("Transfers".into(), "bandwidth", "Message size"),
        (Family::Memory, _) => ("Memory".into(), "bandwidth", "Size of one array"),
        (other, _) => (other.to_string(), "bandwidth", "Size"),
    };
    let plot = |what: &str, vertical, points: fn(&Curve) -> &Vec<(Bytes, f64)>| {
        let series = curves.iter().map(|curve| {
            Series::measured(&curve.name, points(curve).iter().map(|(size, value)| (size.0, *value)))
        });
        let title = format!("{subject}: {what}");
        Sweep { title, horizontal: Horizontal::Size(horizontal), vertical, series: series.collect() }.draw()
    };
    let both = [
        plot(rate, Vertical::Bandwidth, |curve| &curve.rates),
        plot("latency", Vertical::Time, |curve| &curve.times),
    ];
    both.into_iter().flatten().collect()
}

fn table(curves: &[Curve]) -> Block {
    let rows = curves.iter().flat_map(|curve| {
        let ranks = curve.ranks.map(|ranks| format!(" on {ranks} ranks")).unwrap_or_default();
        curve.rates.iter().map(move |(size, rate)| {
            let place = curve.times.binary_search_by_key(size, |(own, _)| *own);
            let time = place.ok().map(|place| Seconds(curve.times[place].1).to_string());
            let name = format!("{}/{}{ranks}", curve.family, curve.name);
            vec![name, size.to_string(), ByteRate(*rate).to_string(), time.unwrap_or_default()]
        })
    });
    blocks::table(&["Test", ">Size", ">Bandwidth", ">Time"], rows)
}
