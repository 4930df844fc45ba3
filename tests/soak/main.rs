//! `roofmark soak` and `roofmark report`, as a user runs them.

mod faults;
mod history;
mod rack;
mod running;
#[path = "../support/mod.rs"]
mod support;
mod survival;

use serde_json::Value;
use support::background::wait_for;
use support::{Folder, findings, number};

const JOURNAL: &str = "soak/journal.jsonl";
/// Light enough to leave a busy test machine some room.
const ON_CPU: &str = "soak --backend cpu --shape 128 --interval 100ms --out soak";

/// The entries of one kind that have been written whole.
fn entries(folder: &Folder, kind: &str) -> Vec<Value> {
    let text = std::fs::read_to_string(folder.path(JOURNAL)).unwrap_or_default();
    text.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok()?.get(kind).cloned()).collect()
}

fn wait_for_more_samples(folder: &Folder, count: usize) {
    let wanted = entries(folder, "sample").len() + count;
    wait_for("samples", || (entries(folder, "sample").len() >= wanted).then_some(()));
}

fn report(folder: &Folder) -> Value {
    folder.run("report soak --json").exits(0).json()
}

/// The one finding with this code, which must be this grave and say this.
#[track_caller]
fn finding<'a>(record: &'a Value, code: &str, severity: &str, words: &str) -> &'a Value {
    let [only] = findings(record, code)[..] else { panic!("not one {code}: {:#}", record["findings"]) };
    assert!(only["severity"] == severity && only["message"].as_str().unwrap().contains(words), "{only:#}");
    assert!(only["time"].is_number(), "{only:#}");
    only
}
