//! How true the load generator's times are: against scripted delays, and against aiperf.
//!
//! Name `streams` or `aiperf` to run one part, and `brief` only to see that it runs. The second part needs
//! `scripts/setup llama`, and aiperf on the `PATH`.

#[path = "../tests/cli/inference/llama.rs"]
mod llama;
#[path = "../tests/cli/inference/scripted.rs"]
mod scripted;

use std::path::Path;
use std::process::{Child, Command, Stdio};

use roofmark::base::units::Seconds;
use roofmark::domain::record::inference::{Level, Percentiles};
use roofmark::measure::inference::most_users;
use serde_json::Value;

use llama::{API_KEY, Llama};
use scripted::{Reply, pace, serve};

fn roofmark(folder: &Path, url: &str, flags: &str) -> Level {
    let line = format!("inference {url} --ttft 1min --tpot 1min --api-key-env KEY --json {flags}");
    let mut command = Command::new(env!("CARGO_BIN_EXE_roofmark"));
    let ran = command.current_dir(folder).args(line.split(' ')).env("KEY", API_KEY).output().unwrap();
    assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
    let record: roofmark::domain::record::Record = serde_json::from_slice(&ran.stdout).unwrap();
    record.inference.unwrap().levels.remove(0)
}

fn p50(times: Option<Percentiles>) -> f64 {
    times.unwrap().p50.0
}

/// The scripted server shares the machine, so its own lateness counts as the client's error.
fn streams(folder: &Path, is_brief: bool) {
    const FIRST_MS: u64 = 300;
    const PER_TOKEN_MS: u64 = 50;
    const TOKENS: u64 = 64;
    let (users, seconds) = if is_brief { (50, 1) } else { (1000, 20) };
    assert_eq!(most_users(2 * users), 2 * users, "raise `ulimit -Hn` for the server's connections");
    let url = serve(|_| Reply::Tokens(pace(FIRST_MS, PER_TOKEN_MS)));
    let level = roofmark(
        folder,
        &url,
        &format!("--concurrency {users} --output-tokens {TOKENS} --seconds {seconds}"),
    );
    let whole_ms = FIRST_MS + PER_TOKEN_MS * (TOKENS - 1);
    let scripted_rate = (u64::from(users) * TOKENS * 1000) as f64 / whole_ms as f64;
    println!(
        "{users} streams: {} requests, {} failed, {:.4} of the scripted rate, client busy {:.0}%, lag {}",
        level.requests,
        level.failed(),
        level.output_rate.0 / scripted_rate,
        100.0 * level.client.busy,
        level.client.lag
    );
    for (name, times, scripted_ms) in [
        ("TTFT", level.ttft, FIRST_MS),
        ("TPOT", level.tpot, PER_TOKEN_MS),
        ("inter-token", level.inter_token, PER_TOKEN_MS),
        ("end to end", level.end_to_end, whole_ms),
    ] {
        let error = |time: Seconds| 1e3 * time.0 - scripted_ms as f64;
        let Percentiles { p50, p99, .. } = times.unwrap();
        println!("{name}: error {:+.3} ms at the median, {:+.3} ms at P99", error(p50), error(p99));
    }
}

fn start_aiperf(folder: &Path, tools: &Path, url: &str, flags: &str) -> Child {
    let line = format!(
        "profile -m smol --url {url} --api-key {API_KEY} --endpoint-type chat --streaming --isl 32 --osl 16 \
         --extra-inputs ignore_eos:true --use-server-token-count --no-gpu-telemetry --no-server-metrics \
         --ui none --artifact-dir peer {flags} --tokenizer"
    );
    let mut command = Command::new("aiperf");
    command.current_dir(folder).args(line.split_whitespace()).arg(tools.join("model")).stdout(Stdio::null());
    command.spawn().expect("put aiperf on the PATH: pip install aiperf==0.13.0")
}

/// Both load the server at once, since aiperf's own processes slow a server that shares their machine.
/// The server has one slot, so their requests take turns in one queue.
fn aiperf(folder: &Path, is_brief: bool) {
    /// aiperf's 32, and the chat template's.
    const INPUT_TOKENS: u32 = 62;
    /// roofmark sizes its prompts and warms up before its window opens.
    const HEAD_START_SECONDS: u32 = 20;
    let seconds = if is_brief { 4 } else { 90 };
    let (tools, log) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("target/tools/llama"), folder.join("log"));
    for users in [1, 2] {
        let llama = Llama::start(&tools, 1, &log);
        let load = format!("--concurrency {users} --benchmark-duration {}", seconds + HEAD_START_SECONDS);
        let mut peer = start_aiperf(folder, &tools, &llama.url, &load);
        while !std::fs::read_to_string(&log).unwrap().contains("processing task") {
            assert!(peer.try_wait().unwrap().is_none(), "aiperf ended before its first request");
            std::thread::sleep(std::time::Duration::from_millis(100));
        }
        let lengths = format!("--input-tokens {INPUT_TOKENS} --output-tokens 16");
        let own =
            roofmark(folder, &llama.url, &format!("--concurrency {users} --seconds {seconds} {lengths}"));
        assert!(peer.wait().unwrap().success());
        let report = std::fs::read(folder.join("peer/profile_export_aiperf.json")).unwrap();
        let report: Value = serde_json::from_slice(&report).unwrap();
        let theirs = |name: &str| report[name]["p50"].as_f64().unwrap();
        println!(
            "{users} each: {} requests of {INPUT_TOKENS} tokens, aiperf {} of {}",
            own.requests,
            report["request_count"]["avg"],
            theirs("input_sequence_length")
        );
        // aiperf's inter-token latency is per request, and so what is called TPOT here.
        for (times, name) in [
            (own.ttft, "time_to_first_token"),
            (own.tpot, "inter_token_latency"),
            (own.end_to_end, "request_latency"),
        ] {
            println!("  median {name} over aiperf's: {:.3}", 1e3 * p50(times) / theirs(name));
        }
    }
}

fn main() {
    let (folder, words) = (tempfile::tempdir().unwrap(), Vec::from_iter(std::env::args()));
    let is_named = |name: &str| words.iter().any(|word| word == name);
    let parts = [("streams", streams as fn(&Path, bool)), ("aiperf", aiperf)];
    for (name, part) in parts {
        if is_named(name) || !parts.iter().any(|(name, _)| is_named(name)) {
            part(folder.path(), is_named("brief"));
        }
    }
}
