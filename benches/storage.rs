//! `run storage` against fio, taking turns, with the same block size, depth and file size.
//!
//! `cargo bench --bench storage -- [SIZE [DIR]]`

use std::path::Path;
use std::process::Command;

use roofmark::base::stats::median;
use roofmark::base::units::{ByteRate, Bytes};
use roofmark::measure::storage::{BLOCK, DEPTH};
use serde_json::Value;

const ROUNDS: usize = 5;
const DIRECTIONS: [&str; 2] = ["write", "read"];

fn json_of(command: &mut Command) -> Value {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

/// The rates of writing and reading, for each pass.
fn roofmark(folder: &Path, size: Bytes) -> Vec<[f64; 2]> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_roofmark"));
    command.args(["run", "storage", "--json", "--out", "/dev/null", "--bytes", &size.0.to_string()]);
    let record = json_of(command.arg("--path").arg(folder));
    let [writes, reads] = [0, 1].map(|index| record["measurements"][index]["samples"].as_array().unwrap());
    writes.iter().zip(reads).map(|(write, read)| [write, read].map(|rate| rate.as_f64().unwrap())).collect()
}

/// One pass over a new file. fio makes new data for each block too, but checks none.
fn fio(folder: &Path, size: Bytes) -> [f64; 2] {
    let rates = DIRECTIONS.map(|direction| {
        let flags = format!(
            "--name=pass --filename=fio.data --rw={direction} --size={} --bs={} --iodepth={DEPTH} \
             --ioengine=libaio --direct=1 --refill_buffers --end_fsync=1 --output-format=json",
            size.0, BLOCK.0
        );
        let report = json_of(Command::new("fio").current_dir(folder).args(flags.split(' ')));
        report["jobs"][0][direction]["bw_bytes"].as_f64().unwrap()
    });
    std::fs::remove_file(folder.join("fio.data")).unwrap();
    rates
}

fn main() {
    let mut arguments = std::env::args().skip(1).filter(|argument| !argument.starts_with("--"));
    let size = arguments.next().map_or(Bytes::gib(4), |size| size.parse().unwrap());
    let folder =
        tempfile::tempdir_in(arguments.next().unwrap_or(env!("CARGO_TARGET_TMPDIR").into())).unwrap();
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        ours.extend(roofmark(folder.path(), size));
        theirs.resize_with(ours.len(), || fio(folder.path(), size));
    }
    for (index, direction) in DIRECTIONS.into_iter().enumerate() {
        let [ours, theirs] = [&ours, &theirs]
            .map(|passes| ByteRate(median(&Vec::from_iter(passes.iter().map(|pass| pass[index]))).unwrap()));
        println!("{direction} {size}: roofmark {ours}, fio {theirs}, ratio {:.2}", ours / theirs);
    }
}
