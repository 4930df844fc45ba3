//! Records with invented, round figures.

use crate::support::full_node::case;
use roofmark::base::units::{Bytes, FlopRate, Flops};
use roofmark::domain::record::{Device, DeviceKind, Measurement, Record, Status, Work};
use roofmark::domain::spec::{self, Basis, Origin, Spec};
use serde_json::json;

fn headline(id: &str, device: &str, value: f64) -> Measurement {
    Measurement {
        case: case(id, json!({})),
        devices: vec![device.into()],
        status: Status::Ok,
        headline: true,
        value: Some(value),
        ..Measurement::default()
    }
}

fn gemm(precision: &str, device: &str, value: f64, intensity: f64) -> Measurement {
    Measurement {
        work: Some(Work { flops: Flops(intensity * 1e6), bytes: Bytes(1_000_000) }),
        spec_key: Some(format!("peak.{precision}")),
        ..headline(&format!("gemm/{precision}"), device, value)
    }
}

pub fn memory(kernel: &str, device: &str, value: f64, bytes: Bytes) -> Measurement {
    Measurement {
        case: case(&format!("memory/{kernel}"), json!({"bytes": bytes})),
        work: Some(Work { flops: Flops(if kernel == "triad" { 2.0 } else { 0.0 }), bytes: Bytes(16) }),
        ..headline(&format!("memory/{kernel}"), device, value)
    }
}

fn sweep(device: &str, bandwidth: f64, peak: f64) -> impl Iterator<Item = Measurement> {
    (-3..=9).map(|power| 2f64.powi(power)).map(move |intensity| Measurement {
        headline: false,
        case: case("intensity/fp32", json!({"intensity": intensity})),
        ..headline(
            "intensity/fp32",
            device,
            ((bandwidth * intensity).powi(-3) + peak.powi(-3)).cbrt().recip(),
        )
    })
}

/// Derived peaks, no spec bandwidth, and measured ridges of 5 (fp64) and 10 (fp32).
pub fn cpu() -> Record {
    let peaks = [("fp64", 110e9), ("fp32", 220e9)];
    let derived = Origin { basis: Basis::Derived, source: None, note: None };
    let sheet = Spec {
        peak: peaks.map(|(precision, rate)| (precision.into(), FlopRate(rate))).into(),
        origins: peaks.map(|(precision, _)| (format!("peak.{precision}"), derived.clone())).into(),
        ..Spec::default()
    };
    let device = Device {
        id: "cpu:0".into(),
        name: "Example(R) CPU 8000 @ 2.70GHz".into(),
        kind: DeviceKind::Cpu,
        caches: vec![Bytes::kib(96), Bytes::mib(32)],
        sheet: Some(sheet.into()),
        ..Device::default()
    };
    let mut record = Record::new(Vec::new(), vec![device]);
    record.measurements = vec![
        gemm("fp64", "cpu:0", 100e9, 170.0),
        gemm("fp32", "cpu:0", 200e9, 340.0),
        memory("read", "cpu:0", 20e9, Bytes::mib(128)),
        memory("triad", "cpu:0", 18e9, Bytes::mib(128)),
        headline("collective/all-reduce", "cpu:0", 5e9),
    ];
    record.measurements.extend(sweep("cpu:0", 19e9, 205e9));
    record
}

/// Three H100s at 0.5, 1 and 1.1 times the same figures, so that the median is not the mean.
pub fn gpu_node() -> Record {
    let mut record = Record::new(Vec::new(), Vec::new());
    for (id, speed) in [("cuda:0", 0.5), ("cuda:1", 1.1), ("cuda:2", 1.0)] {
        record.devices.push(Device {
            id: id.into(),
            name: "NVIDIA H100 80GB HBM3".into(),
            sheet: Some(spec::load("h100-sxm").unwrap().into()),
            ..Device::default()
        });
        record.measurements.extend([
            Measurement {
                spec_key: Some("peak.fp64_tensor".into()),
                ..gemm("fp64", id, 60e12 * speed, 680.0)
            },
            gemm("fp32", id, 51e12 * speed, 1365.0),
            gemm("tf32", id, 360e12 * speed, 1365.0),
            gemm("fp16", id, 720e12 * speed, 2730.0),
            gemm("bf16", id, 750e12 * speed, 2730.0),
            gemm("fp8", id, 1400e12 * speed, 4096.0),
            gemm("int8", id, 1500e12 * speed, 2730.0),
            memory("read", id, 3e12 * speed, Bytes::gib(4)),
            memory("triad", id, 2.9e12 * speed, Bytes::gib(4)),
        ]);
        record.measurements.extend(sweep(id, 2.9e12 * speed, 58e12 * speed));
    }
    let devices = record.devices.iter().map(|device| device.id.clone()).collect();
    record.measurements.push(Measurement { devices, ..headline("collective/all-reduce", "", 375e9) });
    record
}
