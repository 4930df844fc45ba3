//! Reading a record, its schema, and where records and plots are saved.

use std::fs;
use std::os::unix::fs::{FileTypeExt, symlink};
use std::path::Path;

use roofmark::cli::destination::Destination;
use roofmark::domain::record::{Device, Record, Verdict, file};
use serde_json::Value;
use tempfile::tempdir;

use crate::support::Folder;

/// The keys that are always present, and no others.
const MINIMAL: &str = r#"{
  "format": "roofmark.record",
  "version": 1,
  "name": null,
  "hosts": [{"name": "node-7"}],
  "devices": [{
    "id": "cuda:0", "host": "node-7", "backend": "cuda", "name": "NVIDIA H100 80GB HBM3",
    "uuid": "GPU-0", "pci": "0000:53:00.0", "spec": "h100-sxm"
  }],
  "measurements": [{
    "id": "gemm/bf16", "devices": ["cuda:0"], "params": {"m": 8192, "n": 8192, "k": 8192},
    "tool": "roofmark", "status": "ok", "checked": true, "headline": true,
    "unit": "FLOP/s", "value": 7.6e14, "statistic": "median", "best": 8.1e14, "samples": [7.6e14],
    "seconds": 0.00145, "spec": 9.894e14, "spec_key": "peak.bf16", "ratio": 0.768, "verdict": "pass"
  }],
  "findings": [{"code": "power-limit", "severity": "info", "devices": ["cuda:0"], "time": null, "message": "m"}],
  "verdict": "pass"
}"#;

fn read(text: &str) -> Result<Record, String> {
    let folder = Folder::new();
    folder.write("run.json", text);
    file::read(&folder.path("run.json")).map_err(|error| error.to_string())
}

fn named(name: &str) -> Record {
    Record { name: Some(name.into()), ..Record::new(Vec::new(), Vec::new()) }
}

fn name_in(path: &Path) -> String {
    file::read(path).unwrap().name.unwrap()
}

fn destination(out: &Path) -> Destination {
    Destination::for_record(Some(out), "node-7", "now").unwrap()
}

/// Saves a record and its plot as a run does, and returns the plot's file name.
fn save_run(out: &Path, name: &str) -> String {
    let destination = destination(out);
    destination.save_record(&named(name)).unwrap();
    destination.save_plot(&format!("<svg>{name}</svg>")).unwrap();
    destination.plot_path().unwrap().file_name().unwrap().to_str().unwrap().into()
}

#[test]
fn the_minimal_record_opens_and_survives_a_round_trip() {
    let record = read(MINIMAL).unwrap();
    assert_eq!((record.verdict, record.measurements[0].rate()), (Verdict::Pass, Some(7.6e14)));
    assert_eq!(read(&file::to_json(&record)).unwrap(), record);
}

#[test]
fn unknown_fields_and_a_byte_order_mark_change_nothing() {
    let extended = MINIMAL.replace("\"name\"", "\"later\": {\"a\": [1]}, \"name\"");
    assert_eq!(read(&format!("\u{feff}{extended}")), read(MINIMAL));
}

#[test]
fn a_broken_record_is_named_with_its_place_and_a_remedy() {
    let cases = [
        (
            r#"{"format": "roofmark.record", "devices": 3, "version": 2}"#.into(),
            "version 2 record",
            "Upgrade",
        ),
        (MINIMAL.replace("\"version\": 1", "\"version\": \"1\""), "no valid `version`", "whole number"),
        (MINIMAL.replace("roofmark.record", "other"), "not a roofmark record", "roofmark run"),
        ("[1, 2]".into(), "not a roofmark record", "roofmark run"),
        (MINIMAL[..MINIMAL.find("\"uuid\"").unwrap()].into(), "line 8", "cut off"),
        (MINIMAL.replace("null,\n", "null\n"), "line 5", "not valid JSON"),
        (MINIMAL.replace("\"value\": 7.6e14", "\"value\": \"fast\""), "line 13", "roofmark schema"),
    ];
    for (text, fault, remedy) in cases {
        let error = read(&text).unwrap_err();
        assert!(error.contains("run.json") && error.contains(fault) && error.contains(remedy), "{error}");
    }
}

#[test]
fn a_record_over_the_limit_is_refused_unread() {
    let huge = tempfile::NamedTempFile::new().unwrap();
    huge.as_file().set_len(257 << 20).unwrap();
    assert!(file::read(huge.path()).unwrap_err().to_string().contains("256 MiB"));
    fs::write(&huge, MINIMAL).unwrap();
    huge.as_file().set_len((4 << 30) + 1).unwrap();
    assert!(file::read(huge.path()).unwrap_err().to_string().contains("4 GiB"));
}

#[test]
fn a_large_record_holds_each_sheet_once_and_opens_with_all_of_them() {
    let [h100, b200] =
        ["h100-sxm", "b200"].map(|id| std::sync::Arc::new(roofmark::domain::spec::load(id).unwrap()));
    let mut smaller = (*h100).clone();
    smaller.memory = None;
    let device = |number: usize| {
        let sheet = match number {
            7 => None,
            8 => Some(smaller.clone().into()),
            _ => Some([&h100, &b200][number % 2].clone()),
        };
        let spec = sheet.as_ref().and_then(|sheet| sheet.id.clone());
        Device { id: format!("cuda:{number}"), spec, sheet, ..Device::default() }
    };
    for (count, sheets) in [(1024, 1023), (1025, 4)] {
        let record = Record::new(Vec::new(), (0..count).map(device).collect());
        let text = file::to_json(&record);
        assert_eq!(text.matches("\"sheet\": {").count(), sheets);
        assert!(read(&text).unwrap() == record);
    }
}

