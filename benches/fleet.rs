//! The time and the memory of `fleet` as the records grow in number. An argument replaces the 2,048.

#[path = "../tests/support/fleet.rs"]
mod fleet;
#[path = "../tests/support/full_node.rs"]
mod full_node;
#[path = "../tests/support/peak_memory.rs"]
mod peak_memory;

use std::fs::{self, File};
use std::process::Command;
use std::time::Duration;

use roofmark::base::units::{Bytes, scaled};
use roofmark::domain::record::Record;
use roofmark::domain::record::file::to_json;
use serde_json::Value;

const HOSTS: u64 = 2048;

/// The median of three runs. One GPU of the first host is slow, and must be the only outlier.
fn measure(what: &str, hosts: u64, record: impl Fn(&str) -> Record) -> (Duration, Bytes) {
    let folder = tempfile::tempdir().unwrap();
    let mut size = 0;
    for number in 0..hosts {
        let record = fleet::scattered(record(&format!("n{number}")), 0.01, number);
        let json =
            to_json(&fleet::slowed(record, "gemm/bf16", "cuda:3", if number == 0 { 0.7 } else { 1.0 }));
        size += json.len();
        fs::write(folder.path().join(format!("n{number}.json")), json).unwrap();
    }
    let answer = folder.path().join("answer");
    let mut rounds = [(); 3].map(|()| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_roofmark"));
        command.args(["fleet", "--json"]).arg(folder.path()).stdout(File::create(&answer).unwrap());
        peak_memory::run(&mut command, 1)
    });
    let answer: Value = serde_json::from_slice(&fs::read(answer).unwrap()).unwrap();
    assert!(answer["hosts"] == hosts && answer["exclude"] == "n0", "{}", answer["exclude"]);
    rounds.sort();
    let (time, memory) = rounds[1];
    println!(
        "{hosts} {what} of {} GPUs, {}: {time:.2?} and {memory}",
        full_node::GPUS,
        scaled(size as f64, "B")
    );
    (time, memory)
}

fn main() {
    let hosts = std::env::args().find_map(|argument| argument.parse().ok()).unwrap_or(HOSTS);
    let (quarter, _) = measure("records", hosts / 4, fleet::host);
    let (time, memory) = measure("records", hosts, fleet::host);
    let growth = time.div_duration_f64(quarter);
    println!("four times the records take {growth:.1} times as long");
    let full = full_node::record("model", |_| {});
    measure("--full records", (hosts / 16).max(2), |name| fleet::renamed(&full, name));
    let is_cheap = time < Duration::from_secs(10) && memory < Bytes(1_000_000_000) && growth < 5.0;
    assert!(is_cheap || hosts != HOSTS, "2,048 records must take under 10 s and 1 GB, and grow linearly");
}
