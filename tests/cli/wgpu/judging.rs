//! Portable kernels against a real chip's sheet.

use crate::support::full_node::case;
use roofmark::analysis::judge;
use roofmark::domain::record::{Device, ExecutionUnit, Measurement, Method, Record, Status, Verdict};
use roofmark::report::terminal;
use serde_json::json;

fn judged(id: &str, units: ExecutionUnit, value: f64) -> Record {
    let sheet = roofmark::domain::spec::load("h100-sxm").unwrap();
    let device = Device { id: "wgpu:0".into(), sheet: Some(sheet.into()), ..Device::default() };
    let measurement = Measurement {
        case: case(id, json!({"m": 8192, "n": 8192, "k": 8192})),
        devices: vec![device.id.clone()],

        status: Status::Ok,
        headline: true,
        value: Some(value),
        method: Some(Method { units: Some(units), portable: true, ..Method::default() }),
        ..Measurement::default()
    };
    judge(Record { measurements: vec![measurement], ..Record::new(Vec::new(), vec![device]) })
}

#[test]
fn fp16_is_held_against_the_units_that_it_ran_on() {
    let on_vectors = judged("gemm/fp16", ExecutionUnit::Vector, 4e13);
    assert_eq!(on_vectors.measurements[0].spec_key.as_deref(), Some("peak.fp32"));
    assert!(on_vectors.measurements[0].note.as_ref().unwrap().contains("against the vector peak"));
    assert!(terminal::screen(&on_vectors).contains("against the vector peak"));
    assert_eq!(
        judged("gemm/fp16", ExecutionUnit::Matrix, 4e13).measurements[0].spec_key.as_deref(),
        Some("peak.fp16")
    );
}

#[test]
fn a_slow_shader_does_not_fail_the_chip() {
    for (id, units) in [
        ("gemm/fp32", ExecutionUnit::Vector),
        ("gemm/fp16", ExecutionUnit::Vector),
        ("gemm/fp16", ExecutionUnit::Matrix),
    ] {
        assert_eq!(judged(id, units, 1e9).verdict, Verdict::Warn, "{id}");
    }
}
