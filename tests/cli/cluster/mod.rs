//! Jobs of several processes: under real launchers, on the test doubles, and by simulation.

mod domains;
mod gpus;
mod mpi;
mod projection;
mod simulation;
mod slurm;
mod verdicts;

use serde_json::Value;

use crate::support::{items, number};

const COLLECTIVES: [&str; 4] = ["all-reduce", "all-gather", "reduce-scatter", "all-to-all"];

/// The one finding with this code.
#[track_caller]
fn finding<'a>(record: &'a Value, code: &str) -> &'a Value {
    let found: Vec<_> = items(&record["findings"]).iter().filter(|finding| finding["code"] == code).collect();
    assert_eq!(found.len(), 1, "{code} in {:#}", record["findings"]);
    found[0]
}

#[track_caller]
fn assert_says(record: &Value, code: &str, words: &str) {
    let says =
        |finding: &Value| finding["code"] == code && finding["message"].as_str().unwrap().contains(words);
    assert!(items(&record["findings"]).iter().any(says), "{code}: {words} in {:#}", record["findings"]);
}

fn between_processes(record: &Value) -> Vec<&Value> {
    items(&record["measurements"]).iter().filter(|result| result["params"]["processes"].is_u64()).collect()
}

/// Every collective has a checked bandwidth, a latency and a tail for each of these ranks and nodes.
#[track_caller]
fn assert_whole_curves(record: &Value, groups: &[(u64, u64)]) {
    assert_ran_to_its_end(record);
    assert!(
        between_processes(record).iter().all(|result| result["status"] == "ok" && result["checked"] == true)
    );
    let curves = items(&record["cluster"]["curves"]);
    assert_eq!(curves.len(), COLLECTIVES.len());
    for (curve, name) in curves.iter().zip(COLLECTIVES) {
        let points = items(&curve["points"]);
        assert_eq!(curve["benchmark"], format!("collective/{name}"));
        let place = |point: &Value| (point["ranks"].as_u64().unwrap(), point["nodes"].as_u64().unwrap());
        assert_eq!(points.iter().map(place).collect::<Vec<_>>(), groups);
        for point in points {
            let kept = number(&point["bandwidth"]) / number(&points[0]["bandwidth"]);
            crate::support::assert_close(1.0 - number(&point["loss"]), kept);
            assert!(
                number(&point["latency"]) > 0.0
                    && number(&point["tail"]["p99"]) >= number(&point["tail"]["median"])
            );
        }
    }
}

/// Pretend nodes share this machine's cores, so one may lag, which fails the job or leaves it in doubt.
#[track_caller]
fn assert_ran_to_its_end(record: &Value) {
    let is_unfinished =
        |finding: &&Value| finding["severity"] == "incomplete" && finding["code"] != "straggler";
    assert_eq!(items(&record["findings"]).iter().find(is_unfinished), None);
    assert!(!between_processes(record).is_empty());
}
