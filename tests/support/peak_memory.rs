//! What one run of a program costs, for the benchmarks.

use std::process::Command;
use std::time::{Duration, Instant};

use roofmark::base::units::Bytes;

/// The time, and the highest memory that the process was seen to have. It must end with `status`.
pub fn run(command: &mut Command, status: i32) -> (Duration, Bytes) {
    let (started, mut peak) = (Instant::now(), Bytes(0));
    let mut child = command.spawn().unwrap();
    while child.try_wait().unwrap().is_none() {
        let state = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        let seen = roofmark::device::host::field(&state, "VmHWM")
            .and_then(|seen| seen.replace("kB", "KiB").parse().ok());
        peak = peak.max(seen.unwrap_or_default());
        std::thread::sleep(Duration::from_millis(5));
    }
    assert_eq!(child.wait().unwrap().code(), Some(status));
    (started.elapsed(), peak)
}
