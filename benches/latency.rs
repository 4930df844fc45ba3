//! The CPU's memory latency against lmbench's `lat_mem_rd`, in turns, on one core and with like pages and size.
//!
//! `LAT_MEM_RD` names the program, if it is not where Debian's `lmbench` (in non-free) puts it.

mod support;

use std::process::Command;

use roofmark::base::os;
use roofmark::base::stats::median;
use roofmark::domain::record::Record;

const MEBIBYTES: u32 = 512;
const ROUNDS: usize = 3;

fn own_nanoseconds() -> f64 {
    let line =
        format!("run memory/latency --backend cpu --bytes {MEBIBYTES}MiB --seconds 2 --json --out /dev/null");
    let output = support::roofmark().args(line.split(' ')).output().unwrap();
    let record: Record = serde_json::from_slice(&output.stdout).unwrap();
    1e9 * record.measurements[0].rate().unwrap()
}

fn peer_nanoseconds() -> f64 {
    let usual = "/usr/lib/lmbench/bin/x86_64-linux-gnu/lat_mem_rd";
    let mut command = Command::new(std::env::var_os("LAT_MEM_RD").unwrap_or(usual.into()));
    // `-t` scrambles the order. The setting has glibc, from 2.35 on, ask for huge pages as roofmark does.
    command
        .args(["-t", "-N", "1", &MEBIBYTES.to_string(), "128"])
        .env("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1");
    // These spare it minutes of calibration, and time each size for 100 ms at least.
    command.envs([("ENOUGH", "100000"), ("TIMING_O", "0"), ("LOOP_O", "0")]);
    let output = command.output().expect("lat_mem_rd is missing: install lmbench, or set LAT_MEM_RD");
    let table = String::from_utf8_lossy(&output.stderr);
    let row = table.lines().find_map(|line| line.strip_prefix(&format!("{MEBIBYTES}.00000 ")));
    row.unwrap_or_else(|| panic!("no row for {MEBIBYTES} MiB in\n{table}")).trim().parse().unwrap()
}

fn main() {
    assert!(os::allowed_cpus().is_some_and(|cpus| os::pin_to(&cpus[..1])), "cannot keep to one core");
    let round = |_| {
        let (own, peer) = (own_nanoseconds(), peer_nanoseconds());
        println!("roofmark {own:.1} ns, lat_mem_rd {peer:.1} ns");
        own / peer
    };
    let ratio = median(&Vec::from_iter((0..ROUNDS).map(round))).unwrap();
    println!("median ratio {ratio:.3}");
    assert!((0.9..=1.1).contains(&ratio), "they differ by over 10%");
}
