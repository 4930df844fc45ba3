//! Records of many hosts that never ran, whose rates scatter as real ones do.

use std::sync::LazyLock;

use roofmark::domain::record::Record;

use super::full_node;

/// Eight sound GPUs with their headline results alone.
pub fn host(name: &str) -> Record {
    static MODEL: LazyLock<Record> = LazyLock::new(|| {
        let mut record = full_node::record("model", |_| {});
        record.measurements.retain(|result| result.headline);
        record
    });
    renamed(&MODEL, name)
}

pub fn renamed(record: &Record, name: &str) -> Record {
    let mut record = record.clone();
    record.hosts[0].name = name.into();
    record.devices.iter_mut().for_each(|device| device.host = Some(name.into()));
    record
}

/// Multiplies the rates of `benchmark` on `device`, and leaves the verdicts as they are.
pub fn slowed(mut record: Record, benchmark: &str, device: &str, share: f64) -> Record {
    for result in record.measurements.iter_mut().filter(|result| result.id() == benchmark.into()) {
        result.value = result.value.map(|rate| if result.devices[0] == device { share * rate } else { rate });
    }
    record
}

/// Gives each rate a normal error with this standard deviation.
pub fn scattered(mut record: Record, deviation: f64, seed: u64) -> Record {
    let mut state = seed.wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let mut uniform = || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        ((state >> 11) as f64 + 0.5) / (1u64 << 53) as f64
    };
    for result in &mut record.measurements {
        let normal = (-2.0 * uniform().ln()).sqrt() * (std::f64::consts::TAU * uniform()).cos();
        result.value = result.value.map(|rate| rate * (1.0 + deviation * normal));
    }
    record
}
