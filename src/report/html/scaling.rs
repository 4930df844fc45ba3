//! What a job across ranks loses as it grows, and who is to blame.

use super::blocks::{self, Block, Paper, Tile};
use crate::base::units::{Seconds, counted, percent, whole_percent};
use crate::domain::record::Record;
use crate::domain::record::cluster::{
    Bisection, Cluster, Culprit, CulpritKind, Curve, CurvePoint, Fit, Projection, Search,
};
use crate::report::fleet::some_of;
use crate::report::job::{POOR_FIT, SINGLE_PAIR, TWO_NODES};
use crate::report::svg::{Horizontal, Series, Sweep, Vertical};

const MOST_CULPRITS: usize = 32;

pub fn blocks(record: &Record) -> Vec<Block> {
    let Some(cluster) = &record.cluster else { return Vec::new() };
    let searched = cluster.search.iter().map(|own| search(own, cluster));
    let tiles: Vec<Tile> = cluster.bisection.iter().flat_map(bisection).chain(searched).collect();
    let mut blocks = Vec::from_iter((!tiles.is_empty()).then(|| blocks::tiles(&tiles)));
    blocks.extend(cluster.search.iter().flat_map(culprits));
    let is_of_two_nodes = cluster.search.is_some() && matches!(cluster.players(), (3.., 2));
    blocks.extend(is_of_two_nodes.then(|| blocks::note(TWO_NODES.trim())));
    for curve in cluster.curves.iter().filter(|curve| !curve.points.is_empty()) {
        blocks.extend([blocks::subheading(&curve.benchmark.to_string()), blocks::plots(&plots(curve))]);
        blocks.extend(curve.fit.as_ref().map(|fit| blocks::note(&fit_note(fit))));
        blocks.push(blocks::folded("The points as a table", Paper::Printed, &[table(curve)]));
    }
    blocks
}

fn bisection(bisection: &Bisection) -> [Tile; 2] {
    let place = if bisection.across_nodes { "across nodes" } else { "inside one node" };
    let of_spec = bisection
        .spec
        .filter(|spec| spec.0 > 0.0)
        .map(|spec| format!(", {} of {spec}", whole_percent(bisection.bandwidth / spec)));
    let pairs = counted(bisection.pairs as usize, "pair");
    [
        Tile::new(
            "Bisection",
            bisection.bandwidth,
            format!("one way, {place}{}", of_spec.unwrap_or_default()),
        ),
        Tile::new("Slowest pair", bisection.slowest_pair, format!("of {pairs} at once")),
    ]
}

fn search(search: &Search, cluster: &Cluster) -> Tile {
    const NAME: &str = "Slow ranks and links";
    if cluster.players().0 == 2 {
        return Tile::new(NAME, "not known", SINGLE_PAIR.into());
    }
    let (threshold, rounds) = (whole_percent(search.threshold), counted(search.rounds as usize, "round"));
    Tile::new(NAME, search.culprits.len(), format!("under {threshold} of {}, in {rounds}", search.typical))
}

fn culprits(search: &Search) -> Vec<Block> {
    let row = |culprit: &Culprit| {
        let kind = match culprit.kind {
            CulpritKind::Node => "A node, with every partner",
            CulpritKind::Rank => "A rank, unlike the rest of its node",
            CulpritKind::Link => "A link between two healthy ranks",
            CulpritKind::Unresolved => "A suspect, without proof",
        };
        let ranks: Vec<String> = culprit.ranks.iter().map(u32::to_string).collect();
        vec![some_of(&culprit.hosts), kind.into(), some_of(&ranks), whole_percent(culprit.relative)]
    };
    let rows = search.culprits.iter().take(MOST_CULPRITS).map(row);
    let hidden = search.culprits.len().saturating_sub(MOST_CULPRITS);
    let blocks = [
        (!search.culprits.is_empty())
            .then(|| blocks::table(&["Host", "What is slow", "Ranks", "Of typical"], rows)),
        (hidden > 0).then(|| blocks::note(&format!("The record lists {hidden} more."))),
        search.disturbed.then(|| {
            blocks::note("Ranks had to wait for a CPU, so a slow one may be the work of other processes.")
        }),
    ];
    blocks.into_iter().flatten().collect()
}

