//! How long a training log of 1 GB takes to read, and in how much memory beside a tenth of it.
//!
//! Another size may be given: `cargo bench --bench training -- 50MB`.

mod support;

use roofmark::base::units::Bytes;
use support::logs::{csv, megatron, torchtitan};

const ARGUMENTS: [&str; 7] = ["training", "--chips", "64", "--seq", "4096", "--batch", "512"];

fn main() {
    let size = std::env::args().skip(1).find_map(|word| word.parse().ok()).unwrap_or(Bytes(1_000_000_000));
    let folder = tempfile::tempdir().unwrap();
    for (what, part) in [
        ("Megatron-LM steps", megatron as fn(u64) -> String),
        ("torchtitan steps from 8 ranks, in colour", |step| torchtitan(step, 8)),
        ("CSV", csv),
    ] {
        let [(_, small), (time, large)] =
            [size / 10, size].map(|size| support::read_log(folder.path(), &ARGUMENTS, size.0 as usize, part));
        println!("{size} of {what}: {time:.2?} and {large}; {} takes {small}", size / 10);
    }
}
