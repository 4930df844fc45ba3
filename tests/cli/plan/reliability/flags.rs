//! What each flag does to the answer, and what is refused.

use crate::support::full_node::case;
use roofmark::domain::record::{self, Finding, Measurement, Record, Severity, Status};
use serde_json::json;

use super::{DAY, assert_reads, number, origin, plan, plan_in};
use crate::support::{Folder, assert_close, row};

const CLUSTER: &str = "--chips 4096 --mtbf 4h";

#[test]
fn no_failure_gives_a_lower_bound() {
    let flags = "--chips 64 --failures 0 --over 30d";
    let answer = plan(flags);
    assert_reads(&answer, "/mtbf_seconds", DAY, "10.01");
    assert_eq!(answer["mtbf_is_lower_bound"], true);
    assert!(answer["mtbf_interval"]["high_seconds"].is_null());
    let screen = Folder::new().run(&format!("plan reliability {flags}")).exits(0).stdout;
    assert!(row(&screen, "MTBF").starts_with("MTBF At least 10.01 days"), "{screen}");
}

#[test]
fn defaults_are_marked() {
    let answer = plan("--chips 1000 --restart 10m");
    assert_close(number(&answer, "/mtbf_chip_hours"), 50_000.0);
    assert_eq!(
        ["MTBF", "checkpoint time", "restart time"].map(|name| origin(&answer, name)),
        ["default", "default", "given"]
    );
}

#[test]
fn each_tier_keeps_more_than_the_last() {
    let goodput = |mode| number(&plan(&format!("{CLUSTER} --checkpoint 10m --mode {mode}")), "/goodput");
    let [blocking, asynchronous, tiered] = ["blocking", "async", "tiered"].map(goodput);
    assert!(
        blocking + 0.1 < asynchronous && asynchronous + 0.02 < tiered,
        "{blocking} {asynchronous} {tiered}"
    );
}

#[test]
fn stragglers_spares_and_a_price_all_count() {
    let plain = number(&plan(CLUSTER), "/goodput");
    assert_close(number(&plan(&format!("{CLUSTER} --stragglers 5%")), "/goodput"), 0.95 * plain);
    assert_close(number(&plan(&format!("{CLUSTER} --spares 0 --repair 4h")), "/goodput"), plain / 2.0);
    let ample = plan(&format!("{CLUSTER} --spares 128 --price 2.50"));
    assert_close(number(&ample, "/paid_goodput"), 0.8 * plain);
    assert_close(number(&ample, "/point_cost_per_day"), 5120.0 * 0.24 * 2.5);
}

#[test]
fn the_simulation_takes_over_near_the_checkpoint_time_and_repeats_with_its_seed() {
    assert_eq!(plan(CLUSTER)["goodput_basis"], "formula");
    let [first, again, other] =
        [1, 1, 2].map(|seed| plan(&format!("--mtbf 10m --checkpoint 8m --seed {seed}")));
    assert_eq!(first["goodput_basis"], "simulation");
    assert_eq!(first["goodput"], first["modes"][0]["simulated_goodput"]);
    assert_eq!(first, again);
    assert_ne!(first["goodput"], other["goodput"]);
}

#[test]
fn a_record_of_storage_gives_the_checkpoint_and_the_restart() {
    let folder = Folder::new();
    let save = |status| {
        let result = |(id, rate): (&str, f64)| Measurement {
            case: case(id, json!({})),
            status,
            value: Some(rate),
            ..Measurement::default()
        };
        let measurements = [("storage/write", 2e9), ("storage/read", 5e9)].map(result).into();
        let findings = vec![Finding::new("in-memory".into(), Severity::Warn, &[], "Not a disk.")];
        folder.write(
            "disk.json",
            record::file::to_json(&Record { measurements, findings, ..Record::new(Vec::new(), Vec::new()) }),
        );
    };
    let flags = format!("{CLUSTER} --checkpoint-size 1TB --from disk.json --writers 4");
    save(Status::Ok);
    let measured = plan_in(&folder, &flags);
    assert_eq!(measured["goodput"], plan(&format!("{CLUSTER} --checkpoint 125s --restart 350s"))["goodput"]);
    assert_eq!(origin(&measured, "checkpoint time"), "measured");
    let notes = measured["notes"].to_string();
    assert!(notes.contains("disk.json: Not a disk.") && notes.contains("4 nodes each"), "{notes}");
    save(Status::WrongResult);
    assert!(
        folder
            .run(&format!("plan reliability {flags}"))
            .refusal()
            .contains("no valid result for storage/write")
    );
}

#[test]
fn impossible_input_is_refused_with_its_reason() {
    for (flags, reason) in [
        ("", "say how often the cluster fails"),
        ("--chips 8 --mtbf 0", "above zero"),
        ("--chips 8 --mtbf -3h", "negative"),
        ("--chips 0 --mtbf 3h", "from 1 to"),
        ("--chips 8 --failures 3", "--over"),
        ("--chips 8 --over 3d", "--failures"),
        ("--chips 8 --failures 3 --over 0d", "above zero"),
        ("--chips 8 --failures 3 --over 3d --mtbf 1h", "cannot be used with"),
        ("--chips 8 --checkpoint 30m --every 30m", "no time for work"),
        ("--mtbf 3h --scale-to 64", "needs --chips"),
        ("--chips 8 --stragglers 0.05", "0.05% or 5%"),
        ("--chips 8 --stragglers NaN", "percentage"),
        ("--chips 8 --memory-share 100%", "percentage"),
        ("--chips 8 --price 25000", "purchase"),
        ("--chips 8 --out plot.png", ".svg"),
        ("gone.txt", "does not exist"),
    ] {
        let message = Folder::new().run(&format!("plan reliability {flags}")).refusal();
        assert!(message.contains(reason), "{flags}: {message}");
    }
}

#[test]
fn extremes_give_numbers_on_the_screen_and_in_the_plot() {
    for flags in [
        "--chips 1 --mtbf 1ms --scale-to 16777216 --checkpoint 365000d --spares 3 --price 1",
        "--chips 16777216 --mtbf 365000d --scale-to 1 --checkpoint 1ms --restart 0 --repair 0",
        "--chips 8 --failures 10000000 --over 1s --every 365000d --confidence 99.99%",
    ] {
        let folder = Folder::new();
        let screen = folder.run(&format!("plan reliability {flags} --out plot.svg")).exits(0).stdout;
        let plot = folder.read("plot.svg");
        roxmltree::Document::parse(&plot).unwrap();
        assert!(
            [&screen, &plot].iter().all(|text| !text.contains("NaN") && !text.contains("inf")),
            "{screen}"
        );
        assert!((0.0..=1.0).contains(&number(&plan(flags), "/goodput")));
    }
}