fn plots(curve: &Curve) -> Vec<String> {
    let measured = |figure: fn(&CurvePoint) -> Option<f64>| {
        drawable(curve.points.iter().filter_map(|point| Some((point.ranks, figure(point)?))))
    };
    let projected = |figure: fn(&Projection) -> f64| {
        let projections = curve.fit.iter().flat_map(|fit| &fit.projections);
        let error = curve.fit.as_ref().and_then(|fit| fit.error);
        let error = error.map_or("error unknown".into(), |error| format!("{} error", whole_percent(error)));
        Series::unmeasured(
            format!("projection ({error})"),
            drawable(projections.map(|at| (at.chips, figure(at)))),
        )
    };
    let bandwidth = vec![
        Series::measured("measured", measured(|point| Some(point.bandwidth?.0))),
        projected(|at| at.bandwidth.0),
        Series::unmeasured("spec", measured(|point| Some(point.spec?.0))),
    ];
    let latency = vec![
        Series::measured("measured", measured(|point| Some(point.latency?.0))),
        projected(|at| at.latency.0),
        Series::measured("99th percentile", measured(|point| Some(point.tail?.p99.0))),
        Series::measured("worst", measured(|point| Some(point.tail?.worst.0))),
    ];
    let plot = |title, vertical, mut series: Vec<Series>| {
        series.retain(|series| !series.points.is_empty());
        Sweep { title, horizontal: Horizontal::Ranks, vertical, series }.draw()
    };
    let bandwidth = plot(format!("Bus bandwidth at {}", curve.bytes), Vertical::Bandwidth, bandwidth);
    bandwidth
        .into_iter()
        .chain(plot("Latency of the smallest message".into(), Vertical::Time, latency))
        .collect()
}

fn drawable(points: impl Iterator<Item = (u32, f64)>) -> Vec<(u64, f64)> {
    points
        .filter(|(ranks, value)| *ranks > 0 && Series::PLAUSIBLE.contains(value))
        .map(|(ranks, value)| (ranks.into(), value))
        .collect()
}

fn fit_note(fit: &Fit) -> String {
    let error = match fit.error {
        Some(error) => format!("It misses the measured times by {} (root mean square).", percent(error)),
        None => "It has too few points, so its error is unknown.".into(),
    };
    let reach = if fit.across_nodes {
        ""
    } else {
        " No group crossed a network, so the projection leaves the network out."
    };
    let poor = if fit.is_poor() { POOR_FIT } else { "" };
    format!("The fit is {} a step and {}. {error}{poor}{reach}", fit.step_latency, fit.bandwidth)
}

fn table(curve: &Curve) -> Block {
    let time = |time: Option<Seconds>| time.map(|time| time.to_string());
    let measured = curve.points.iter().map(|point| {
        [
            Some(format!("{} on {}", point.ranks, counted(point.nodes as usize, "node"))),
            point.bandwidth.map(|rate| rate.to_string()),
            time(point.latency),
            time(point.tail.map(|tail| tail.p99)),
            time(point.tail.map(|tail| tail.worst)),
            point.spec.map(|rate| rate.to_string()),
            point.ratio.map(whole_percent),
            point.loss.map(whole_percent),
        ]
    });
    let projected = curve.fit.iter().flat_map(|fit| &fit.projections).map(|at| {
        let (ranks, bandwidth) = (format!("{}, projected", at.chips), at.bandwidth.to_string());
        [Some(ranks), Some(bandwidth), time(Some(at.latency)), None, None, None, None, None]
    });
    blocks::table(
        &["Ranks", ">Bandwidth", ">Latency", ">99th percentile", ">Worst", ">Spec", ">Of spec", ">Loss"],
        measured.chain(projected).map(|row| row.map(Option::unwrap_or_default).to_vec()),
    )
}
