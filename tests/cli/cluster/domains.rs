//! Logs of nccl-tests from NVLink racks.

use serde_json::Value;

use crate::support::{Folder, items};

/// A GB200 on each of `cliques`' hosts, whose domain the log tells unless that is empty.
fn imported(test: &str, cliques: &[&str], gb_s: f64, flags: &str) -> Value {
    let mut log = format!("# Collective test starting: {test}_perf\n# nThread 1 nGpus 1\n# Using devices\n");
    for rank in 0..cliques.len() {
        log += &format!("#  Rank {rank} Group  0 Pid 7 on tray-{rank} device  0 [0008:01:00] NVIDIA GB200\n");
    }
    for (rank, clique) in cliques.iter().enumerate().filter(|(_, clique)| !clique.is_empty()) {
        log += &format!(
            "tray-{rank}:7:7 [0] NCCL INFO MNNVL busId 0x801000 fabric UUID {clique} state 3 healthMask 0xaa\n"
        );
    }
    let (ranks, bytes) = (cliques.len() as f64, 1u64 << 33);
    let (factor, operation) = if test == "all_reduce" { (2.0, "sum") } else { (1.0, "none") };
    let algorithm = gb_s / (factor * (ranks - 1.0) / ranks);
    let timing = format!("{:.1} {algorithm:.2} {gb_s:.2} 0", bytes as f64 / algorithm / 1e3);
    let count = bytes / 4 / if test == "all_reduce" { 1 } else { cliques.len() as u64 };
    log += "# size count type redop root time algbw busbw #wrong time algbw busbw #wrong\n";
    log +=
        &format!("{bytes} {count} float {operation} -1 {timing} {timing}\n# Out of bounds values : 0 OK\n");
    let folder = Folder::new();
    folder.write("test.log", log);
    folder.run(&format!("import test.log --out record.json {flags}"));
    folder.json("record.json")
}

#[test]
fn a_log_from_a_rack_is_held_to_nvlink_as_far_as_it_tells_where_its_nodes_are() {
    let (one, other, none) = ("a4.7d cliqueId 0x7ffe", "b5.7d cliqueId 0x7ffe", "0.0 cliqueId 0x0");
    for (test, cliques, gb_s, verdict, spec_key) in [
        ("all_reduce", &[""; 4][..], 860.0, "pass", Some("chip_link")),
        ("all_reduce", &[""; 18], 930.0, "pass", Some("chip_link")),
        ("all_reduce", &[""; 4], 183.0, "fail", Some("chip_link")),
        ("alltoall", &[""; 4], 623.0, "pass", Some("chip_link")),
        ("alltoall", &[""; 4], 90.0, "warn", Some("chip_link")),
        ("alltoall", &[one; 4], 90.0, "fail", Some("chip_link")),
        ("alltoall", &[one, one, other, other], 90.0, "warn", None),
        ("all_reduce", &[""; 73], 760.0, "warn", None),
        ("all_reduce", &[none; 4], 183.0, "warn", Some("network")),
    ] {
        let record = imported(test, cliques, gb_s, "--network-rate 1600Gb/s");
        let found = (record["verdict"].as_str(), items(&record["measurements"])[0]["spec_key"].as_str());
        assert_eq!(
            found,
            (Some(verdict), spec_key),
            "{test} at {gb_s} on {cliques:?}: {:#}",
            record["findings"]
        );
    }
    assert_eq!(imported("all_reduce", &[""; 2], 860.0, "")["verdict"], "pass");
}
