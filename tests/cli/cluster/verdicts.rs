//! Rules that are made for one node, in the record of several.

use crate::support::full_node::case;
use roofmark::analysis::judge;
use roofmark::base::units::{ByteRate, Bytes};
use roofmark::domain::benchmark::Span;
use roofmark::domain::record::{
    Device, DeviceKind, DeviceState, Host, Measurement, MeasurementVerdict, Record, Status, Verdict,
};
use serde_json::json;

/// Two nodes with 100 GB/s of network each.
fn job(model: &str, chips: usize) -> Record {
    let hosts =
        ["a", "b"].map(|name| Host { name: name.into(), network: Some(ByteRate(1e11)), ..Host::default() });
    let device = |rank: usize| Device {
        id: format!("chip:{rank}"),
        host: Some(hosts[rank / chips].name.clone()),
        kind: DeviceKind::Accelerator,
        sheet: roofmark::domain::spec::load(model).ok().map(Into::into),
        ..Device::default()
    };
    Record::new(hosts.to_vec(), (0..2 * chips).map(device).collect())
}

fn result(id: &str, devices: &[Device], rate: f64, span: Option<Span>) -> Measurement {
    let ranks = Some(devices.len() as u32).filter(|ranks| *ranks > 1);
    Measurement {
        case: case(id, json!({"bytes": Bytes::gib(1), "ranks": ranks, "span": span})),
        devices: devices.iter().map(|device| device.id.clone()).collect(),

        status: Status::Ok,
        headline: true,
        value: Some(rate),
        ..Measurement::default()
    }
}

fn has(record: &Record, code: &str) -> bool {
    judge(record.clone()).findings.iter().any(|finding| finding.code == code.into())
}

#[test]
fn a_group_across_nodes_does_not_excuse_a_whole_node() {
    let mut record = job("h100-sxm", 4);
    record.measurements = vec![
        result("collective/all-gather", &record.devices[..4], 4e10, None),
        result("collective/all-gather", &record.devices, 8e10, Some(Span::Nodes)),
    ];
    assert_eq!(judge(record).measurements[0].verdict, Some(MeasurementVerdict::Fail));
}

#[test]
fn nodes_of_one_gpu_have_no_links_to_lose() {
    for (chips, are_down) in [(1, false), (2, true)] {
        let mut record = job("h100-sxm", chips);
        let state = DeviceState { chip_links: Some(Vec::new()), ..DeviceState::default() };
        record.devices.iter_mut().for_each(|device| device.state = Some(state.clone()));
        assert_eq!(has(&record, "links-down"), are_down);
    }
}

#[test]
fn a_node_that_lacks_a_card_does_not_lower_the_spec() {
    let mut record = job("h100-sxm", 4);
    record.hosts[0].network = Some(ByteRate(7.5e10));
    record.measurements = vec![result("collective/all-reduce", &record.devices, 7e10, Some(Span::Nodes))];
    assert_eq!(judge(record).measurements[0].spec, Some(1e11));
}

#[test]
fn a_fall_back_to_tcp_fails_unless_the_message_is_small_for_so_many_ranks() {
    use MeasurementVerdict::{Fail, Warn};
    for (chips, rate, verdict) in [(8, 2e9, Fail), (8, 2e10, Warn), (1024, 2e9, Warn)] {
        let mut record = job("h100-sxm", chips);
        record.measurements = vec![result("collective/all-reduce", &record.devices, rate, Some(Span::Nodes))];
        let record = judge(record);
        assert_eq!(record.measurements[0].verdict, Some(verdict), "{chips} at {rate}");
        assert_eq!(record.verdict == Verdict::Fail, verdict == Fail);
    }
}

#[test]
fn a_fabric_that_is_down_does_not_pass_on_the_network_that_is_left() {
    for (ailing, verdict) in [(2, Verdict::Incomplete), (1, Verdict::Fail)] {
        let mut record = job("h100-sxm", 4);
        for host in &mut record.hosts[..ailing] {
            (host.network, host.uncounted_ports) = (Some(ByteRate(3e9)), vec!["mlx5_0".into(); 8]);
        }
        record.measurements =
            vec![result("collective/all-reduce", &record.devices, 2.5e9, Some(Span::Nodes))];
        assert!(has(&record, "port-down"));
        assert_eq!(judge(record).verdict, verdict);
    }
}

#[test]
fn gpus_on_pcie_are_not_held_to_a_faster_network() {
    use MeasurementVerdict::{Unjudged, Warn};
    for (model, rate, verdict) in [("l40s", 2e10, Unjudged), ("l40s", 5e9, Warn), ("h100-sxm", 4e10, Warn)] {
        let mut record = job(model, 4);
        record.measurements = vec![result("collective/all-reduce", &record.devices, rate, Some(Span::Nodes))];
        assert_eq!(judge(record).measurements[0].verdict, Some(verdict), "{model} at {rate}");
    }
}

#[test]
fn some_of_the_chips_are_held_to_their_share_of_the_network() {
    for (rate, verdict) in [(1e10, MeasurementVerdict::Unjudged), (3e9, MeasurementVerdict::Warn)] {
        let mut record = job("h100-sxm", 8);
        record.measurements =
            vec![result("collective/all-reduce", &record.devices[7..9], rate, Some(Span::Nodes))];
        assert_eq!(judge(record).measurements[0].verdict, Some(verdict));
    }
}

#[test]
fn a_cpu_of_which_the_job_has_fewer_cores_does_not_lag() {
    for (cores, lags) in [(4, false), (8, true)] {
        let mut record = job("no sheet", 1);
        for (device, (cores, rate)) in record.devices.iter_mut().zip([(8, 8e10), (cores, 4e10)]) {
            (device.kind, device.compute_units) = (DeviceKind::Cpu, Some(cores));
            record.measurements.push(result("memory/copy", std::slice::from_ref(device), rate, None));
        }
        assert_eq!(has(&record, "straggler"), lags);
    }
}
