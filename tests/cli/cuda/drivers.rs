//! Old, broken and restricted drivers.

use roofmark::base::units::Seconds;
use roofmark::device::backend::Setup;
use roofmark::domain::record::Severity;
use roofmark::domain::record::Verdict::{Incomplete, Warn};

use crate::cuda::node::Node;
use crate::cuda::outcome::assert_near;

const BRIEF: &str = "gemm/bf16 memory/triad --seconds 0.02";

#[test]
fn driver_525_runs_every_family() {
    let node = Node::new("2xh100-sxm").loading(&["driver-525", "cublas", "nccl"]);
    let outcome = node.run(&format!("transfer collective/all-gather --quick {BRIEF}")).passes();
    assert_eq!(outcome.gpu(0).details["cuda"], "12.0");
    assert_near(outcome.headline("gemm/bf16", &[0]).value, 798e12);
}

#[test]
fn a_driver_that_cannot_start_says_why_and_the_cpu_does_not_stand_in() {
    for (fault, words) in [
        ("driver-version=11040", "the driver is for CUDA 11.4; install driver 525 or later"),
        ("init-result=34", "a toolkit's stub"),
        ("init-result=100", "--gpus all"),
        ("init-result=802", "start nvidia-fabricmanager"),
        ("init-result=803", "differ in version"),
    ] {
        let record = Node::new("h100-sxm").faults(fault).command("run memory/triad --json").exits(3).json();
        assert_eq!(record["devices"], serde_json::json!([]), "{fault}");
        assert_eq!(record["findings"][0]["code"], "backend-unusable");
        assert!(record["findings"][0]["message"].as_str().unwrap().contains(words), "{record}");
    }
}

#[test]
fn a_missing_ptx_compiler_is_named() {
    let outcome = Node::new("h100-sxm").faults("no-ptx-compiler").run(BRIEF).ends(Incomplete, &["error"]);
    outcome.finding("error", "libnvidia-ptxjitcompiler.so.1 is missing");
}

#[test]
fn without_nvml_there_are_rates_and_a_warning() {
    let outcome = Node::new("h100-sxm").faults("nvml-mismatch").run(BRIEF).ends(Warn, &["no-telemetry"]);
    outcome.finding("no-telemetry", "a reboot usually mends that");
    let bf16 = outcome.headline("gemm/bf16", &[0]);
    assert_near(bf16.value, 798e12);
    assert_eq!(bf16.per_watt, None);
}

#[test]
fn what_a_container_refuses_is_unknown_and_no_fault() {
    let outcome = Node::new("h100-sxm").faults("container").run(BRIEF).passes();
    let bf16 = outcome.headline("gemm/bf16", &[0]);
    let telemetry = bf16.telemetry.as_ref().unwrap();
    assert_eq!((&telemetry.xids, telemetry.remapped_rows, telemetry.memory_temperature), (&None, None, None));
    assert_near(bf16.per_watt, 798e12 / 696.5);
    assert_eq!(outcome.finding("no-xids", "cannot be read here").severity, Severity::Info);
    assert_eq!(outcome.finding("not-checked", "needs a reset").severity, Severity::Info);
}

#[test]
fn what_a_geforce_lacks_is_unknown_and_no_fault() {
    let outcome =
        Node::new("2xrtx-4090").run(&format!("transfer/p2p collective/all-reduce {BRIEF}")).passes();
    let telemetry = outcome.headline("gemm/bf16", &[0]).telemetry.as_ref().unwrap();
    assert_eq!(
        (telemetry.corrected_errors, telemetry.energy_method.as_deref()),
        (None, Some("power readings"))
    );
    let copy = outcome.headline("transfer/p2p", &[0, 1]);
    assert_eq!(copy.method.as_ref().unwrap().kernel, "copy engine, through the host");
}

#[test]
fn exclusive_mode_admits_each_worker_in_turn() {
    Node::new("2xh100-sxm").faults("exclusive").run(&format!("transfer/p2p {BRIEF}")).passes();
    let taken = Node::new("h100-sxm").faults("exclusive,other-process").run(BRIEF);
    taken.ends(Incomplete, &["device-busy", "error"]).finding("error", "exclusive mode and in use");
}

#[test]
fn variables_left_over_from_debugging_do_no_harm() {
    let variables =
        [("CUDA_LAUNCH_BLOCKING", "1"), ("CUDA_DISABLE_PTX_JIT", "1"), ("NCCL_COMM_BLOCKING", "0")];
    let node =
        variables.into_iter().fold(Node::new("2xh100-sxm"), |node, (name, value)| node.with(name, value));
    node.run("collective/all-gather --bytes 1GiB --seconds 0.02").passes();
}

#[test]
fn a_chip_on_the_host_s_memory_leaves_the_host_its_share_and_has_no_link_to_fault() {
    let node = Node::new("gb10");
    let setup = Setup {
        backend: "cuda".into(),
        over_network: false,
        devices: Vec::new(),
        libraries: Vec::new(),
        timeout: Seconds(20.0),
    };
    let found = node.discovery(&setup).devices.remove(0);
    let available = roofmark::device::host::usable_memory().min(found.device.memory).unwrap();
    assert!(found.limits.memory_capacity < available / 4 * 3, "{}", found.limits.memory_capacity);
    let outcome = node.run("transfer/h2d --bytes 32MiB --seconds 0.02");
    assert!(outcome.headline("transfer/h2d", &[0]).value.is_some());
    assert!(
        outcome.record.findings.iter().all(|finding| finding.code != "pcie-link".into()),
        "{}",
        outcome.ran.stdout
    );
}
