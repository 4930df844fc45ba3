//! Fits time = latency × steps + bytes ÷ bandwidth to a collective's measurements, and projects it.

use super::network::DOMAIN_KEY;
use crate::base::units::{ByteRate, Bytes, Seconds};
use crate::domain::benchmark::BenchmarkId;
use crate::domain::benchmark::collective::{Collective, Params};
use crate::domain::record::Measurement;
use crate::domain::record::cluster::{Fit, Projection, Steps};

const PROJECTED_CHIPS: [u32; 3] = [256, 1024, 4096];
const ALL_REDUCE: BenchmarkId = BenchmarkId::Collective(Collective::AllReduce);
const ALL_TO_ALL: BenchmarkId = BenchmarkId::Collective(Collective::AllToAll);

struct Point {
    ranks: u32,
    /// Those that cross the slowest kind of link.
    bytes: f64,
    seconds: f64,
}

/// Groups inside a node or an NVLink domain say nothing of the network, so they count only where there are no others.
pub fn fit(measurements: &[&Measurement], bytes: Bytes) -> Option<Fit> {
    let crosses = |measurement: &Measurement| {
        measurement.case.collective().nodes > Some(1) && measurement.spec_key.as_deref() != Some(DOMAIN_KEY)
    };
    let across_nodes = measurements.iter().any(|measurement| crosses(measurement));
    // What all-to-all sends to a rank's own node never meets the network, and is half of all on two nodes.
    let is_scattered = across_nodes && measurements.first()?.id() == ALL_TO_ALL;
    let leaving = |ranks: u32, on_a_node: f64| match is_scattered {
        true => (f64::from(ranks) - on_a_node) / (f64::from(ranks) - 1.0),
        false => 1.0,
    };
    let on_a_node = |group: Params| Some(f64::from(group.processes?) / f64::from(group.nodes.unwrap_or(1)));
    let points = measurements.iter().filter(|one| crosses(one) == across_nodes).filter_map(|one| {
        let group = one.case.collective();
        let (ranks, seconds) = (group.processes?, one.seconds?.0);
        Some(Point { ranks, bytes: one.rate()? * seconds * leaving(ranks, on_a_node(group)?), seconds })
    });
    let points: Vec<Point> = points.collect();
    let is_reduction = measurements.first()?.id() == ALL_REDUCE;
    // With one size of group all fit alike, and the first stands: that of the usual algorithm.
    let shapes = match is_reduction {
        true => [Steps::Logarithmic, Steps::Linear, Steps::Constant],
        false => [Steps::Linear, Steps::Logarithmic, Steps::Constant],
    };
    let fits = shapes.into_iter().filter_map(|steps| Some((steps, least_squares(&points, steps)?)));
    let (steps, terms) =
        fits.reduce(|best, next| if next.1.error < best.1.error - 1e-6 { next } else { best })?;
    let largest = measurements.iter().map(|one| one.case.collective()).max_by_key(|group| group.processes)?;
    let (most_ranks, on_a_node) = (largest.processes?, on_a_node(largest)?);
    let project = |chips: u32| {
        let share = f64::from(chips - 1) / f64::from(chips);
        let bus_bytes = bytes.0 as f64 * share * if is_reduction { 2.0 } else { 1.0 };
        let latency = terms.latency * count(steps, chips);
        let transit = bus_bytes * leaving(chips, on_a_node) * terms.seconds_per_byte;
        let bandwidth = ByteRate(bus_bytes / (latency + transit));
        Projection { chips, bandwidth, latency: Seconds(latency) }
    };
    let mut fit = Fit {
        step_latency: Seconds(terms.latency),
        steps,
        bandwidth: ByteRate(1.0 / terms.seconds_per_byte),
        across_nodes,
        error: (points.len() > 2).then_some(terms.error),
        projections: Vec::new(),
    };
    if !fit.is_poor() {
        fit.projections =
            PROJECTED_CHIPS.into_iter().filter(|chips| *chips > most_ranks).map(project).collect();
    }
    Some(fit)
}

fn count(steps: Steps, ranks: u32) -> f64 {
    match steps {
        Steps::Constant => 1.0,
        Steps::Logarithmic => f64::from(ranks).log2(),
        Steps::Linear => f64::from(ranks) - 1.0,
    }
}

struct Terms {
    latency: f64,
    seconds_per_byte: f64,
    error: f64,
}

/// Of the relative errors, so that microseconds weigh as much as milliseconds. `None` unless the points
/// tell the two terms apart and both are positive.
fn least_squares(points: &[Point], steps: Steps) -> Option<Terms> {
    let rows = || {
        points.iter().map(|point| (count(steps, point.ranks) / point.seconds, point.bytes / point.seconds))
    };
    let sum = |term: fn(f64, f64) -> f64| rows().map(|(steps, bytes)| term(steps, bytes)).sum::<f64>();
    let (xx, xy, yy) = (sum(|x, _| x * x), sum(|x, y| x * y), sum(|_, y| y * y));
    let (x, y, determinant) = (sum(|x, _| x), sum(|_, y| y), xx * yy - xy * xy);
    let (latency, seconds_per_byte) = ((x * yy - y * xy) / determinant, (y * xx - x * xy) / determinant);
    // Over the shorter time, or a group that is a hundred times too slow would count as a miss of 99%.
    let miss = |share: f64| share.max(1.0 / share) - 1.0;
    let squares: f64 =
        rows().map(|(steps, bytes)| miss(latency * steps + seconds_per_byte * bytes).powi(2)).sum();
    let error = (squares / points.len() as f64).sqrt();
    let is_determined = determinant > 0.05 * xx * yy && latency > 0.0 && seconds_per_byte > 0.0;
    is_determined.then_some(Terms { latency, seconds_per_byte, error })
}
