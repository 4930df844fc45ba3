//! Recommendations from made-up sweeps.

use crate::support::full_node::case;
use roofmark::analysis::energy::judge;
use roofmark::base::units::Watts;
use roofmark::domain::record::energy::{Energy, IdlePower, PowerSweep};
use roofmark::domain::record::{Device, DeviceState, Measurement, Record, Status, Telemetry, Verdict};
use serde_json::json;

const LIMITS: [f64; 5] = [700.0, 600.0, 500.0, 400.0, 300.0];
const RATES: [f64; 5] = [100.0, 98.0, 92.0, 80.0, 50.0];

/// Devices that draw their whole limit, and reach these rates at each of `LIMITS`.
fn sweep_of(devices: &[[f64; 5]]) -> Record {
    let mut record = Record::new(Vec::new(), Vec::new());
    let (mut idle, mut sweep) = (Vec::new(), PowerSweep::default());
    for (number, rates) in devices.iter().enumerate() {
        let (id, original) = (format!("cuda:{number}"), Some(Watts(700.0)));
        let state =
            DeviceState { power_limit: original, default_power_limit: original, ..DeviceState::default() };
        record.devices.push(Device { id: id.clone(), state: Some(state), ..Device::default() });
        record.measurements.extend(LIMITS.map(|limit| Some(Watts(limit))).into_iter().zip(rates).map(
            |(limit, rate)| Measurement {
                case: case("gemm/bf16", json!({"power_limit": limit})),
                devices: vec![id.clone()],

                status: Status::Ok,
                value: Some(*rate),
                telemetry: Some(Telemetry { power: limit, power_limit: limit, ..Telemetry::default() }),
                ..Measurement::default()
            },
        ));
        idle.push(IdlePower { device: id.clone(), power: Watts(70.0), method: None });
        sweep.devices.push(id);
    }
    let sweep = Some(PowerSweep { limits: LIMITS.map(Watts).into(), restored: true, ..sweep });
    Record { energy: Some(Energy { idle, sweep, costs: Vec::new() }), ..record }
}

fn judged(record: Record) -> PowerSweep {
    judge(record).energy.unwrap().sweep.unwrap()
}

/// The most efficient limit, the lowest that keeps the speed, and the best for a site.
fn limits(record: Record) -> [f64; 3] {
    let advice = &judged(record).recommendations[0];
    [advice.most_efficient, advice.keeps_speed, advice.fixed_site_power].map(|point| point.limit.0)
}

#[test]
fn each_aim_has_its_own_limit_and_overhead_raises_the_sites() {
    assert_eq!(limits(sweep_of(&[RATES])), [400.0, 600.0, 500.0]);
    for (overhead, best) in [(0.0, 400.0), (2000.0, 600.0)] {
        let mut record = sweep_of(&[RATES]);
        record.energy.as_mut().unwrap().sweep.as_mut().unwrap().overhead = Some(Watts(overhead));
        assert_eq!(limits(record)[2], best);
    }
}

#[test]
fn a_fast_point_beyond_a_slow_one_does_not_count_as_keeping_the_speed() {
    assert_eq!(limits(sweep_of(&[[100.0, 96.0, 98.0, 80.0, 50.0]]))[1], 700.0);
}

#[test]
fn faster_devices_are_capped_to_the_pace_of_the_slowest() {
    let scaled = |factor: f64| RATES.map(|rate| rate * factor);
    let pacing = judged(sweep_of(&[RATES, scaled(0.95), scaled(0.955), scaled(2.0)])).pacing.unwrap();
    let caps = pacing.caps.iter().map(|cap| (cap.device.as_str(), cap.measured.limit.0, cap.interpolated));
    assert_eq!(pacing.slowest, "cuda:1");
    assert_eq!(Vec::from_iter(caps), [("cuda:0", 600.0, Some(Watts(550.0))), ("cuda:3", 300.0, None)]);
    assert_eq!(judged(sweep_of(&[RATES])).pacing, None);
}

#[test]
fn a_device_of_unknown_speed_leaves_the_mean_and_withholds_the_pacing() {
    let mut record = sweep_of(&[[1.0; 5], RATES, RATES]);
    record.measurements[0].status = Status::Timeout;
    let sweep = judged(record);
    assert_eq!(sweep.recommendations[0].devices, ["cuda:1", "cuda:2"]);
    assert_eq!((sweep.recommendations[0].original.rate.0, sweep.pacing), (100.0, None));
}

#[test]
fn a_point_without_its_limit_or_its_power_is_left_out_and_the_record_incomplete() {
    let spoilers: [(fn(&mut Telemetry), _); 2] = [
        (|telemetry| telemetry.power_limit = Some(Watts(700.0)), "limit-not-held"),
        (|telemetry| telemetry.power = None, "no-power-sensor"),
    ];
    for (spoil, code) in spoilers {
        let mut record = sweep_of(&[RATES]);
        spoil(record.measurements[3].telemetry.as_mut().unwrap());
        assert_eq!(limits(record.clone())[0], 500.0);
        let record = judge(record);
        assert_eq!((record.verdict, &record.findings[0].code), (Verdict::Incomplete, &code.into()));
    }
}
