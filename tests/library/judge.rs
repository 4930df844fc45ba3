//! Every row of the verdict table, on an invented chip with round figures.

use crate::support::full_node::case;
use roofmark::analysis::judge;
use roofmark::base::units::{ByteRate, Bytes, FlopRate, Hertz};
use roofmark::domain::record::MeasurementVerdict::{Fail, Incomplete, Pass, Unjudged, Warn};
use roofmark::domain::record::{
    Device, DeviceKind, Finding, Measurement, MeasurementVerdict, Method, Record, Severity, Status,
    Telemetry, Verdict,
};
use roofmark::domain::spec::{Band, Spec};
use serde_json::json;

/// Every figure of the sheet.
const SPEC: f64 = 1000.0;
const BANDED: &str = "gemm/bf16";
const UNBANDED: &str = "gemm/fp16";
const ALL_REDUCE: &str = "collective/all-reduce";

fn gpu(number: usize) -> Device {
    let band =
        Band { floor: 0.7, typical: None, ceiling: 0.9, ranks: None, above_spec: None, evidence: None };
    let switched =
        Band { ceiling: 1.1, ranks: Some(8), above_spec: Some("the switch adds".into()), ..band.clone() };
    let sheet = Spec {
        peak: ["bf16", "fp16"].map(|precision| (precision.into(), FlopRate(SPEC))).into(),
        memory_bandwidth: Some(ByteRate(SPEC)),
        chip_link: Some(ByteRate(SPEC)),
        clock: Some(Hertz(2e9)),
        bands: [(BANDED.into(), band), (ALL_REDUCE.into(), switched)].into(),
        ..Spec::default()
    };
    Device {
        id: format!("gpu:{number}"),
        name: "Chip".into(),
        caches: vec![Bytes::mib(50)],
        sheet: Some(sheet.into()),
        ..Device::default()
    }
}

fn cube(id: &str, side: u64) -> roofmark::domain::benchmark::Case {
    case(id, json!({"m": side, "n": side, "k": side}))
}

fn result(id: &str, value: f64) -> Measurement {
    Measurement {
        devices: vec!["gpu:0".into()],
        case: cube(id, 8192),
        status: Status::Ok,
        checked: true,
        headline: true,
        value: Some(value),
        ..Measurement::default()
    }
}

fn sized(id: &str, value: f64, bytes: Bytes, ranks: Option<u32>) -> Measurement {
    Measurement { case: case(id, json!({"bytes": bytes, "ranks": ranks})), ..result(id, value) }
}

fn without_result(status: Status) -> Measurement {
    Measurement { status, value: None, checked: false, reason: Some("why".into()), ..result(UNBANDED, 0.0) }
}

fn observed(value: f64, clock: Option<f64>, contention: Option<f64>) -> Measurement {
    Measurement {
        telemetry: Some(Telemetry { clock: clock.map(Hertz), contention, ..Telemetry::default() }),
        ..result(BANDED, value)
    }
}

fn judged(devices: Vec<Device>, measurements: Vec<Measurement>) -> Record {
    judge(Record { measurements, ..Record::new(Vec::new(), devices) })
}

fn alone(measurement: Measurement) -> Record {
    judged(vec![gpu(0)], vec![measurement])
}

/// Of the first measurement, and of the record.
fn verdicts(record: &Record) -> (MeasurementVerdict, Verdict) {
    (record.measurements[0].verdict.unwrap(), record.verdict)
}

fn codes(record: &Record) -> Vec<&str> {
    record.findings.iter().map(|finding| &*finding.code.to_string().leak()).collect()
}

fn note(measurement: Measurement) -> String {
    alone(measurement).measurements[0].note.clone().unwrap()
}

#[test]
fn a_ratio_is_held_against_the_band_or_else_against_half() {
    let (pass, warn, fail) = ((Pass, Verdict::Pass), (Warn, Verdict::Warn), (Fail, Verdict::Fail));
    for (id, value, expected) in [
        (BANDED, 1051.0, warn),
        (BANDED, 1050.0, pass),
        (BANDED, 700.0, pass),
        (BANDED, 699.0, warn),
        (BANDED, 631.0, warn),
        (BANDED, 629.0, fail),
        (UNBANDED, 1051.0, warn),
        (UNBANDED, 500.0, pass),
        (UNBANDED, 499.0, warn),
        (UNBANDED, 1.0, warn),
    ] {
        let record = alone(result(id, value));
        assert_eq!(verdicts(&record), expected, "{id} at {value}");
        assert_eq!(
            (record.measurements[0].spec, record.measurements[0].ratio),
            (Some(SPEC), Some(value / SPEC))
        );
    }
}

