//! Nodes that the doubles do not model, made by judging a changed record again.

use roofmark::analysis::judge;
use roofmark::domain::record::{Device, PcieLink, Record, Throttle, Verdict};
use roofmark::report::terminal::closing_sentence;

use crate::cuda::node::Node;

fn judged_again(record: &Record, change: impl FnOnce(&mut Record)) -> Verdict {
    let mut record = Record { findings: Vec::new(), ..record.clone() };
    change(&mut record);
    judge(record).verdict
}

fn slow_down(record: &mut Record, devices: &[&str], share: f64) {
    for measurement in record.measurements.iter_mut().filter(|measurement| measurement.devices == devices) {
        measurement.value = measurement.value.map(|value| value * share);
    }
}

#[test]
fn a_slow_copy_over_a_sound_link_fails_only_from_the_gpus_own_socket() {
    let record = Node::new("2xh100-sxm").run("transfer/h2d --bytes 32MiB --seconds 0.02").passes().record;
    for (is_placed, verdict) in [(false, Verdict::Warn), (true, Verdict::Fail)] {
        let change = |record: &mut Record| {
            slow_down(record, &["cuda:1"], 0.6);
            record.devices[1].details =
                is_placed.then(|| (Device::NUMA_NODE.into(), "1".into())).into_iter().collect();
        };
        assert_eq!(judged_again(&record, change), verdict);
    }
}

#[test]
fn a_link_that_has_trained_far_down_is_not_laid_to_the_way_to_the_cpu() {
    for (gpu, generation, width, share, verdict) in [
        ("h100-sxm", 5, 16, 0.27, Verdict::Warn),
        ("h100-sxm", 5, 16, 0.05, Verdict::Fail),
        ("h100-sxm", 3, 16, 0.25, Verdict::Fail),
        ("h100-pcie", 5, 8, 0.5, Verdict::Warn),
        ("h100-pcie", 5, 4, 0.25, Verdict::Fail),
    ] {
        let record = Node::new(gpu).run("transfer/h2d --bytes 32MiB --seconds 0.02").passes().record;
        let change = |record: &mut Record| {
            slow_down(record, &["cuda:0"], share);
            for telemetry in record.measurements.iter_mut().filter_map(|result| result.telemetry.as_mut()) {
                telemetry.pcie = Some(PcieLink { generation, width });
            }
        };
        assert_eq!(judged_again(&record, change), verdict, "{gpu} Gen{generation} x{width} at {share}");
    }
}

#[test]
fn a_power_cap_does_not_excuse_a_clock_that_has_collapsed() {
    let record = Node::new("t4").run("gemm/fp64 --seconds 0.02").record;
    for (share, fails) in [(0.35, false), (0.1, true)] {
        let capped = |record: &mut Record| {
            slow_down(record, &["cuda:0"], share);
            let telemetry = record.measurements[0].telemetry.as_mut().unwrap();
            (telemetry.throttles, telemetry.readings) = (Some([(Throttle::PowerCap, 1.0)].into()), Some(40));
            telemetry.clock = telemetry.clock.map(|clock| clock * share);
        };
        assert_eq!(judged_again(&record, capped) == Verdict::Fail, fails, "{share}");
    }
}

#[test]
fn a_part_of_the_node_is_held_to_less_than_the_whole() {
    let record = Node::new("3xh100-sxm").run("collective/all-gather --seconds 0.02").passes().record;
    let (pair, all) = (["cuda:0", "cuda:1"], ["cuda:0", "cuda:1", "cuda:2"]);
    assert_eq!(judged_again(&record, |record| slow_down(record, &pair, 0.6)), Verdict::Pass);
    assert_eq!(judged_again(&record, |record| slow_down(record, &all, 0.6)), Verdict::Fail);
}

#[test]
fn a_setting_that_slows_nccl_is_named_and_leaves_the_node_unjudged() {
    let record = Node::new("2xh100-sxm").run("collective/all-reduce --seconds 0.02").passes().record;
    for (value, verdict) in [("1", Verdict::Incomplete), ("0", Verdict::Fail)] {
        let mut record = Record { findings: Vec::new(), ..record.clone() };
        slow_down(&mut record, &["cuda:0", "cuda:1"], 0.1);
        record.hosts[0].environment.insert("NCCL_P2P_DISABLE".into(), value.into());
        let record = judge(record);
        assert_eq!(record.verdict, verdict);
        for text in [&record.findings[0].message, &closing_sentence(&record)] {
            assert_eq!(text.contains("NCCL_P2P_DISABLE=1"), value == "1", "{text}");
        }
    }
}

#[test]
fn heat_only_warns_on_a_desktop_card_that_is_holding_its_target() {
    use Throttle::{HardwareThermal, SoftwareThermal};
    for (gpus, reason, share, verdict) in [
        ("2xrtx-4090", SoftwareThermal, 0.8, Verdict::Warn),
        ("2xrtx-4090", SoftwareThermal, 0.3, Verdict::Fail),
        ("2xrtx-4090", HardwareThermal, 0.8, Verdict::Fail),
        ("2xh100-sxm", SoftwareThermal, 0.8, Verdict::Fail),
    ] {
        let record = Node::new(gpus).run("gemm/bf16 --seconds 0.02").passes().record;
        let heat = |record: &mut Record| {
            slow_down(record, &["cuda:1"], share);
            let telemetry = record.measurements[1].telemetry.as_mut().unwrap();
            (telemetry.throttles, telemetry.readings) = (Some([(reason, 1.0)].into()), Some(40));
            telemetry.clock = telemetry.clock.map(|clock| clock * share);
        };
        assert_eq!(judged_again(&record, heat), verdict, "{gpus} {reason:?} {share}");
    }
}

#[test]
fn a_log_is_not_failed_for_links_that_it_does_not_show() {
    let node = Node::new("");
    let log = "[CUDA Bandwidth Test] - Starting...\n Device 0: NVIDIA H100 80GB HBM3\n\
               Host to Device Bandwidth, 1 Device(s)\n PINNED Memory Transfers\n\
               Transfer Size (Bytes)\tBandwidth(GB/s)\n 268435456\t26.1\nResult = PASS\n";
    for log in [log, &log.replace("268435456", "32000000")] {
        std::fs::write(node.subfolder("").join("log"), log).unwrap();
        let screen = node.command("import log").exits(0).stdout;
        assert!(screen.contains("cuda:0 may be held back by an older or narrower PCIe link"), "{screen}");
    }
}

#[test]
fn a_pair_that_a_mesh_leaves_unconnected_is_not_held_to_nvlink() {
    let record = Node::new("4xh100-sxm").run("transfer/p2p --seconds 0.02").passes().record;
    let into_bridged_pairs = |record: &mut Record| {
        for (gpu, partner) in [(0, 1), (1, 0), (2, 3), (3, 2)] {
            let far_end = record.devices[partner].pci.clone().unwrap();
            record.devices[gpu].state.as_mut().unwrap().chip_links = Some(vec![far_end; 18]);
            for other in (0..4).filter(|other| *other != partner) {
                slow_down(record, &[&format!("cuda:{gpu}"), &format!("cuda:{other}")], 0.05);
            }
        }
    };
    assert_eq!(judged_again(&record, into_bridged_pairs), Verdict::Pass);
}
