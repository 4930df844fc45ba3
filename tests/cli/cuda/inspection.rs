//! The inspection of a live node: alone, and as part of a run and a soak.

use std::time::Duration;

use roofmark::domain::record::{CheckName, CheckStatus, Verdict};

use crate::cuda::node::Node;
use crate::cuda::outcome::Outcome;

const BOOT: &str = "5,0,0,-;Linux version 6.8.0\n";

fn inspect(node: &Node, arguments: &str) -> Outcome {
    let ran = node.command(&format!("inspect --json {arguments}"));
    let record = ran.stdout.clone();
    Outcome::new(ran, &record)
}

fn status(outcome: &Outcome, name: CheckName) -> CheckStatus {
    outcome.record.checks.iter().find(|check| check.name == name).unwrap().status
}

/// Of the first GPU.
fn log_xid(node: &Node, xid: u32) {
    let address = node.devices("").gpu(0).pci.clone().unwrap().replace(".0", "");
    node.files().write(
        "dev/kmsg",
        format!("{BOOT}4,1,9000000,-;NVRM: Xid (PCI:{address}): {xid}, pid=7, name=x, words\n"),
    );
}

#[test]
fn a_sound_node_passes_even_beside_a_job() {
    let node = Node::new("8xh100-sxm").faults("other-process");
    node.files().cards(8).write("dev/kmsg", BOOT);
    let outcome = inspect(&node, "--expect 8xh100-sxm --expect-nics 8x400Gb/s").passes();
    for name in [
        CheckName::KernelLog,
        CheckName::GpuHealth,
        CheckName::Fabric,
        CheckName::NetworkCards,
        CheckName::Firmware,
    ] {
        assert_eq!(status(&outcome, name), CheckStatus::Pass);
    }
    assert!(
        outcome
            .record
            .devices
            .iter()
            .all(|gpu| gpu.details.contains_key("serial") && gpu.details.contains_key("vbios"))
    );
    assert!(outcome.record.hosts[0].cpu_model.is_some() && outcome.record.measurements.is_empty());
}

#[test]
fn what_the_driver_holds_against_a_gpu_is_found_without_load() {
    for (fault, verdict, code, check) in [
        ("nvlinks-down=4@1", Verdict::Fail, "links-down", CheckName::Fabric),
        ("fabric-status@1", Verdict::Fail, "fabric", CheckName::Fabric),
        ("remap-pending@1", Verdict::Fail, "row-remap", CheckName::GpuHealth),
        ("lost@1", Verdict::Fail, "device-lost", CheckName::GpuHealth),
        ("old-vbios@1", Verdict::Warn, "firmware-differs", CheckName::Firmware),
    ] {
        let outcome = inspect(&Node::new("8xh100-sxm").faults(fault), "").ends(verdict, &[code]);
        assert!(status(&outcome, check) >= CheckStatus::Warn, "{fault}");
    }
    inspect(&Node::new("7xh100-sxm"), "--expect 8xh100-sxm").ends(Verdict::Fail, &["expectation"]);
}

#[test]
fn an_earlier_xid_fails_unless_the_driver_says_that_it_has_recovered() {
    for (faults, xid, verdict, codes) in [
        ("", 119, Verdict::Warn, &["xid"][..]),
        ("driver-version=12000", 119, Verdict::Fail, &["xid"]),
        ("recovery-action", 119, Verdict::Fail, &["recovery-action", "xid"]),
        ("", 54, Verdict::Fail, &["xid"]),
        ("", 45, Verdict::Pass, &[]),
        ("", 63, Verdict::Pass, &[]),
    ] {
        let node = Node::new("h100-sxm").faults(faults);
        log_xid(&node, xid);
        inspect(&node, "").ends(verdict, codes);
    }
}

#[test]
fn an_idle_rack_without_an_imex_channel_is_sound() {
    let outcome = inspect(&Node::new("4xgb200"), "").passes();
    assert_eq!(status(&outcome, CheckName::Imex), CheckStatus::NotChecked);
}

#[test]
fn a_health_check_is_one_short_line_and_saves_nothing() {
    for (faults, code, start) in
        [("", 0, "PASS "), ("fabric-state", 0, "INCOMPLETE "), ("nvlinks-down@1", 1, "FAIL gpu:")]
    {
        let node = Node::new("8xh100-sxm").faults(faults);
        let line = node.command("inspect --health-check").exits(code).stdout;
        assert!(line.starts_with(start) && line.lines().count() == 1 && line.len() <= 81, "{line}");
        assert!(!node.files().0.join("results").exists());
    }
}

#[test]
fn a_run_fails_on_an_earlier_xid_and_only_warns_of_another_job_s_gpu() {
    let node = Node::new("2xh100-sxm").faults("driver-version=12000");
    log_xid(&node, 79);
    let outcome = node.run("memory/copy --quick").ends(Verdict::Fail, &["xid"]);
    outcome.shows("cuda:0 logged Xid 79 (the GPU fell off the bus)");
    assert_eq!(status(&outcome, CheckName::KernelLog), CheckStatus::Fail);
    node.run("memory/copy --quick --device cuda:1").ends(Verdict::Warn, &["xid"]);
}

#[test]
fn a_small_dev_shm_warns_in_an_inspection_and_is_a_note_in_a_run() {
    let node = Node::new("2xh100-sxm");
    node.files().write("proc/mounts", "shm /dev/shm tmpfs rw,nosuid,size=65536k 0 0\n");
    inspect(&node, "").ends(Verdict::Warn, &["shared-memory"]);
    node.run("memory/copy --quick").passes().finding("shared-memory", "64 MiB");
}

#[test]
fn a_soak_sees_counters_that_rose_and_keeps_its_checks() {
    let node = Node::new("h100-sxm");
    let files = node.files();
    let card = files.cards(2).pci("0000:10:00.0", "15b3:1021", "020700");
    files.aer(&card, [3, 0, 0]);
    let journal = files.0.join("burn/journal.jsonl");
    let ran = std::thread::scope(|scope| {
        let soak = scope.spawn(|| {
            node.command("soak --backend cuda --duration 3s --shape 128 --memory 4MiB --out burn --json")
        });
        while !journal.exists() && !soak.is_finished() {
            std::thread::sleep(Duration::from_millis(5));
        }
        files.down(0).port(1, "counters/link_downed", "1").aer(&card, [3, 1, 0]);
        soak.join().unwrap()
    });
    let record = ran.stdout.clone();
    let outcome = Outcome::new(ran.exits(1), &record);
    outcome.finding("port-errors", "mlx5_1 had errors under load: link_downed rose by 1");
    outcome.finding("port-down", "mlx5_0 is down");
    outcome.finding("pcie-errors", "uncorrected PCIe errors under load");
    assert_eq!(status(&outcome, CheckName::NetworkErrors), CheckStatus::Fail);
    assert_eq!(node.command("report burn --json").json()["checks"], outcome.ran.json()["checks"]);
}
