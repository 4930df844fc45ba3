//! The time and the size of the HTML report, from starting the program to its end.

#[path = "../tests/support/full_node.rs"]
mod full_node;

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use roofmark::base::stats::median;
use roofmark::base::units::{Seconds, scaled};
use roofmark::domain::record::file::to_json;

/// The median time of several rounds, and the page's size in bytes.
fn report(folder: &Path, nodes: usize) -> (Seconds, f64) {
    const ROUNDS: usize = 5;
    let mut command = Command::new(env!("CARGO_BIN_EXE_roofmark"));
    command.current_dir(folder).args(["report", "--out", "report.html"]).stdout(Stdio::null());
    let mut measurements = 0;
    for node in (0..nodes).map(|number| format!("node-{number}")) {
        let record = full_node::record(&node, |_| {});
        measurements += record.measurements.len();
        std::fs::write(folder.join(&node), to_json(&record)).unwrap();
        command.arg(node);
    }
    let round = |_| {
        let started = Instant::now();
        assert!(command.status().unwrap().success());
        started.elapsed().as_secs_f64()
    };
    let time = Seconds(median(&(0..ROUNDS).map(round).collect::<Vec<_>>()).unwrap());
    let size = folder.join("report.html").metadata().unwrap().len() as f64;
    println!(
        "{nodes} x {} GPUs, {measurements} measurements: {time}, {}",
        full_node::GPUS,
        scaled(size, "B")
    );
    (time, size)
}

fn main() {
    let folder = tempfile::tempdir().unwrap();
    let (time, size) = report(folder.path(), 1);
    assert!(time < Seconds(1.0) && size < 2e6, "a report on one node must take under 1 s and 2 MB");
    report(folder.path(), 100);
}
