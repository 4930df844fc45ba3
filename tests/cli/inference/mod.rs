//! `roofmark inference`, against scripted servers and a real one.

mod connecting;
mod failures;
mod figures;
mod judging;
mod llama;
mod real_server;
mod reporting;
pub mod scripted;
mod searching;
mod streams;

use std::process::Command;

use serde_json::Value;

use crate::support::{BINARY, DEADLINE, Folder, Ran, assert_says, items, number};
use scripted::{Reply, Request, pace};

/// Small requests, and an SLA that no noise on the machine can break.
const BRIEF: &str = "--input-tokens 32 --output-tokens 8 --seconds 0.2 --ttft 1min --tpot 1min";

fn steady(_: &Request) -> Reply {
    Reply::Tokens(pace(20, 5))
}

/// With no API key, unless the test gives one.
fn inference(folder: &Folder, line: &str) -> Command {
    let mut command = folder.command(BINARY);
    command
        .arg("inference")
        .args(line.split_whitespace())
        .env_remove("OPENAI_API_KEY")
        .env_remove("OPENAI_BASE_URL");
    command
}

fn run(command: &mut Command) -> Ran {
    let command = std::mem::replace(command, Command::new(BINARY));
    let output = assert_cmd::Command::from_std(command).timeout(DEADLINE).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

/// A brief run that prints its record.
fn brief(url: &str, flags: &str) -> Ran {
    run(&mut inference(&Folder::new(), &format!("{url} {BRIEF} --json {flags}")))
}

fn levels(record: &Value) -> &[Value] {
    items(&record["inference"]["levels"])
}

fn headline(record: &Value) -> Option<&Value> {
    items(&record["measurements"]).iter().find(|measurement| measurement["headline"] == true)
}

/// The messages of the findings with this code, a line each.
fn finding(record: &Value, code: &str) -> String {
    let own = items(&record["findings"]).iter().filter(|finding| finding["code"] == code);
    own.map(|finding| finding["message"].as_str().unwrap()).collect::<Vec<_>>().join("\n")
}

fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() }
}
