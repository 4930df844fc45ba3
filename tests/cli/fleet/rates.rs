//! Which results are outliers, and which are never held against each other.

use roofmark::domain::benchmark::Family;
use roofmark::domain::record::{Measurement, Record, Verdict};
use serde_json::json;

use crate::fleet::assert_says;
use crate::fleet::fleet_of;
use crate::fleet::hosts;
use crate::fleet::saved;
use crate::support::fleet::{host, renamed, scattered, slowed};
use crate::support::{assert_close, full_node, items};

fn slow(name: &str, share: f64) -> Record {
    slowed(host(name), "gemm/bf16", "cuda:3", share)
}

fn bf16_of(mut record: Record, devices: usize) -> Record {
    record.measurements.retain(|result| result.id() == "gemm/bf16".into());
    record.measurements.truncate(devices);
    record
}

#[test]
fn a_slow_gpu_is_named_with_its_host() {
    let folder = saved(&[host("n1"), slow("n2", 0.8), host("n3")]);
    let answer = folder.run("fleet all --json").exits(1).json();
    let [outlier] = items(&answer["outliers"]) else { panic!("{answer}") };
    assert_eq!(
        json!([outlier["host"], outlier["device"], outlier["benchmark"]]),
        json!(["n2", "cuda:3", "gemm/bf16"])
    );
    assert_close(outlier["relative"].as_f64().unwrap(), 0.8);
    let screen = folder.run("fleet all").exits(1).stdout;
    assert_says(
        &screen,
        &["3 hosts with 8 x NVIDIA H100", "n2: gemm/bf16 on cuda:3 is at 80%", "--exclude=n2 FAIL"],
    );
    assert_eq!(folder.run("fleet all --exclude-list").exits(1).stdout, "n2\n");
    assert_eq!(folder.run("fleet all/1.json all/3.json --exclude-list").exits(0).stdout, "\n");
}

#[test]
fn identical_hosts_do_not_make_a_trifle_an_outlier() {
    assert_eq!(fleet_of(hosts(20).into_iter().chain([slow("x", 0.97)])).verdict, Verdict::Pass);
    assert_eq!(fleet_of(hosts(20).into_iter().chain([slow("x", 0.89)])).exclude, "x");
}

#[test]
fn a_few_hosts_of_one_gpu_each_are_enough() {
    let with = |shares: &[f64]| {
        let one = |(number, share): (u32, &f64)| {
            bf16_of(slowed(host(&format!("n{number}")), "gemm/bf16", "cuda:0", *share), 1)
        };
        fleet_of((1..).zip(shares).map(one))
    };
    assert_close(with(&[0.85, 1.0]).outliers[0].relative, 0.85);
    assert_eq!(with(&[0.95, 1.0]).verdict, Verdict::Pass);
    assert_eq!(with(&[1.0, 0.75, 1.2]).exclude, "n2");
    assert_eq!(with(&[0.6, 1.0, 0.6, 1.0]).exclude, "n1,n3");
    let mostly_slow = with(&[0.6, 0.6, 1.0]);
    assert_eq!((mostly_slow.verdict, mostly_slow.ahead), (Verdict::Warn, vec!["n3".to_owned()]));
    let alone = with(&[1.0]);
    assert_eq!((alone.verdict, alone.uncompared), (Verdict::Warn, vec!["n1".to_owned()]));
}

#[test]
fn thousands_of_sound_hosts_raise_no_alarm_and_hide_no_slow_one() {
    let model = bf16_of(host("model"), 8);
    for (deviation, share) in [(0.01, 0.85), (0.04, 0.6)] {
        let records = (0..2048).map(|number| {
            let record = scattered(renamed(&model, &format!("n{number}")), deviation, number);
            slowed(record, "gemm/bf16", "cuda:3", if number % 1000 == 7 { share } else { 1.0 })
        });
        let fleet = fleet_of(records);
        assert_eq!((fleet.exclude.as_str(), fleet.ahead.len()), ("n1007,n2007,n7", 0));
        assert!((fleet.distributions[0].spread / deviation - 1.0).abs() < 0.05);
    }
}

#[test]
fn small_sound_fleets_raise_no_alarm() {
    for (count, seed) in [2, 3, 5, 16].into_iter().flat_map(|count| (1..=5).map(move |seed| (count, seed))) {
        let records = (100 * seed..).zip(hosts(count)).map(|(seed, record)| scattered(record, 0.015, seed));
        assert_eq!(fleet_of(records).exclude, "", "{count} hosts, seed {seed}");
    }
}

#[test]
fn a_slow_third_of_the_fleet_does_not_mask_itself() {
    let all_slow =
        |record| (0..8).fold(record, |record, gpu| slowed(record, "gemm/bf16", &format!("cuda:{gpu}"), 0.8));
    let records = (0..)
        .zip(hosts(30))
        .map(|(seed, record)| scattered(if seed < 10 { all_slow(record) } else { record }, 0.01, seed));
    assert_eq!(fleet_of(records).exclude, "n1,n10,n2,n3,n4,n5,n6,n7,n8,n9");
}

#[test]
fn unlike_results_are_kept_apart_and_said_to_be() {
    let changes: [fn(&mut Record); 4] = [
        |record| record.devices.iter_mut().for_each(|device| device.name = "NVIDIA A100".into()),
        |record| record.devices.iter_mut().for_each(|device| device.backend = Some("wgpu".into())),
        |record| record.measurements.iter_mut().for_each(|result| crate::support::restate(result, "m", 256)),
        |record| record.measurements.iter_mut().for_each(|result| result.tool = Some("gpu-burn".into())),
    ];
    for change in changes {
        let mut other = bf16_of(slow("x", 0.3), 8);
        change(&mut other);
        let fleet = fleet_of(hosts(3).into_iter().chain([other]));
        assert_eq!((fleet.verdict, fleet.uncompared), (Verdict::Warn, vec!["x".to_owned()]));
    }
}

#[test]
fn the_winners_of_a_search_are_compared_whatever_their_shapes() {
    let sound = full_node::record("n1", |_| {});
    let mut other = slowed(renamed(&sound, "n2"), "gemm/bf16", "cuda:3", 0.8);
    let is_winner = |result: &&mut Measurement| result.headline && result.family() == Family::Gemm;
    other
        .measurements
        .iter_mut()
        .filter(is_winner)
        .for_each(|result| crate::support::restate(result, "k", 16_384));
    assert_eq!(fleet_of([sound, other]).outliers.len(), 1);
}

#[test]
fn a_pair_is_held_against_the_same_pair_elsewhere() {
    let narrow = |record| slowed(record, "transfer/p2p", "cuda:0", 0.2);
    assert_eq!(fleet_of(hosts(3).into_iter().map(narrow)).verdict, Verdict::Pass);
    let fleet = fleet_of(hosts(2).into_iter().chain([narrow(host("x"))]));
    assert_eq!((fleet.exclude.as_str(), fleet.outliers.len()), ("x", 7));
}
