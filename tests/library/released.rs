//! What a release saved opens whole.

use std::path::{Path, PathBuf};

use roofmark::domain::record::{Finding, Severity, file};
use serde_json::{Value, json};

use crate::support::background::Background;
use crate::support::{BINARY, Folder, doubles, items, number};

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

fn saved(name: &str) -> Value {
    serde_json::from_str(&std::fs::read_to_string(fixture(name)).unwrap()).unwrap()
}

fn reported(name: &str) -> Value {
    Folder::new().run_with(&["report", "--json", fixture(name).to_str().unwrap()]).exits(0).json()
}

/// Whatever `old` holds, `new` holds too, in the same place.
fn assert_kept(old: &Value, new: &Value, place: &str) {
    match old {
        Value::Object(fields) => fields.iter().for_each(|(key, old)| {
            let place = format!("{place}/{key}");
            assert_kept(old, new.get(key).expect(&place), &place);
        }),
        Value::Array(old) => {
            assert_eq!(old.len(), items(new).len(), "{place}");
            old.iter().zip(items(new)).for_each(|(old, new)| assert_kept(old, new, place));
        }
        _ if old == "echo 1900" => assert_eq!(new, "(hidden)", "the power command"),
        _ => assert_eq!(old, new, "{place}"),
    }
}

#[test]
fn every_kind_of_record_opens_whole() {
    let kinds = ["cpu", "doubles", "energy", "import", "inference", "training"];
    let names = kinds.map(|kind| format!("0.1.0/{kind}-record.json"));
    for name in names.iter().map(String::as_str).chain(["0.1.0/soak-10s/soak.json", "record-v1.json"]) {
        assert_kept(&saved(name), &reported(name), name);
    }
}

#[test]
fn an_unknown_benchmark_parameter_and_finding_code_survive_a_round_trip() {
    let mut later = saved("record-v1.json");
    later["measurements"][0]["id"] = "attention/fp8".into();
    later["measurements"][1]["params"]["layout"] = json!({"order": ["t", "n"], "padding": null});
    let finding = json!({"code": "fan-stalled", "severity": "info", "devices": [], "message": "m"});
    later["findings"].as_array_mut().unwrap().push(finding);
    let folder = Folder::new();
    folder.write("later.json", later.to_string());

    let record = file::read(&folder.path("later.json")).unwrap();
    assert_kept(&later, &serde_json::from_str(&file::to_json(&record)).unwrap(), "saved again");
    assert_kept(&later, &folder.run("report later.json --json").exits(0).json(), "reported");
}

#[test]
fn a_journal_gives_the_figures_that_the_release_made_of_it() {
    let (old, new) = (saved("0.1.0/soak-10s/soak.json"), reported("0.1.0/soak-10s"));
    for key in ["command", "hosts", "devices", "soak", "started", "duration"] {
        assert_kept(&old[key], &new[key], key);
    }
    let cut = reported("0.1.0/soak-cut");
    assert_eq!((&cut["verdict"], &cut["soak"]["planned"]), (&"incomplete".into(), &10.0.into()));
}

#[test]
fn a_spec_file_opens_whole() {
    let sheet = roofmark::domain::spec::load(fixture("0.1.0/spec.toml").to_str().unwrap()).unwrap();
    assert_eq!(
        (sheet.peak["bf16"].0, sheet.peak["int8"].0, sheet.bands[&"gemm/bf16".into()].floor),
        (2.5e15, 5e15, 0.65)
    );
    let links = [sheet.memory_bandwidth, sheet.host_link, sheet.chip_link].map(|rate| rate.unwrap().0);
    assert_eq!(
        (links, sheet.memory.unwrap().0, sheet.power.unwrap().0),
        ([8e12, 7e10, 1e12], 192_000_000_000, 1e3)
    );
}

#[test]
fn the_power_command_that_a_release_saved_is_in_no_report() {
    const COMMAND: &str = "ipmitool -P hunter2";
    const PROBLEM: &str = r#"it ended with exit status: 1: "no session with hunter2""#;
    let folder = Folder::new();
    let mut record = file::read(&fixture("0.1.0/inference-record.json")).unwrap();
    record.command.push(format!("--power-command={COMMAND}"));
    record.findings.push(Finding::new("meter-failed".into(), Severity::Warn, &[], PROBLEM));
    folder.write("r.json", file::to_json(&record));
    let journal = std::fs::read_to_string(fixture("0.1.0/soak-10s/journal.jsonl")).unwrap();
    let failure = serde_json::json!({"meter": {"time": 10.0, "problem": PROBLEM}});
    folder.write("journal.jsonl", format!("{}{failure}\n", journal.replace("echo 1900", COMMAND)));
    for (source, out) in
        ["r.json", "journal.jsonl"].iter().flat_map(|source| ["a.html", "a.md"].map(|out| (source, out)))
    {
        let printed = folder.run(&format!("report {source} --out {out} --json")).exits(0).stdout;
        for text in [printed, folder.read(out)] {
            assert!(
                text.contains("no session with") && !text.contains("hunter") && !text.contains("ipmitool")
            );
        }
    }
}

#[test]
fn a_soak_that_a_release_left_unfinished_is_resumed_to_its_end() {
    let folder = Folder::new();
    let journal = std::fs::read_to_string(fixture("0.1.0/soak-cut/journal.jsonl")).unwrap();
    std::fs::create_dir(folder.path("soak")).unwrap();
    folder.write("soak/journal.jsonl", &journal);
    let mut command = folder.command(BINARY);
    let libraries = std::env::join_paths(["driver", "cublas", "nccl"].map(|name| doubles().join(name)));
    command.env_clear().env("LD_LIBRARY_PATH", libraries.unwrap()).env("HOME", folder.path(""));
    command.env("ROOFMARK_DOUBLE_GPUS", "h100-sxm").env("ROOFMARK_DOUBLE_STATE", folder.path(""));
    let ran = Background::spawn(&folder, command.args(["soak", "--resume", "soak", "--json"])).finish();

    let (record, before) = (ran.exits(0).json(), reported("0.1.0/soak-cut"));
    assert!(folder.read("soak/journal.jsonl").starts_with(&journal));
    assert_eq!(record["started"], before["started"]);
    assert!(number(&record["soak"]["served"]) >= 10.0);
    assert!(number(&record["soak"]["flops"]) > number(&before["soak"]["flops"]));
}
