//! How long a log of 100 MB takes to import, and in how much memory beside one of 10 MB.

mod support;

use std::path::Path;
use std::time::Duration;

use roofmark::base::units::Bytes;
use support::logs::{nccl_run, osu_run};

fn import(folder: &Path, run: &str, size: usize) -> (Duration, Bytes) {
    support::read_log(folder, &["import"], size, |_| run.to_owned())
}

fn main() {
    let folder = tempfile::tempdir().unwrap();
    let dress = |line| format!("2025-01-05T12:00:00.123Z [1,0]<stdout>:\x1b[32m{line}\x1b[0m\r\n");
    for (what, run) in [
        ("debug noise", nccl_run(8, 200)),
        ("nccl-tests rows", nccl_run(8, 0)),
        ("rows with prefixes and colours", nccl_run(8, 0).lines().map(dress).collect()),
        ("short OSU rows", osu_run()),
    ] {
        let [(_, small), (time, large)] =
            [10_000_000, 100_000_000].map(|size| import(folder.path(), &run, size));
        println!("100 MB of {what}: {time:.2?} and {large}; 10 MB takes {small}");
    }
}
