//! Ratios to the network, and the fit, on made-up measurements whose answer is known.

use crate::support::full_node::case;
use roofmark::analysis::judge;
use roofmark::base::units::{ByteRate, Bytes, Seconds};
use roofmark::domain::benchmark::Span;
use roofmark::domain::record::cluster::{Cluster, Steps};
use roofmark::domain::record::{Device, Host, Measurement, MeasurementVerdict, Record, Status};
use serde_json::json;

use crate::support::{Folder, assert_close, items};

const LARGE: u64 = 1 << 30;

/// Sixteen nodes of eight chips, with 400 GB/s each. `time` gets the ranks and the bytes on the bus.
fn job(id: &str, time: impl Fn(f64, f64) -> f64) -> Record {
    let host = |node| Host { name: format!("n{node}"), network: Some(ByteRate(4e11)), ..Host::default() };
    let device = |rank: u32| Device {
        id: format!("chip:{rank}"),
        host: Some(host(rank / 8).name),
        ..Device::default()
    };
    let mut record = Record::new((0..16).map(host).collect(), (0..128).map(device).collect());
    for (nodes, bytes) in
        [1, 2, 4, 8, 16].into_iter().flat_map(|nodes| [8, 1 << 20, LARGE].map(|bytes| (nodes, bytes)))
    {
        let ranks = 8 * nodes;
        let passes = if id.ends_with("all-reduce") { 2.0 } else { 1.0 };
        let on_bus = bytes as f64 * passes * f64::from(ranks - 1) / f64::from(ranks);
        // A node's own links must not bend the fit.
        let seconds = time(ranks.into(), on_bus) / if nodes == 1 { 10.0 } else { 1.0 };
        let (bytes, span) = (Some(Bytes(bytes)), (nodes > 1).then_some(Span::Nodes));
        record.measurements.push(Measurement {
            case: case(
                id,
                json!({"bytes": bytes, "ranks": ranks, "processes": ranks, "nodes": nodes, "span": span}),
            ),
            devices: (0..ranks).map(|rank| device(rank).id).collect(),

            status: Status::Ok,
            headline: nodes == 16 && bytes == Some(Bytes(LARGE)),
            value: Some(on_bus / seconds),
            seconds: Some(Seconds(seconds)),
            ..Measurement::default()
        });
    }
    judge(Record { cluster: Some(Cluster::default()), ..record })
}

#[test]
fn the_fit_recovers_its_terms_and_projects_them() {
    let record = job("collective/all-reduce", |ranks, bytes| 2e-6 * (ranks - 1.0) + bytes / 3.6e11);
    let fit = record.cluster.unwrap().curves[0].fit.clone().unwrap();
    assert_eq!((fit.steps, fit.across_nodes), (Steps::Linear, true));
    assert_close(fit.step_latency.0, 2e-6);
    assert_close(fit.bandwidth.0, 3.6e11);
    assert!(fit.error.unwrap() < 1e-9);
    assert_eq!(
        fit.projections.iter().map(|projection| projection.chips).collect::<Vec<_>>(),
        [256, 1024, 4096]
    );
    let on_bus = 2.0 * LARGE as f64 * 4095.0 / 4096.0;
    assert_close(fit.projections[2].bandwidth.0, on_bus / (2e-6 * 4095.0 + on_bus / 3.6e11));
}

#[test]
fn all_to_all_is_projected_from_the_bytes_that_leave_a_node() {
    let record = job("collective/all-to-all", |ranks, bytes| {
        2e-5 + bytes * (ranks - 8.0).max(1.0) / (ranks - 1.0) / 5e10
    });
    let fit = record.cluster.unwrap().curves[0].fit.clone().unwrap();
    assert_close(fit.bandwidth.0, 5e10);
    let (on_bus, leaving) = (LARGE as f64 * 4095.0 / 4096.0, LARGE as f64 * 4088.0 / 4096.0);
    assert_close(fit.projections[2].bandwidth.0, on_bus / (2e-5 + leaving / 5e10));
}

#[test]
fn a_network_that_chokes_with_size_shows_in_the_fit_s_error() {
    let record = job("collective/all-gather", |ranks, bytes| 5e-6 * ranks.log2() + bytes * ranks / 6e12);
    assert!(record.cluster.unwrap().curves[0].fit.as_ref().unwrap().error.unwrap() > 0.2);
}

#[test]
fn a_curve_that_collapses_is_not_projected_from_its_sound_part() {
    let record =
        job("collective/all-reduce", |ranks, bytes| 2e-5 + bytes / if ranks > 64.0 { 4e9 } else { 3.6e11 });
    let fit = record.cluster.unwrap().curves[0].fit.clone().unwrap();
    assert!(fit.error.unwrap() > 10.0 && fit.projections.is_empty(), "{fit:?}");
}

#[test]
fn a_ring_is_held_to_the_node_s_network_and_all_to_all_to_one_chip_s_share() {
    let headline = |id, rate: f64| {
        let last = job(id, |_, bytes| bytes / rate).measurements.pop().unwrap();
        (last.spec.unwrap(), last.verdict.unwrap())
    };
    assert_eq!(headline("collective/all-reduce", 3.6e11), (4e11, MeasurementVerdict::Pass));
    assert_eq!(headline("collective/all-reduce", 1e11), (4e11, MeasurementVerdict::Warn));
    assert_eq!(headline("collective/all-to-all", 4.5e10), (5e10, MeasurementVerdict::Pass));
    assert_eq!(headline("collective/all-to-all", 9e10), (5e10, MeasurementVerdict::Warn));
}

#[test]
fn an_imported_collective_across_nodes_gets_a_ratio_once_the_rate_is_given() {
    let folder = Folder::new();
    let rank = |rank| {
        format!("#  Rank  {rank} Group  0 Pid  10{rank} on  n{rank} device  0 [0x18] NVIDIA H100 80GB HBM3\n")
    };
    let table = "#       size         count      type   redop    root     time   algbw   busbw #wrong     time   algbw   busbw #wrong
#        (B)    (elements)                               (us)  (GB/s)  (GB/s)            (us)  (GB/s)  (GB/s)
  1000000000     250000000     float     sum      -1    25000   40.00   40.00      0    25000   40.00   40.00      0
# Out of bounds values : 0 OK
# Avg bus bandwidth    : 40
";
    let head = "# nThread 1 nGpus 1 minBytes 1000000000 maxBytes 1000000000 step: 2(factor) warmup iters: 5 iters: 20\n# Using devices\n";
    folder.write("all_reduce.log", [head, &rank(0), &rank(1), table].concat());
    let ratio = |flags: &str| {
        let record =
            folder.run(&format!("import all_reduce.log --json --out /dev/null {flags}")).exits(0).json();
        items(&record["measurements"])[0]["ratio"].as_f64()
    };
    assert_eq!(ratio(""), None);
    assert_close(ratio("--network-rate 400Gb/s").unwrap(), 0.8);
}
