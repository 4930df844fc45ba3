//! What is measured and recommended, and what is refused.

use serde_json::{Value, json};

use crate::energy::node::{Node, codes};
use crate::support::{Folder, assert_says, items, row};

#[track_caller]
fn assert_near(found: &Value, expected: f64) {
    let found = found.as_f64().unwrap();
    assert!((found / expected - 1.0).abs() < 0.03, "{found} should be about {expected}");
}

#[test]
fn joules_are_the_modelled_power_over_the_modelled_rate() {
    let node = Node::of("h100-sxm");
    let ran = node.run("may-set-limit", "energy --seconds 2 --name mine --strict --out e.json").exits(0);
    let record = node.folder.json("e.json");
    assert_eq!((&record["verdict"], &record["name"]), (&json!("pass"), &json!("mine")));
    let energy = &record["energy"];
    assert_near(&energy["idle"][0]["power"], 70.0);
    assert_eq!(energy["idle"][0]["method"], "energy counter");
    for (id, per, watts, rate) in [
        ("gemm/bf16", "FLOP", 696.5, 798e12),
        ("gemm/fp32", "FLOP", 595.0, 51e12),
        ("gemm/int8", "OP", 696.5, 1450e12),
        ("memory/triad", "B", 420.0, 2975e9),
    ] {
        let cost = items(&energy["costs"]).iter().find(|cost| cost["benchmark"] == id).expect(id);
        assert_eq!(cost["per"], per);
        assert_near(&cost["joules"], watts / rate);
        assert_near(&cost["joules_above_idle"], (watts - 70.0) / rate);
        assert_says(&row(&ran.stdout, id), &format!("pJ/{per}"));
    }
    assert_eq!(items(&energy["costs"]).len(), 11);
    assert_says(&node.folder.read("e.svg"), "memory/triad");
    roxmltree::Document::parse(&node.folder.read("e.svg")).unwrap();
    // Not even with the right to.
    assert!(node.limits_set(0).is_empty() && !node.folder.path("state").exists());
}

#[test]
fn a_sweep_recommends_limits_and_blames_no_gpu_for_them() {
    let node = Node::of("2xh100-sxm");
    let line =
        "energy --seconds 2 --power-limits 400W,680W,0.6kW,700W,300W,400W --overhead 200W --out e.json";
    let ran = node.run("may-set-limit,slow=0.93@1:gemm-bf16", line).exits(0);
    let record = node.folder.json("e.json");
    assert_eq!(codes(&record), [""; 0]);
    let sweep = &record["energy"]["sweep"];
    let advice = &sweep["recommendations"][0];
    let limits =
        ["original", "most_efficient", "keeps_speed", "fixed_site_power"].map(|aim| &advice[aim]["limit"]);
    assert_eq!(limits, [700.0, 300.0, 680.0, 400.0]);
    assert_near(&advice["most_efficient"]["power"], 300.0);
    let (pacing, cap) = (&sweep["pacing"], &sweep["pacing"]["caps"][0]);
    assert_eq!((&pacing["slowest"], &cap["device"]), (&json!("cuda:1"), &json!("cuda:0")));
    assert_eq!(cap["measured"]["limit"], 680.0);
    // The doubles' clock goes as the limit to the power of 0.655.
    assert_near(&cap["interpolated"], 696.5 * 0.93f64.powf(1.0 / 0.655));
    for part in ["interpolated limit", "(Perseus) up to 30%", "assumes 200 W", "as it was found"] {
        assert_says(&ran.stdout, part);
    }
    assert_says(&node.folder.read("e.svg"), "300 W: most efficient");
    assert_eq!([node.limits_set(0), node.limits_set(1)], [[700, 680, 600, 400, 300, 700]; 2]);
    assert!(sweep["restored"] == true && node.saved_limits().is_empty());
}

#[test]
fn a_wrong_result_under_a_cap_fails_and_the_limit_is_restored() {
    let node = Node::of("h100-sxm");
    let ran =
        node.run("may-set-limit,flip:capped", "energy --seconds 2 --power-limits 400W,500W --json").exits(1);
    assert_eq!(codes(&ran.json()), ["wrong-result", "sweep-unfinished"]);
    assert_eq!(ran.json()["energy"]["sweep"]["recommendations"], json!([]));
    assert_eq!(node.limits_set(0), [700, 500, 700]);
}

#[test]
fn without_a_sensor_nothing_is_measured_and_the_remedy_is_named() {
    let node = Node::of("h100-sxm");
    for flags in ["", "--power-limits 400W"] {
        let ran = node.run("nvml-mismatch", &format!("energy --seconds 1h {flags} --out e.json")).exits(3);
        assert_says(&ran.stdout, "No power sensor: NVML gives no power");
        let record = node.folder.json("e.json");
        assert_eq!((&record["verdict"], &record["measurements"]), (&json!("incomplete"), &json!([])));
    }
}

#[test]
fn limits_that_cannot_be_set_are_refused_before_any_work_or_change() {
    for (gpus, faults, limits, remedy) in [
        ("h100-sxm", "", "400W", "needs root"),
        ("2xh100-sxm", "may-set-limit@0", "400W", "cuda:1: that needs root"),
        ("h100-sxm", "may-set-limit", "400W,701W", "from 200 W to 700 W, not 701 W"),
        ("h100-sxm,a100", "may-set-limit", "500W", "to 400 W, not 500 W"),
        ("h100-sxm", "may-set-limit,other-process", "400W", "is in use"),
    ] {
        let node = Node::of(gpus);
        let line = format!("energy --seconds 1h --power-limits {limits} --out e.json");
        assert_says(&node.run(faults, &line).refusal(), remedy);
        assert!(node.limits_set(0).iter().all(|limit| *limit == 700));
        assert!(node.saved_limits().is_empty() && !node.folder.path("e.json").exists());
    }
}

#[test]
fn a_mig_instance_is_not_measured_and_its_board_s_limit_is_left_alone() {
    let node = Node::of("h100-mig");
    let ran = node.run("may-set-limit", "energy --seconds 1h --power-limits 400W --out e.json").exits(3);
    assert_says(&ran.stdout, "whole GPU");
    assert!(node.limits_set(0).is_empty());
}

#[test]
fn bad_values_are_refused() {
    for (flags, remedy) in [
        ("--power-limits 400W,lots", "700 W"),
        ("--power-limits 0W", "1 W at least"),
        ("--power-limits -400W", "--power-limits"),
        ("--power-limits 400GB", "700 W"),
        ("--overhead 300W", "--power-limits"),
        ("--seconds 0.5", "2 s at least"),
    ] {
        assert_says(&Folder::new().run(&format!("energy {flags}")).refusal(), remedy);
    }
}
