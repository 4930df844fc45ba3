//! An inspection's checks in every format, alone and as part of a run.

use roofmark::domain::finding::Code;
use roofmark::domain::record::{CheckName, Finding, Host, Record, Severity};

use crate::report::{assert_has, page_of, save};
use crate::support::{Folder, assert_says, full_node, row};

const DOWN: &str = "Port mlx5_3 has no link.";

/// One check passes, one cannot be made, and one finds a port down at this severity.
fn inspected(mut record: Record, severity: Severity) -> Folder {
    let down = Finding::new(Code::PortDown, severity, &[], DOWN).about("mlx5_3");
    for checked in [
        CheckName::Numa.passed("Two nodes."),
        CheckName::KernelLog.not_checked("It needs CAP_SYSLOG."),
        CheckName::NetworkPorts.found("All are up.", [down.summed_up("network port mlx5_3 is down")]),
    ] {
        record.checks.push(checked.check);
        record.findings.extend(checked.findings);
    }
    record.conclude();
    let folder = Folder::new();
    save(&folder, "node.json", &record);
    folder
}

fn passive(severity: Severity) -> Folder {
    let host = Host { name: "numa".into(), ..Host::default() };
    inspected(Record { passive: true, ..Record::new(vec![host], Vec::new()) }, severity)
}

#[test]
fn an_inspection_shows_each_reason_once_and_closes_on_its_checks() {
    for (severity, last_line) in [
        (Severity::Info, "PASS  2 of 3 checks passed; not checked: kernel-log."),
        (Severity::Warn, "WARN  No check failed, but network port mlx5_3 is down."),
        (Severity::Fail, "FAIL  Do not rely on this machine: network port mlx5_3 is down."),
    ] {
        let screen = passive(severity).run("report node.json").exits(0).stdout;
        assert_eq!(row(&screen, "kernel-log"), "kernel-log not-checked It needs CAP_SYSLOG.");
        assert_eq!((screen.matches(DOWN).count(), screen.lines().last()), (1, Some(last_line)), "{screen}");
    }
}

#[test]
fn every_format_has_the_checks() {
    let folder = passive(Severity::Fail);
    for (ending, parts) in [
        ("md", ["| kernel-log | not-checked |", "Confirm:  ibstat"]),
        ("html", ["<h1>Inspection of numa</h1>", "It needs CAP_SYSLOG."]),
        ("csv", [",check/kernel-log,", ",not-checked,fail,"]),
        ("xml", ["name=\"port-down mlx5_3\"", "<skipped message=\"not-checked: "]),
        ("prom", ["check=\"kernel-log\",status=\"pass\"} 0", "check=\"network-ports\",status=\"fail\"} 1"]),
        ("svg", ["<svg", "No roofline to draw"]),
    ] {
        folder.run(&format!("report node.json --out r.{ending}")).exits(0);
        assert_has(&folder.read(&format!("r.{ending}")), &parts);
    }
}

#[test]
fn a_run_has_one_line_of_checks_unless_all_are_asked_for() {
    let mut record = full_node::record("node-1", |_| {});
    record.measurements.retain(|result| result.headline);
    let folder = inspected(record, Severity::Warn);
    let screen = folder.run("report node.json").exits(0).stdout;
    assert_says(&screen, "1 of 3 checks passed; warned: network-ports; not checked: kernel-log.");
    assert!(!screen.contains("CAP_SYSLOG"), "{screen}");
    for text in [folder.run("report node.json --full").exits(0).stdout, page_of(&folder, "node.json")] {
        assert_has(&text, &["CAP_SYSLOG", "Two nodes."]);
    }
}

#[test]
fn redacting_keeps_a_check_that_a_host_is_named_after() {
    let record = passive(Severity::Info).run("report node.json --redact --json").exits(0).json();
    assert_eq!([&record["hosts"][0]["name"], &record["checks"][0]["name"]], ["host-1", "numa"]);
}
