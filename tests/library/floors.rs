//! The catalog's floors: none is missing, and sound chips clear them.

use crate::support::full_node::case;
use roofmark::analysis::judge;
use roofmark::domain::record::MeasurementVerdict::{Fail, Pass, Warn};
use roofmark::domain::record::{
    Device, DeviceState, ExecutionUnit, Measurement, Method, PcieLink, Record, Status, Verdict,
};
use roofmark::domain::spec::{self, FloorBasis, Spec};
use roofmark::measure::bench;
use serde_json::json;

/// A result at full size, in a machine whose links are all as the sheet has them.
fn judged(sheet: &Spec, id: &str, count: usize, rate: f64) -> Record {
    let address = |number| format!("0000:{number:02x}:00.0");
    let device = |number| {
        let far_end = if sheet.chip_link_needs_bridge { address(number ^ 1) } else { "switch".into() };
        let chip_links = Some(vec![far_end; sheet.chip_link_count.unwrap_or(12) as usize]);
        let uplink = sheet.host_link_kind.as_deref().and_then(PcieLink::from_kind);
        let mut device = Device {
            id: format!("gpu:{number}"),
            pci: Some(address(number)),
            details: [(Device::NUMA_NODE.into(), "0".into())].into(),
            state: Some(DeviceState { chip_links, uplink, ..DeviceState::default() }),
            ..Device::default()
        };
        device.attach_sheet(Some(sheet));
        device
    };
    let devices: Vec<Device> = (0..count).map(device).collect();
    let (side, ranks) =
        (id.starts_with("gemm").then_some(8192), id.starts_with("coll").then_some(count as u32));
    let result = Measurement {
        case: case(id, json!({"m": side, "n": side, "k": side, "ranks": ranks, "intensity": 512.0})),
        devices: devices.iter().map(|device| device.id.clone()).collect(),

        status: Status::Ok,
        headline: true,
        value: Some(rate),
        method: Some(Method { units: Some(ExecutionUnit::Matrix), ..Method::default() }),
        ..Measurement::default()
    };
    judge(Record { measurements: vec![result], ..Record::new(Vec::new(), devices) })
}

#[test]
fn no_published_result_of_a_sound_chip_fails_and_few_warn() {
    let sources = include_str!("../../src/domain/spec/catalog/sources.toml");
    let (mut results, mut warnings) = (0, Vec::new());
    for line in include_str!("../fixtures/sound-chips.txt").lines().filter(|line| !line.starts_with('#')) {
        let [chip, id, count, source, ref rates @ ..] = line.split(' ').collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        assert!(sources.contains(&format!("\n{source} = ")), "{line}");
        let unit = if id.starts_with("gemm") || id.starts_with("intensity") { 1e12 } else { 1e9 };
        for rate in rates {
            let record = judged(
                &spec::load(chip).unwrap(),
                id,
                count.parse().unwrap(),
                rate.parse::<f64>().unwrap() * unit,
            );
            let verdict = record.measurements[0].verdict.unwrap();
            assert!(matches!(verdict, Pass | Warn), "{line}: {:?}", record.measurements[0]);
            results += 1;
            warnings.extend((verdict == Warn).then_some(line));
        }
    }
    assert!(results > 150 && warnings.len() * 10 <= results, "{warnings:#?} of {results}");
}

#[test]
fn every_chip_has_a_floor_for_every_benchmark_that_its_sheet_has_a_figure_for() {
    let mut held = 0;
    for sheet in spec::catalog() {
        // Two-way traffic is shown, and held to nothing.
        for id in bench::measured()
            .filter(|id| id.spec_key().is_some())
            .map(String::from)
            .filter(|id| id != "transfer/bidirectional")
        {
            let counts: &[usize] = match id.as_str() {
                "transfer/p2p" => &[2],
                _ if id.starts_with("collective") => &[2, 3, 4, 8],
                _ => &[1],
            };
            for count in counts {
                let place = format!("{} {id} on {count}", sheet.name);
                assert!(sheet.floor(&id.as_str().into(), Some(*count as u32)).is_some(), "{place}");
                let record = judged(sheet, &id, *count, 1e6);
                let result = &record.measurements[0];
                let is_over_pcie = *count > 1 && result.spec_key.as_deref() == Some("host_link");
                if result.spec.is_some() && !is_over_pcie {
                    assert!(
                        result.floor.is_some_and(|floor| floor.ratio >= 0.15),
                        "{place}: {:?}",
                        result.floor
                    );
                    assert_eq!((result.verdict, record.verdict), (Some(Fail), Verdict::Fail), "{place}");
                    held += 1;
                }
            }
        }
    }
    assert!(held > 800, "{held}");
}

#[test]
fn a_floor_is_the_chips_own_or_its_architectures_or_the_lowest_and_the_record_says_which() {
    for (chip, id, count, ratio, basis, words) in [
        ("h100-sxm", "gemm/bf16", 1, 0.58, FloorBasis::Own, "floor of 0.58:"),
        ("h100-sxm", "collective/all-reduce", 4, 0.61, FloorBasis::Own, "floor of 0.61:"),
        ("h100-pcie", "gemm/fp8", 1, 0.40, FloorBasis::Architecture, "0.40 (the lowest of its architecture)"),
        ("tpu-v5p", "gemm/bf16", 1, 0.30, FloorBasis::Catalog, "0.30 (the lowest of any chip)"),
    ] {
        let record = judged(&spec::load(chip).unwrap(), id, count, 1e6);
        let floor = record.measurements[0].floor.unwrap();
        assert_eq!((floor.ratio, floor.basis), (ratio, basis), "{chip} {id}");
        assert!(record.findings[0].message.contains(words), "{}", record.findings[0].message);
    }
}

#[test]
fn half_the_speed_fails_where_it_was_once_called_healthy() {
    for (chip, id, count, rate) in
        [("h100-sxm", "transfer/p2p", 2, 228e9), ("b200", "memory/triad", 1, 4.1e12)]
    {
        assert_eq!(judged(&spec::load(chip).unwrap(), id, count, rate).verdict, Verdict::Fail, "{chip} {id}");
    }
}
