//! The record of a `run --full` that never ran: eight GPUs, with every sweep and every pair.

use roofmark::analysis;
use roofmark::base::units::{Bytes, Flops, Precision, Seconds};
use roofmark::domain::benchmark::{BenchmarkId, Case, Family, transfer};
use roofmark::domain::record::{Device, Host, Measurement, Method, Record, Statistic, Status, Work};
use roofmark::domain::spec;
use roofmark::measure::bench;
use serde_json::{Value, json};

pub const GPUS: usize = 8;

/// Sound H100s on `host`, judged after `change` has had each measurement.
pub fn record(host: &str, change: impl Fn(&mut Measurement)) -> Record {
    let sheet = spec::load("h100-sxm").unwrap();
    let serial = host.bytes().fold(0u32, |sum, byte| sum.wrapping_mul(31).wrapping_add(byte.into()));
    let device = |index| Device {
        id: format!("cuda:{index}"),
        host: Some(host.into()),
        backend: Some("cuda".into()),
        name: "NVIDIA H100 80GB HBM3".into(),
        uuid: Some(format!("GPU-0000000{index}-aaaa-bbbb-cccc-{serial:012x}")),
        spec: sheet.id.clone(),
        sheet: Some(sheet.clone().into()),
        ..Device::default()
    };
    let mut record =
        Record::new(vec![Host { name: host.into(), ..Host::default() }], (0..GPUS).map(device).collect());
    for benchmark in &Vec::from_iter(bench::measured().filter(|id| id.spec_key().is_some())) {
        let peak = |precision: Precision| sheet.per_device(&format!("peak.{}", precision.name()));
        let each =
            |points: &dyn Fn(usize) -> Vec<Measurement>| (0..GPUS).flat_map(points).collect::<Vec<_>>();
        record.measurements.extend(match *benchmark {
            BenchmarkId::Gemm(precision) => peak(precision)
                .map(|peak| each(&|gpu| gemms(benchmark, gpu, 0.75 * peak)))
                .unwrap_or_default(),
            BenchmarkId::Memory(_) => {
                each(&|gpu| sweep(benchmark, &[gpu], (13..=30).collect(), 3.05e12, 3e-6))
            }
            BenchmarkId::Intensity(_) => each(&|gpu| intensities(benchmark, gpu)),
            BenchmarkId::Transfer(transfer::Kind::P2p) => each(&|from| {
                let others = (0..GPUS).filter(|to| *to != from);
                others.flat_map(|to| sweep(benchmark, &[from, to], vec![30], 390e9, 5e-6)).collect()
            }),
            BenchmarkId::Transfer(_) => {
                each(&|gpu| sweep(benchmark, &[gpu], (6..=30).step_by(2).collect(), 55e9, 4e-6))
            }
            _ => [2, 4, GPUS]
                .into_iter()
                .flat_map(|ranks| {
                    let rate = if benchmark.variant() == "all-reduce" { 470e9 } else { 350e9 };
                    sweep(benchmark, &Vec::from_iter(0..ranks), (10..=32).step_by(2).collect(), rate, 2e-5)
                })
                .collect(),
        });
    }
    record.measurements.iter_mut().for_each(change);
    analysis::judge(record)
}

/// From its saved form, without the keys that are `null`.
pub fn case(id: &str, mut params: Value) -> Case {
    params.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    serde_json::from_value(json!({"id": id, "params": params})).unwrap()
}

fn result(benchmark: &BenchmarkId, gpus: &[usize], params: Value, rate: f64, headline: bool) -> Measurement {
    Measurement {
        case: case(&benchmark.to_string(), params),
        devices: gpus.iter().map(|gpu| format!("cuda:{gpu}")).collect(),
        tool: Some("roofmark".into()),
        status: Status::Ok,
        checked: true,
        headline,
        metric: benchmark.metric(),
        value: Some(rate),
        statistic: Some(Statistic::Median),
        samples: vec![rate; 40],
        noise: Some(0.002),
        method: Some(Method {
            kernel: "made-up kernel".into(),
            check: "every word".into(),
            ..Method::default()
        }),
        ..Measurement::default()
    }
}

fn gemms(benchmark: &BenchmarkId, gpu: usize, rate: f64) -> Vec<Measurement> {
    let gemm = |side: u64| {
        let params = json!({"m": side, "n": side, "k": side});
        let work = Work { flops: Flops(2.0 * (side as f64).powi(3)), bytes: Bytes(6 * side * side) };
        let rate = rate * (side as f64 / 4096.0).min(1.0);
        Measurement { work: Some(work), ..result(benchmark, &[gpu], params, rate, side == 8192) }
    };
    (1..=32).map(|step| gemm(256 * step)).collect()
}

fn intensities(benchmark: &BenchmarkId, gpu: usize) -> Vec<Measurement> {
    let point = |power| {
        let intensity = 2f64.powi(power) / 8.0;
        let params = json!({"intensity": intensity, "bytes": Bytes::gib(1)});
        result(benchmark, &[gpu], params, (3e12 * intensity).min(60e12), power == 12)
    };
    (0..=12).map(point).collect()
}

/// Sizes are two to these `powers`. Each takes `latency`, and then goes at `bandwidth`.
fn sweep(
    benchmark: &BenchmarkId,
    gpus: &[usize],
    powers: Vec<u32>,
    bandwidth: f64,
    latency: f64,
) -> Vec<Measurement> {
    let point = |power: &u32| {
        let bytes = Bytes(1 << power);
        let seconds = Seconds(latency + bytes.0 as f64 / bandwidth);
        let ranks = (benchmark.family() == Family::Collective).then_some(gpus.len());
        let direction = (*benchmark == BenchmarkId::Transfer(transfer::Kind::Bidirectional)).then_some("h2d");
        let params = json!({"bytes": bytes, "ranks": ranks, "direction": direction});
        let point = result(benchmark, gpus, params, (bytes / seconds).0, Some(power) == powers.last());
        Measurement { seconds: Some(seconds), ..point }
    };
    powers.iter().map(point).collect()
}
