//! What the driver says of a GPU's health, before the work and during it.

use roofmark::domain::record::Status;
use roofmark::domain::record::Verdict::{Fail, Incomplete, Pass, Warn};

use crate::cuda::node::Node;

const BRIEF: &str = "memory/copy --seconds 0.01";

#[test]
fn what_the_driver_holds_against_a_gpu_is_known_before_any_work() {
    for (fault, verdict, code, words) in [
        ("recovery-action=1@1", Fail, "recovery-action", "it needs a reset"),
        ("recovery-action=2@1", Fail, "recovery-action", "a reboot of the node"),
        ("sram-errors@1", Fail, "sram-errors", "than NVIDIA allows"),
        ("fabric-status@1", Fail, "fabric", "could not join"),
        ("fabric-status@1,driver-version=12020", Fail, "fabric", "could not join"),
        ("fabric-health@1", Fail, "fabric", "degraded bandwidth"),
        ("fabric-state@1", Incomplete, "fabric", "not yet joined"),
        ("ecc-off@1", Warn, "ecc-off", "ECC is off"),
    ] {
        let outcome = Node::new("2xh100-sxm").faults(fault).devices("");
        let finding = outcome.finding(code, words);
        assert_eq!((finding.severity.verdict(), &finding.devices[..]), (verdict, &["cuda:1".to_owned()][..]));
    }
}

#[test]
fn a_driver_that_does_not_start_is_asked_why() {
    let outcome = Node::new("2xh100-sxm").faults("init-result=802,fabric-state").run(BRIEF);
    outcome.ends(Incomplete, &["backend-unusable", "fabric"]).finding("fabric", "Fabric Manager");
}

#[test]
fn an_xid_fails_by_the_catalog_or_by_the_drivers_advice_after_it() {
    for (faults, verdict, codes) in [
        ("xid=158:copy", Fail, &["xid"][..]),
        ("xid=69:copy", Warn, &["xid"]),
        ("xid=149:copy", Warn, &["xid"]),
        ("xid=149:copy,recovery-action:after-xid", Fail, &["recovery-action", "xid"]),
        ("recovery-action:after-xid", Pass, &[]),
    ] {
        Node::new("b200").faults(faults).run(BRIEF).ends(verdict, codes);
    }
}

#[test]
fn a_soak_takes_the_drivers_advice_and_counts_the_links() {
    let node = Node::new("2xh100-sxm").faults("xid=149@0:gemm,recovery-action@0:after-xid,nvlinks-down=4");
    let ran = node.command("soak --backend cuda --duration 1s --shape 128 --memory 1MiB --out soak --json");
    let record = ran.exits(1).json();
    for code in ["recovery-action", "links-down"] {
        let mut findings = record["findings"].as_array().unwrap().iter();
        assert!(findings.any(|one| one["code"] == code && one["severity"] == "fail"), "{record:#}");
    }
}

#[test]
fn only_pcie_replays_that_rise_under_load_warn() {
    Node::new("h100-sxm").faults("pcie-replays").run(BRIEF).ends(Warn, &["pcie-replays"]);
}

#[test]
fn memory_that_nobody_holds_excuses_nothing_where_it_is_a_numa_node() {
    Node::new("gb200").faults("leftover-memory").run(BRIEF).passes();
    Node::new("gb200")
        .faults("leftover-memory,slow=0.5")
        .run("gemm/bf16 --seconds 0.02")
        .ends(Fail, &["below-spec"]);
    Node::new("b200").faults("leftover-memory").devices("").finding("device-busy", "holds 32");
}

#[test]
fn nothing_is_sent_between_mig_instances() {
    let outcome = Node::new("2xh100-mig").run("transfer collective --bytes 1MiB --seconds 0.01");
    assert_eq!(outcome.record.devices.len(), 2);
    assert_eq!(outcome.statuses("transfer/p2p"), [Status::Unsupported; 2]);
    assert_eq!(outcome.statuses("collective"), [Status::Unsupported; 4]);
    assert_eq!(outcome.statuses("transfer/h2d"), [Status::Ok; 2]);
}
