//! The CPU time and the memory of every reader, at a usual size and at ten times that.
//!
//! A word picks the rows that have it in their name. `ROOFMARK_BENCH_BINARY` names another build to measure.

#[allow(dead_code)]
#[path = "../../tests/support/fleet.rs"]
mod fleet;
#[path = "../../tests/support/full_node.rs"]
mod full_node;
#[path = "../../tests/support/journal.rs"]
mod journal;
mod logs;
mod records;
#[path = "../support/mod.rs"]
mod support;
mod tables;

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use roofmark::base::units::Bytes;

/// Ten is linear. Sorting and caches add a little, and what is quadratic comes to 30 or more.
const HIGHEST_RATIO: f64 = 20.0;

/// Its name, its usual size, and what writes its files for a size and gives the command that reads them.
type Case = (&'static str, u64, fn(&Path, u64) -> String);

/// Gives the file's name.
fn write(folder: &Path, name: impl Into<String>, text: impl AsRef<[u8]>) -> String {
    let name = name.into();
    std::fs::write(folder.join(&name), text).unwrap();
    name
}

/// Gives their names, with spaces between.
fn write_each(folder: &Path, ending: &str, count: u64, text: impl Fn(u64) -> String) -> String {
    Vec::from_iter((0..count).map(|number| write(folder, format!("{number}.{ending}"), text(number))))
        .join(" ")
}

fn joined(count: u64, part: impl Fn(u64) -> String) -> String {
    (0..count).map(part).collect()
}

/// Unlike the time on the clock, it hardly depends on what else the machine does.
#[allow(unsafe_code)]
fn cpu_time_of_children() -> Duration {
    // SAFETY: zeros are a valid `rusage`, which the call only writes to.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    let length = |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
    length(usage.ru_utime) + length(usage.ru_stime)
}

fn measure(prepare: fn(&Path, u64) -> String, size: u64) -> (Duration, Bytes) {
    let folder = tempfile::tempdir().unwrap();
    let mut command = support::roofmark();
    command.args(prepare(folder.path(), size).split(' ')).current_dir(&folder).stdout(Stdio::null());
    let before = cpu_time_of_children();
    let (_, memory) = support::peak_memory::run(&mut command, 0);
    (cpu_time_of_children() - before, memory)
}

fn main() {
    let wanted = std::env::args().skip(1).find(|word| !word.starts_with('-')).unwrap_or_default();
    let cases = [records::CASES, logs::CASES, tables::CASES].concat();
    println!(
        "{:<42}{:>8}{:>21}{:>8}{:>26}{:>8}",
        "reader: what grows", "usual", "CPU time", "ratio", "memory", "ratio"
    );
    let mut too_steep = Vec::new();
    for (name, usual, prepare) in cases.into_iter().filter(|(name, ..)| name.contains(&wanted)) {
        let [(time, memory), (later, larger)] = [usual, 10 * usual].map(|size| measure(prepare, size));
        let (slower, fuller) = (later.div_duration_f64(time), larger.0 as f64 / memory.0.max(1) as f64);
        let (times, sizes) = (format!("{time:.0?} to {later:.2?}"), format!("{memory} to {larger}"));
        println!("{name:<42}{usual:>8}{times:>21}{slower:>8.1}{sizes:>26}{fuller:>8.1}");
        too_steep.extend((slower.max(fuller) > HIGHEST_RATIO).then_some(name));
    }
    assert!(too_steep.is_empty(), "worse than linear: {}", too_steep.join("; "));
}
