//! The record of an `energy --power-limits` that never ran.

use super::full_node::case;
use roofmark::base::units::Watts;
use roofmark::domain::record::energy::{Energy, IdlePower, PowerSweep};
use roofmark::domain::record::{Device, DeviceState, Measurement, Record, Status, Telemetry};
use serde_json::json;

/// A made-up chip that draws its whole limit.
pub fn record() -> Record {
    let (id, original) = ("cuda:0".to_owned(), Some(Watts(700.0)));
    let state =
        DeviceState { power_limit: original, default_power_limit: original, ..DeviceState::default() };
    let mut record =
        Record::new(Vec::new(), vec![Device { id: id.clone(), state: Some(state), ..Device::default() }]);
    for (limit, rate) in [(700.0, 100e12), (600.0, 98e12), (500.0, 92e12), (400.0, 80e12)] {
        let limit = Some(Watts(limit));
        record.measurements.push(Measurement {
            case: case("gemm/bf16", json!({"power_limit": limit})),
            devices: vec![id.clone()],

            status: Status::Ok,
            value: Some(rate),
            telemetry: Some(Telemetry { power: limit, power_limit: limit, ..Telemetry::default() }),
            ..Measurement::default()
        });
    }
    let idle = vec![IdlePower { device: id.clone(), power: Watts(70.0), method: None }];
    let sweep = Some(PowerSweep { devices: vec![id], restored: true, ..PowerSweep::default() });
    record.energy = Some(Energy { idle, sweep, costs: Vec::new() });
    roofmark::analysis::energy::judge(record)
}
