//! roofmark's all-reduce beside IMB-MPI1's on the same library, and its threads beside MPI.
//!
//! Needs `scripts/setup impi`. A number among the arguments sets the rounds.

use std::process::Command;

use roofmark::base::stats::median;
use roofmark::base::units::{Bytes, Seconds};
use serde_json::Value;

const RANKS: u64 = 2;
const SIZES: [Bytes; 2] = [Bytes(8), Bytes::mib(16)];
const COLLECTIVES: [&str; 4] = ["all-reduce", "all-gather", "reduce-scatter", "all-to-all"];

/// Under Intel's launcher, which gives each rank a core of its own.
fn job(program: &str, arguments: &str) -> String {
    let within = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/launchers/within");
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(within);
    // The tests' settings make waiting ranks yield, which no cluster's do.
    command.args("intel env -u I_MPI_THREAD_YIELD -u I_MPI_SPIN_COUNT -u I_MPI_PIN mpirun -n".split(' '));
    command.arg(RANKS.to_string()).arg(program).args(arguments.split(' ')).current_dir(&folder);
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// The slowest rank's time. Without `-sync 0`, IMB would time each call alone, between barriers.
fn peer(size: Bytes) -> f64 {
    let (power, calls) = (size.0.ilog2(), if size > Bytes::kib(1) { 200 } else { 500_000 });
    let table = job(
        "IMB-MPI1",
        &format!("Allreduce -msglog {power}:{power} -sync 0 -iter {calls} -iter_policy off -time 100"),
    );
    let mut rows = table.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    let row = rows.find(|row| row.first() == Some(&size.0.to_string().as_str())).expect(&table);
    row[3].parse::<f64>().unwrap() / 1e6
}

fn own() -> Value {
    let arguments = "run collective --mpi --backend cpu --bytes 16MiB --json --out /dev/null";
    serde_json::from_str(&job(env!("CARGO_BIN_EXE_roofmark"), arguments)).unwrap()
}

fn time(record: &Value, name: &str, size: Bytes, by_mpi: bool) -> f64 {
    let is_wanted = |result: &&Value| {
        let params = &result["params"];
        result["id"] == format!("collective/{name}")
            && (params["bytes"] == size.0 && params["ranks"] == RANKS)
            && params["processes"].is_u64() == by_mpi
    };
    record["measurements"].as_array().unwrap().iter().find(is_wanted).unwrap()["seconds"].as_f64().unwrap()
}

fn compare(what: &str, times: impl Iterator<Item = (f64, f64)>) {
    let (own, other): (Vec<f64>, Vec<f64>) = times.unzip();
    let ratios: Vec<f64> = own.iter().zip(&other).map(|(own, other)| own / other).collect();
    let [own, other, ratio] = [own, other, ratios].map(|figures| median(&figures).unwrap());
    println!("{what}: {} against {}, a time ratio of {ratio:.2}", Seconds(own), Seconds(other));
}

fn main() {
    let count = std::env::args().skip(1).find_map(|word| word.parse().ok()).unwrap_or(9);
    let rounds: Vec<([f64; 2], Value)> = (0..count).map(|_| (SIZES.map(peer), own())).collect();
    for (place, size) in SIZES.into_iter().enumerate() {
        let times = rounds.iter().map(|(peer, record)| (time(record, "all-reduce", size, true), peer[place]));
        compare(&format!("all-reduce of {size}, roofmark over IMB-MPI1 (target: 0.9 to 1.1)"), times);
    }
    for name in COLLECTIVES {
        let times = rounds
            .iter()
            .map(|(_, record)| [false, true].map(|by_mpi| time(record, name, SIZES[1], by_mpi)).into());
        compare(&format!("{name} of {}, threads over MPI (target: 1 or less)", SIZES[1]), times);
    }
}
