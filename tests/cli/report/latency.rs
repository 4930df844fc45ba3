//! A made-up benchmark that no code knows of, and in which lower is better.

use roofmark::analysis::judge;
use roofmark::domain::benchmark::{BenchmarkId, Metric};
use roofmark::domain::record::{Measurement, Record, Verdict};

use crate::report::{assert_has, page_of, save};
use crate::support::{Folder, assert_close, assert_says, fleet, items, number};

/// Each GPU takes `usual` nanoseconds, but for cuda:5.
fn node(host: &str, usual: f64, of_gpu_5: f64) -> Record {
    let model = fleet::host(host);
    let mut record = Record { name: Some(host.into()), ..Record::new(model.hosts, model.devices) };
    for device in &record.devices {
        let blank = Measurement::of(BenchmarkId::from("made-up/latency"), std::slice::from_ref(&device.id));
        let blank = Measurement { metric: Metric::Latency, headline: true, ..blank };
        let time = 1e-9 * if device.id == "cuda:5" { of_gpu_5 } else { usual };
        record.measurements.push(blank.with_samples(vec![time; 5]));
    }
    judge(record)
}

#[test]
fn the_gpu_that_takes_longer_fails_and_is_shown() {
    assert!(node("quick", 400.0, 200.0).verdict < Verdict::Incomplete);
    let folder = Folder::new();
    save(&folder, "slow.json", &node("slow", 400.0, 800.0));
    let screen = folder.run("report slow.json").exits(0).stdout;
    assert_says(&screen, "made-up/latency - 400 ns - - on cuda:5 800 ns - - fail");
    assert_says(&screen, "cuda:5 is 50% slower than the others in made-up/latency, at 800 ns.");
    assert_has(&page_of(&folder, "slow.json"), &["800 ns", "The median is 400 ns."]);
}

#[test]
fn the_shorter_time_wins_a_comparison_and_a_longer_one_is_a_regression() {
    let folder = Folder::new();
    save(&folder, "a.json", &node("a", 400.0, 400.0));
    save(&folder, "b.json", &node("b", 200.0, 200.0));
    let answer = folder.run("compare a.json b.json --json").exits(0).json();
    assert_close(number(&answer["summary"][1]["relative"]), 2.0);
    assert_eq!(answer["winners"]["result"]["chip"], "b");
    folder.run("compare a.json b.json --threshold 5%").exits(0);
    folder.run("compare b.json a.json --threshold 5%").exits(1);
}

#[test]
fn the_host_that_takes_longer_is_the_outlier_of_a_fleet() {
    let folder = Folder::new();
    for (host, time) in [("a", 400.0), ("b", 400.0), ("c", 400.0), ("d", 800.0)] {
        save(&folder, &format!("{host}.json"), &node(host, time, time));
    }
    let answer = folder.run("fleet . --json").exits(1).json();
    assert_eq!((answer["exclude"].as_str(), items(&answer["outliers"]).len()), (Some("d"), 8));
    assert_says(&folder.run("fleet .").stdout, "50% of the median, 800 ns against 400 ns.");
}
