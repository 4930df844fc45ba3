//! The manual and every `--help`, held to what the program does. Each example in them is run.

mod examples;
mod findings;
mod help;
mod inputs;
mod links;
mod pages;
mod running;
mod shell;
mod shortening;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex};

use regex::Regex;

fn in_repository(path: &str) -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Each is compiled once, as every example meets the same ones.
fn pattern(text: &str) -> Arc<Regex> {
    static COMPILED: Mutex<BTreeMap<String, Arc<Regex>>> = Mutex::new(BTreeMap::new());
    COMPILED.lock().unwrap().entry(text.into()).or_insert_with(|| Regex::new(text).unwrap().into()).clone()
}

/// One run shows all that there is to mend.
#[track_caller]
fn assert_none(faults: impl IntoIterator<Item = String>) {
    let faults = Vec::from_iter(faults);
    assert!(faults.is_empty(), "\n{}\n", faults.join("\n"));
}
