//! Faults that strike the second of two GPUs during a soak, through the test doubles.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::soak::ON_GPUS;
use crate::soak::entries;
use crate::soak::finding;
use crate::soak::findings;
use crate::soak::number;
use crate::soak::on_gpus;
use crate::soak::report;
use crate::support::Folder;
use crate::support::background::{Background, send, wait_for};

/// More launches than tuning takes, so that the fault comes under load.
const UNDER_LOAD: &str = "gemm:after=700000";

/// Soaks until the journal has an entry of the kind `until` that `is_it`, and the healthy GPU has
/// worked on after that.
fn soak(faults: &str, flags: &str, until: &str, is_it: impl Fn(&Value) -> bool) -> Value {
    let folder = Folder::for_measuring();
    let mut command = on_gpus(&folder, "2xh100-sxm", faults, &format!("{ON_GPUS} {flags}"));
    let soak = Background::spawn(&folder, &mut command);
    wait_for(until, || entries(&folder, until).iter().any(&is_it).then_some(()));
    let healthy = || entries(&folder, "sample").iter().filter(|sample| sample["device"] == "cuda:0").count();
    let before = healthy();
    wait_for("the healthy GPU to go on", || (healthy() >= before + 3).then_some(()));
    send(Signal::TERM, soak.supervisor());
    let (code, record) = (soak.finish().code, report(&folder));
    assert_eq!(code, Some(if record["verdict"] == "fail" { 1 } else { 3 }));
    assert!(!folder.path("doubles/misuse.log").exists(), "{}", folder.read("doubles/misuse.log"));
    assert_eq!(
        (&record["measurements"][0]["id"], &record["measurements"][0]["status"]),
        (&json!("gemm/bf16"), &json!("ok"))
    );
    record
}

#[track_caller]
fn assert_found(record: &Value, code: &str, severity: &str, words: &str) {
    assert_eq!(finding(record, code, severity, words)["devices"], json!(["cuda:1"]));
}

#[test]
fn a_flipped_bit_and_dropped_work_are_wrong_results_with_no_rate() {
    for (fault, words) in [("flip", "were wrong."), ("drop", "of those never written.")] {
        let record = soak(&format!("{fault}@1:{UNDER_LOAD}"), "", "sample", |sample| sample["wrong"] != 0);
        assert_found(&record, "wrong-result", "fail", words);
        assert!(record["measurements"][1]["value"].is_null() && record["verdict"] == "fail");
    }
}

#[test]
fn without_stop_on_error_a_faulty_device_goes_on_and_still_fails() {
    let first = std::cell::OnceCell::new();
    let is_late = |sample: &Value| {
        sample["wrong"] != 0 && number(&sample["time"]) > first.get_or_init(|| number(&sample["time"])) + 0.2
    };
    let record = soak(&format!("flip@1:{UNDER_LOAD}"), "", "sample", is_late);
    assert!(record["verdict"] == "fail" && findings(&record, "load-stopped").is_empty());
}

#[test]
fn stop_on_error_stops_that_device_alone() {
    let record = soak(&format!("flip@1:{UNDER_LOAD}"), "--stop-on-error", "stop", |_| true);
    assert_found(&record, "load-stopped", "info", "--stop-on-error");
    assert_eq!(record["verdict"], "fail");
}

#[test]
fn a_device_that_dies_or_hangs_fails_the_soak_and_the_others_go_on() {
    for (fault, words) in [("hang", "no progress"), ("crash", "signal 11"), ("fall-off", "719")] {
        let record = soak(&format!("{fault}@1:{UNDER_LOAD}"), "--timeout 4s", "stop", |_| true);
        assert_found(&record, "device-died", "fail", words);
        if fault == "fall-off" {
            assert_found(&record, "xid", "fail", "Xid 79");
        }
    }
}

#[test]
fn a_load_that_cannot_start_is_not_blamed_on_the_device() {
    let record = soak("allocation-fails=16@1", "", "stop", |_| true);
    assert_found(&record, "device-unusable", "incomplete", "cannot allocate");
    assert_eq!(record["verdict"], "incomplete");
}

#[test]
fn new_memory_errors_and_xids_are_found() {
    let faults = format!("ecc-uncorrected@1:{UNDER_LOAD},xid=48@1:{UNDER_LOAD}");
    let record = soak(&faults, "", "sample", |sample| sample["uncorrected_errors"].as_u64() > Some(0));
    assert_found(&record, "ecc-uncorrected", "fail", "uncorrectable");
    assert_found(&record, "xid", "fail", "Xid 48");
}

#[test]
fn throttling_fails_beyond_its_tolerance_and_names_its_cause() {
    for (flags, severity) in [("", "fail"), ("--throttle-tolerance 1h", "info")] {
        let is_late = |sample: &Value| sample["device"] == "cuda:1" && number(&sample["time"]) > 2.0;
        let record = soak("thermal@1", flags, "sample", is_late);
        assert_found(&record, "throttling", severity, "heat (92 °C)");
        assert_found(&record, "straggler-cost", "warn", "A synchronous job on all 2");
    }
}

#[test]
fn a_device_past_the_temperature_limit_is_stopped() {
    let record = soak("thermal@1", "--max-temperature 85C", "stop", |_| true);
    assert_found(&record, "overheated", "fail", "92 °C, past --max-temperature 85 °C");
}