#[test]
fn a_band_says_nothing_of_other_sizes_or_kernels() {
    let portable = Some(Method { portable: true, ..Method::default() });
    for slow in [
        Measurement { case: cube(BANDED, 512), ..result(BANDED, 100.0) },
        Measurement { case: cube(BANDED, 8191), ..result(BANDED, 100.0) },
        Measurement { method: portable, ..result(BANDED, 100.0) },
        sized(ALL_REDUCE, 100.0, Bytes::mib(1), Some(8)),
    ] {
        let record = alone(slow.clone());
        assert_eq!(
            (verdicts(&record), codes(&record)),
            ((Unjudged, Verdict::Warn), vec!["unjudged"]),
            "{slow:?}"
        );
        assert_eq!(judged(vec![gpu(0)], vec![slow, result(UNBANDED, 800.0)]).verdict, Verdict::Pass);
    }
}

#[test]
fn a_collective_on_other_ranks_than_its_bands_has_a_lower_floor() {
    for (ranks, floor) in [(8, 700.0), (4, 600.0), (2, 490.0), (16, 490.0)] {
        let verdict = |value| alone(sized(ALL_REDUCE, value, Bytes::gib(1), Some(ranks))).verdict;
        let verdicts = [floor, floor - 11.0, 0.25 * floor].map(verdict);
        assert_eq!(verdicts, [Verdict::Pass, Verdict::Warn, Verdict::Fail], "{ranks}");
    }
}

#[test]
fn a_ratio_never_reads_the_same_as_the_floor_that_it_is_under() {
    let message = &alone(result(BANDED, 699.9)).findings[0].message;
    assert!(message.contains("0.699 of spec, under the healthy floor of 0.70"), "{message}");
}

#[test]
fn an_unknown_device_gets_no_invented_spec() {
    for (kind, verdict) in [(DeviceKind::Accelerator, Verdict::Warn), (DeviceKind::Cpu, Verdict::Pass)] {
        let record = judged(vec![Device { sheet: None, kind, ..gpu(0) }], vec![result(BANDED, 800.0)]);
        assert_eq!((verdicts(&record), codes(&record)), ((Unjudged, verdict), vec!["no-spec"]));
        assert_eq!((record.measurements[0].spec, record.measurements[0].ratio), (None, None));
        assert!(record.findings[0].message.contains("--spec"));
    }
}

#[test]
fn an_array_under_four_caches_gets_no_ratio() {
    let ratio = |size| alone(sized("memory/copy", 800.0, Bytes::mib(size), None)).measurements[0].ratio;
    assert_eq!((ratio(199), ratio(200)), (None, Some(0.8)));
}

#[test]
fn a_cpu_never_fails_on_speed_and_a_noisy_result_that_would_is_incomplete() {
    let cpu = Device { kind: DeviceKind::Cpu, ..gpu(0) };
    assert_eq!(verdicts(&judged(vec![cpu], vec![result(BANDED, 100.0)])), (Warn, Verdict::Warn));
    for noisy in [Measurement { noise: Some(0.1), ..result(BANDED, 100.0) }, observed(100.0, None, Some(0.1))]
    {
        let record = alone(noisy);
        assert!(roofmark::report::terminal::closing_sentence(&record).ends_with("too noisy to judge."));
        assert_eq!(
            (verdicts(&record), codes(&record)),
            ((Incomplete, Verdict::Incomplete), vec!["below-spec", "noisy"])
        );
    }
    assert_eq!(alone(Measurement { noise: Some(0.09), ..result(BANDED, 100.0) }).verdict, Verdict::Fail);
}

#[test]
fn noise_keeps_even_a_fast_result_from_a_clean_pass() {
    let record = alone(Measurement { noise: Some(0.2), ..result(BANDED, 800.0) });
    assert_eq!((record.verdict, codes(&record)), (Verdict::Warn, vec!["noisy"]));
}

