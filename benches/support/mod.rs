//! What the benchmarks of long logs share.
// Each uses its own part of this.
#![allow(dead_code)]

pub mod logs;
#[path = "../../tests/support/peak_memory.rs"]
pub mod peak_memory;

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use roofmark::base::units::Bytes;

/// This build, or the one that `ROOFMARK_BENCH_BINARY` names.
pub fn roofmark() -> Command {
    let binary = std::env::var("ROOFMARK_BENCH_BINARY").unwrap_or(env!("CARGO_BIN_EXE_roofmark").into());
    Command::new(std::fs::canonicalize(binary).unwrap())
}

/// Writes a log of `size` bytes from numbered parts, and has roofmark read it.
///
/// Gives the time, and the highest memory that the process was seen to have.
pub fn read_log(
    folder: &Path,
    arguments: &[&str],
    size: usize,
    part: impl Fn(u64) -> String,
) -> (Duration, Bytes) {
    let (mut log, mut written) = (BufWriter::new(File::create(folder.join("log")).unwrap()), 0);
    for text in (0..).map(part) {
        log.write_all(text.as_bytes()).unwrap();
        written += text.len();
        if written >= size {
            break;
        }
    }
    drop(log);
    let mut command = roofmark();
    peak_memory::run(command.current_dir(folder).args(arguments).arg("log").stdout(Stdio::null()), 0)
}
