//! Every point of a record's sweeps, as a table for each family and set of devices.

use super::Detail;
use crate::base::grouping::{distinct, grouped};
use crate::base::units::Bytes;
use crate::domain::benchmark::Family;
use crate::domain::benchmark::transfer::P2P;
use crate::domain::record::{Device, DeviceKind, Index, Measurement, Record};
use crate::report::outcome::Outcome;
use crate::report::results::{label, size};
use crate::report::text;

pub fn sweeps(record: &Record) -> String {
    let points = record.measurements.iter().filter(|point| point.rate().is_some() && point.id() != P2P);
    let points = points.filter(|point| point.family() != Family::Memory || point.id().is_memory_bandwidth());
    let groups = grouped(points, |point| (point.family(), &point.devices));
    let sections = groups.iter().filter(|points| points.iter().any(|point| !point.headline)).map(|points| {
        let (family, devices) = (points[0].family(), &points[0].devices);
        let device = devices.first().and_then(|id| record.device(id));
        let (key, table) = match family {
            Family::Memory => {
                (", with the level that the arrays fit in", grid(points, |point| with_level(point, device)))
            }
            Family::Transfer => {
                (": rate and time", grid(points, |point| format!("{} {:>9}", rate(point), time(point))))
            }
            Family::Collective => ("", collectives(points)),
            _ => ("", grid(points, rate)),
        };
        text::paragraph("", &format!("{family} on {}{key}", devices.join(", "))) + &table + "\n"
    });
    sections.collect()
}

/// One for each host, of the first few. In brief, only for hosts where a copy does not pass.
pub fn peer_matrix(record: &Index, detail: Detail) -> String {
    const MOST_HOSTS: usize = 4;

    let copies = record.measurements.iter().filter(|copy| copy.id() == P2P && copy.devices.len() == 2);
    let mut hosts = grouped(copies, |copy| record.device(&copy.devices[0]).map(|device| &device.host));
    hosts.retain(|copies| detail == Detail::Full || Outcome::worst(copies).is_bad());
    let matrices: String = hosts.iter().take(MOST_HOSTS).map(|copies| matrix(copies)).collect();
    if hosts.len() <= MOST_HOSTS || matrices.is_empty() {
        return matrices;
    }
    format!("{matrices}These are {MOST_HOSTS} of {} hosts; the record has all.\n\n", hosts.len())
}

fn matrix(copies: &[&Measurement]) -> String {
    if copies.iter().all(|copy| copy.rate().is_none()) {
        return String::new();
    }
    let ids = distinct(copies.iter().map(|copy| copy.devices[0].as_str()));
    let cell = |from: &str, to: &str| {
        let rate = copies.iter().find(|copy| copy.devices == [from, to]).and_then(|copy| copy.rate());
        rate.map_or("-".into(), |rate| format!("{:.1}", rate / 1e9))
    };
    let rows = ids
        .iter()
        .map(|from| std::iter::once((*from).to_owned()).chain(ids.iter().map(|to| cell(from, to))).collect());
    let headings = std::iter::once("GB/s, from/to".into()).chain(ids.iter().map(|id| format!(">{id}")));
    text::table(&Vec::from_iter(headings), rows) + "\n"
}

fn rate(point: &Measurement) -> String {
    point.metric.show(point.rate().unwrap_or_default())
}

fn time(point: &Measurement) -> String {
    point.seconds.unwrap_or_default().to_string()
}

fn with_level(point: &Measurement, device: Option<&Device>) -> String {
    let touched = point.work.map_or(Bytes(0), |work| work.bytes);
    let level = device.filter(|device| !device.caches.is_empty()).map(|device| {
        match (device.caches.iter().position(|cache| touched <= *cache), device.kind) {
            (Some(index), DeviceKind::Cpu) => format!("L{}", index + 1),
            (Some(_), _) => "cache".into(),
            (None, _) => "main".into(),
        }
    });
    format!("{} {:>5}", rate(point), level.unwrap_or_default())
}

/// A row for each size, and a column for each benchmark.
fn grid(points: &[&Measurement], cell: impl Fn(&Measurement) -> String) -> String {
    let column = |point: &Measurement| label(point).replacen(&format!("{}/", point.family()), ">", 1);
    let columns = distinct(points.iter().map(|point| column(point)));
    let mut by_size = points.to_vec();
    let flops = |point: &Measurement| point.work.map_or(0, |work| work.flops.0 as u64);
    by_size.sort_by_key(|point| (point.case.intensity().map(f64::to_bits), point.case.bytes(), flops(point)));
    let rows = distinct(by_size.into_iter().map(size)).into_iter().map(|row| {
        let at =
            |heading: &String| points.iter().find(|point| size(point) == row && column(point) == *heading);
        let cells: Vec<String> =
            columns.iter().map(|heading| at(heading).map_or("-".into(), |point| cell(point))).collect();
        std::iter::once(row).chain(cells).collect()
    });
    let headings: Vec<&str> = std::iter::once(">size").chain(columns.iter().map(String::as_str)).collect();
    text::table(&headings, rows)
}

fn collectives(points: &[&Measurement]) -> String {
    let row = |point: &&Measurement| {
        vec![
            point.id().variant(),
            point.case.ranks().unwrap_or_default().to_string(),
            point.case.bytes().unwrap_or_default().to_string(),
            time(point),
            point.algorithm_bandwidth.unwrap_or_default().to_string(),
            rate(point),
        ]
    };
    let headings = ["collective", ">ranks", ">size", ">time", ">algorithm bandwidth", ">bus bandwidth"];
    text::table(&headings, points.iter().map(row))
}