#[test]
fn the_record_takes_the_gravest_of_its_parts() {
    for (status, other, verdict) in [
        (Status::Unsupported, 800.0, Verdict::Pass),
        (Status::Skipped, 800.0, Verdict::Incomplete),
        (Status::Error, 800.0, Verdict::Incomplete),
        (Status::Timeout, 650.0, Verdict::Incomplete),
        (Status::Timeout, 100.0, Verdict::Fail),
        (Status::WrongResult, 800.0, Verdict::Fail),
    ] {
        let record = judged(vec![gpu(0)], vec![without_result(status), result(BANDED, other)]);
        let own = if status == Status::WrongResult { Fail } else { Unjudged };
        assert_eq!(verdicts(&record), (own, verdict), "{status:?} beside {other}");
    }
}

#[test]
fn a_fault_that_the_device_reports_fails_good_results() {
    let findings = vec![Finding::new("xid".into(), Severity::Fail, &["gpu:0".into()], "off the bus")];
    let raw = Record {
        measurements: vec![result(BANDED, 800.0)],
        findings,
        ..Record::new(Vec::new(), vec![gpu(0)])
    };
    assert_eq!(verdicts(&judge(raw)), (Pass, Verdict::Fail));
}

#[test]
fn measuring_nothing_is_no_pass() {
    assert_eq!(judged(Vec::new(), Vec::new()).verdict, Verdict::Incomplete);
    assert_eq!(alone(without_result(Status::Unsupported)).verdict, Verdict::Warn);
    assert_eq!(judged(vec![gpu(0), gpu(1)], vec![result(BANDED, 800.0)]).verdict, Verdict::Warn);
}

#[test]
fn a_device_under_nine_tenths_of_its_siblings_fails_inside_the_band() {
    let among_siblings = |first: Measurement, name: &str| {
        let devices = vec![Device { name: name.into(), ..gpu(0) }, gpu(1), gpu(2), gpu(3)];
        let others = devices[1..].iter().zip([880.0, 900.0, 950.0]);
        let others = others
            .map(|(device, value)| Measurement { devices: vec![device.id.clone()], ..result(BANDED, value) });
        judged(devices.clone(), [first].into_iter().chain(others).collect())
    };
    let record = among_siblings(result(BANDED, 800.0), "Chip");
    assert_eq!((verdicts(&record), codes(&record)), ((Fail, Verdict::Fail), vec!["straggler"]));
    assert_eq!(
        record.findings[0].message,
        "gpu:0 is slower than the other devices of its model. Of their median, it reaches 89% in gemm/bf16."
    );

    assert_eq!(among_siblings(result(BANDED, 811.0), "Chip").verdict, Verdict::Pass);
    assert_eq!(among_siblings(result(BANDED, 800.0), "Another chip").verdict, Verdict::Pass);
    let noisy = Measurement { noise: Some(0.2), ..result(BANDED, 800.0) };
    assert_eq!(verdicts(&among_siblings(noisy, "Chip")), (Incomplete, Verdict::Incomplete));
}

#[test]
fn a_shortfall_is_split_into_causes_that_add_up() {
    assert_eq!(
        note(observed(690.0, Some(1.6e9), Some(0.05))),
        "under the healthy floor of 0.70: clock at 1,600 of 2,000 MHz costs 20% of spec; other work on the CPUs \
         for 5% of the time costs 4% of spec; another 7% has no known cause"
    );
    assert_eq!(note(observed(990.0, Some(1e9), None)), "clock at 1,000 of 2,000 MHz costs 1% of spec");
    assert_eq!(alone(result(BANDED, 850.0)).measurements[0].note, None);
}

#[test]
fn a_ratio_above_one_passes_only_as_far_as_it_is_explained() {
    let boosted = |value| observed(value, Some(2.2e9), None);
    let switched = |value| sized(ALL_REDUCE, value, Bytes::gib(1), Some(8));
    assert_eq!(
        note(boosted(1100.0)),
        "above spec: clock boosted to 2,200 MHz, where the spec assumes 2,000 MHz"
    );
    assert_eq!(note(switched(1100.0)), "above spec: the switch adds");
    for (value, findings) in [(1100.0, vec![]), (1200.0, vec!["above-spec"])] {
        assert_eq!(codes(&alone(boosted(value))), findings);
        assert_eq!(codes(&alone(switched(value))), findings);
    }
}