#[test]
fn the_published_schema_is_current_and_requires_the_keys_that_are_always_written() {
    let printed = Folder::new().run("schema").exits(0).stdout;
    let published = include_str!("../../docs/record.schema.json");
    assert!(printed == published, "run `roofmark schema > docs/record.schema.json`");

    let schema: Value = serde_json::from_str(published).unwrap();
    let written: Value = serde_json::from_str(&file::to_json(&read(MINIMAL).unwrap())).unwrap();
    for (schema, object) in
        [(&schema, &written), (&schema["$defs"]["Measurement"], &written["measurements"][0])]
    {
        let required = schema["required"].as_array().unwrap();
        for key in object.as_object().unwrap().keys() {
            assert!(required.contains(&key.as_str().into()), "{key} is not required");
        }
    }
}

#[test]
fn nothing_exists_until_it_is_saved_and_each_save_replaces_the_last() {
    let root = Folder::new();
    let folder = root.path("new/folder");
    let destination = Destination::for_record(Some(&folder.join("{host}.json")), "../node 7", "now").unwrap();
    assert_eq!(root.listing("new/folder"), [""; 0]);
    destination.save_record(&named("first")).unwrap();
    destination.save_record(&named("second")).unwrap();
    destination.save_plot("<svg/>").unwrap();
    assert_eq!(root.listing("new/folder"), ["node-7.json", "node-7.svg"]);
    assert_eq!(name_in(destination.record_path()), "second");
}

/// The only test here that depends on the working folder.
#[test]
fn runs_that_start_in_the_same_second_get_a_pair_of_names_each() {
    let folder = tempdir().unwrap();
    std::env::set_current_dir(&folder).unwrap();
    let [first, second] = [(); 2].map(|()| Destination::for_record(None, "node/7", "12:00:00").unwrap());
    first.save_record(&named("first")).unwrap();
    second.save_record(&named("second")).unwrap();
    second.save_plot("<svg/>").unwrap();
    first.save_plot("<svg/>").unwrap();
    for (run, stem, name) in [(first, "node-7-12-00-00", "first"), (second, "node-7-12-00-00-2", "second")] {
        assert_eq!(run.record_path(), Path::new(&format!("results/{stem}.json")));
        assert_eq!(run.plot_path().unwrap(), Path::new(&format!("results/{stem}.svg")));
        assert_eq!(name_in(run.record_path()), name);
    }
    std::env::set_current_dir(env!("CARGO_MANIFEST_DIR")).unwrap();
}

#[test]
fn a_place_that_cannot_be_written_is_refused_at_once() {
    let folder = Folder::new();
    let path = |name: &str| folder.path(name);
    fs::write(path("file"), "").unwrap();
    symlink("loop", path("loop")).unwrap();
    assert!(std::process::Command::new("mkfifo").arg(path("pipe")).status().unwrap().success());
    let cases = [
        (path("."), "it is a folder"),
        (path("missing/"), "it is a folder"),
        (path("file/run.json"), "is not a folder"),
        (path(&"n".repeat(300)), "too long"),
        (path("loop"), "loop."),
        (path("pipe"), "not a regular file"),
    ];
    for (out, cause) in cases {
        let error = Destination::for_record(Some(&out), "node-7", "now").err().unwrap().to_string();
        assert!(error.contains(cause) && error.contains("--out"), "{error}");
    }
    assert_eq!(folder.listing("."), ["file", "loop", "pipe"]);
    assert!(path("pipe").metadata().unwrap().file_type().is_fifo());
}

#[test]
fn a_record_sent_to_the_null_device_has_no_plot() {
    let destination = destination(Path::new("/dev/null"));
    assert_eq!(destination.plot_path(), None);
    destination.save_record(&named("lost")).unwrap();
    assert!(fs::metadata("/dev/null").unwrap().file_type().is_char_device());
}

#[test]
fn a_symlink_is_written_through_even_before_its_target_exists() {
    let folder = tempdir().unwrap();
    let link = folder.path().join("latest.json");
    symlink("real.json", &link).unwrap();
    for name in ["first", "second"] {
        save_run(&link, name);
        assert!(link.is_symlink());
        assert_eq!(name_in(&folder.path().join("real.json")), name);
    }
}

#[test]
fn only_the_untouched_plot_of_the_replaced_record_is_overwritten() {
    let folder = tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    let out = path("x.json");
    fs::write(path("x.svg"), "a drawing").unwrap();
    assert_eq!(save_run(&out, "first"), "x-2.svg");
    assert_eq!(save_run(&out, "second"), "x-2.svg");
    assert_eq!(fs::read_to_string(path("x.svg")).unwrap(), "a drawing");

    let plot = fs::read_to_string(path("x-2.svg")).unwrap();
    assert!(plot.starts_with("<svg>second</svg>"));
    fs::write(path("x-2.svg"), plot.replace("second", "annotated")).unwrap();
    assert_eq!(save_run(&out, "third"), "x-3.svg");

    fs::rename(&out, path("kept.json")).unwrap();
    assert_eq!(save_run(&out, "fourth"), "x-4.svg");
}

#[test]
fn a_record_named_like_a_plot_is_not_clobbered_by_its_plot() {
    let folder = tempdir().unwrap();
    let out = folder.path().join("x.svg");
    for name in ["first", "second"] {
        assert_eq!(save_run(&out, name), "x-2.svg");
        assert_eq!(name_in(&out), name);
    }
}
