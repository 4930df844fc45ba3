//! The scaling curves of a job, and the standard that traffic between nodes is held to.

pub mod domains;
mod fit;
pub mod network;
pub mod ports;

use crate::base::grouping::{first_of, grouped};
use crate::base::units::ByteRate;
use crate::domain::record::cluster::{Curve, CurvePoint};
use crate::domain::record::{Host, Index, Measurement};

/// From measurements that have their ratios.
pub fn curves(measurements: &[Measurement]) -> Vec<Curve> {
    let between_processes =
        measurements.iter().filter(|measurement| measurement.case.collective().processes.is_some());
    grouped(between_processes, |measurement| measurement.id()).iter().map(|own| curve(own)).collect()
}

fn curve(measurements: &[&Measurement]) -> Curve {
    let groups = grouped(measurements.iter().copied(), |one| {
        (one.case.collective().processes, one.case.collective().nodes)
    });
    let bytes =
        measurements.iter().filter_map(|measurement| measurement.case.bytes()).max().unwrap_or_default();
    let mut points: Vec<CurvePoint> = groups.iter().map(|group| point(group, bytes.0 / 2)).collect();
    points.sort_by_key(|point| (point.nodes, point.ranks));
    let first = points.first().and_then(|point| point.bandwidth);
    for point in &mut points {
        point.loss = point.bandwidth.zip(first).map(|(own, first)| 1.0 - own / first);
    }
    Curve { benchmark: measurements[0].id(), bytes, points, fit: fit::fit(measurements, bytes) }
}

/// Sizes are rounded to whole blocks, and a job that ended early may not have reached the large one.
fn point(group: &[&Measurement], least_large: u64) -> CurvePoint {
    let size = |measurement: &&&Measurement| measurement.case.bytes().unwrap_or_default().0;
    // Of several NVLink domains of one size, the slowest is shown.
    let slowness = |measurement: &Measurement| std::cmp::Reverse(measurement.rate().map(f64::to_bits));
    let large =
        group.iter().max_by_key(|one| (size(one), slowness(one))).filter(|large| size(large) > least_large);
    let small = group.iter().find(|measurement| measurement.tail.is_some());
    CurvePoint {
        ranks: group[0].case.collective().processes.unwrap_or_default(),
        nodes: group[0].case.collective().nodes.unwrap_or(1),
        bandwidth: large.and_then(|large| large.rate()).map(ByteRate),
        spec: large.and_then(|large| large.spec).map(ByteRate),
        ratio: large.and_then(|large| large.ratio),
        loss: None,
        latency: small.and_then(|small| small.seconds),
        tail: small.and_then(|small| small.tail),
    }
}

/// Hosts as a message names them.
fn some_of(hosts: &[&Host]) -> String {
    first_of(&hosts.iter().map(|host| &host.name).collect::<Vec<_>>(), 8)
}

fn devices_of(record: &Index, hosts: &[&Host]) -> Vec<String> {
    let devices = hosts.iter().flat_map(|host| record.on_host(Some(&host.name)));
    devices.map(|device| device.id.clone()).collect()
}
