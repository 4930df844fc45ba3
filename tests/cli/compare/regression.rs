//! Two records of one machine.

use serde_json::{Value, json};

use crate::compare::assert_says;
use crate::compare::compare_records;
use crate::compare::node;
use crate::compare::with;

fn machine(rates: &[f64]) -> Value {
    node("lab", "x", rates)
}

#[test]
fn a_drop_past_the_threshold_exits_1() {
    for (after, flags, status) in [
        (100.0, "", 0),
        (95.0, "", 0),
        (94.0, "", 1),
        (150.0, "", 0),
        (150.0, "--baseline 1", 1),
        (94.0, "--threshold 10%", 0),
        (97.0, "--threshold 2", 1),
        (97.0, "--threshold 0.02", 2),
    ] {
        compare_records(&[machine(&[100.0]), machine(&[after])], flags).exits(status);
    }
}

#[test]
fn the_median_does_not_hide_one_slow_device() {
    let ran = compare_records(&[machine(&[100.0; 4]), machine(&[100.0, 100.0, 80.0, 100.0])], "").exits(1);
    assert_says(&ran.stdout, "in 1 of 4 results (threshold 5%): gemm/bf16 on cuda:2 fell 20.0%.");
}

#[test]
fn a_lost_device_or_result_is_a_regression() {
    let wrong = with(machine(&[100.0; 2]), json!({"status": "wrong-result"}));
    for after in [machine(&[100.0]), machine(&[]), wrong] {
        let ran = compare_records(&[machine(&[100.0; 2]), after], "").exits(1);
        assert_says(&ran.stdout, "gemm/bf16 on cuda:1 no longer has a result");
    }
}

#[test]
fn a_drop_within_the_noise_is_a_warning() {
    let ran =
        compare_records(&[machine(&[100.0]), with(machine(&[90.0]), json!({"noise": 0.2}))], "").exits(0);
    assert_says(&ran.stdout, "warn: Past the threshold, but within the noise");
}

#[test]
fn two_machines_are_checked_only_when_asked() {
    let records = [machine(&[100.0]), node("other", "x", &[50.0])];
    assert_eq!(compare_records(&records, "--json").exits(0).json()["regression"], Value::Null);
    compare_records(&records, "--threshold 5%").exits(1);
    assert_says(&compare_records(&records[..1], "--threshold 5%").refusal(), "exactly two records");
}

#[test]
fn a_check_of_nothing_is_no_pass() {
    let records = [machine(&[100.0]), with(machine(&[100.0]), json!({"id": "gemm/fp8"}))];
    for flags in ["", "--threshold 5%"] {
        assert_says(&compare_records(&records, flags).exits(3).stdout, "No regression check was possible");
    }
}

#[test]
fn a_result_is_held_against_one_of_its_own_size() {
    let copy =
        |bytes: u64, rate| with(machine(&[rate]), json!({"id": "transfer/h2d", "params": {"bytes": bytes}}));
    let mut longer = copy(1 << 30, 150.0);
    compare_records(&[copy(1 << 20, 100.0), longer.clone()], "").exits(3);
    let point = with(copy(1 << 20, 50.0), json!({"headline": false}))["measurements"][0].take();
    longer["measurements"].as_array_mut().unwrap().push(point);
    assert_says(&compare_records(&[copy(1 << 20, 100.0), longer], "").exits(1).stdout, "fell 50.0%");
}
