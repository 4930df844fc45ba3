//! `roofmark run` on the CPU. No test here depends on how fast or how quiet the machine is.

use std::collections::BTreeMap;

use roofmark::base::stats::median;
use serde_json::{Value, json};

use crate::support::{BINARY, Folder, assert_close, items, number, row};

fn assert_has_keys(object: &Value, keys: &str) {
    for key in keys.split_whitespace() {
        assert!(object.get(key).is_some(), "{key} is missing from {object}");
    }
}

/// What one operation adds to a rate, worked out afresh from the parameters.
fn counted(point: &Value) -> f64 {
    let param = |key: &str| number(&point["params"][key]);
    let link_share = || (param("ranks") - 1.0) / param("ranks");
    match point["id"].as_str().unwrap().split_once('/').unwrap() {
        ("gemm", _) => 2.0 * param("m") * param("n") * param("k"),
        ("intensity", _) => 2.0 * param("bytes") * param("intensity"),
        ("memory", "copy") => 2.0 * param("bytes"),
        ("memory", "triad") => 3.0 * param("bytes"),
        ("collective", "all-reduce") => 2.0 * link_share() * param("bytes"),
        ("collective", _) => link_share() * param("bytes"),
        _ => param("bytes"),
    }
}

fn assert_consistent(point: &Value) {
    let (id, value, seconds) =
        (point["id"].as_str().unwrap(), number(&point["value"]), number(&point["seconds"]));
    let samples: Vec<f64> = items(&point["samples"]).iter().map(number).collect();
    assert_eq!(
        json!([point["checked"], point["statistic"], point["tool"]]),
        json!([true, "median", "roofmark"])
    );
    let best = number(&point["best"]);
    let is_no_better = |sample: &f64| if point["unit"] == "s" { *sample >= best } else { *sample <= best };
    assert!(samples.len() >= 3 && samples.iter().all(is_no_better), "{point}");
    assert_close(value, median(&samples).unwrap());
    if point["unit"] == "s" {
        // Each load is of one word.
        return assert_close(seconds / value, number(&point["work"]["bytes"]) / 4.0);
    }
    assert_close(value * seconds, counted(point));
    if id.starts_with("collective") {
        assert_close(number(&point["algorithm_bandwidth"]) * seconds, number(&point["params"]["bytes"]));
    } else {
        let kind = if point["unit"] == "B/s" { "bytes" } else { "flops" };
        assert_close(number(&point["work"][kind]), counted(point));
    }
    match point["spec"].as_f64() {
        Some(spec) => assert_close(number(&point["ratio"]), value / spec),
        None => assert_eq!(json!([point["ratio"], point["verdict"]]), json!([null, "unjudged"])),
    }
    if id.starts_with("transfer") || id.starts_with("collective") {
        assert!(point["spec"].is_null(), "a CPU has no link: {point}");
    }
}

fn assert_whole(record: &Value) {
    assert_has_keys(record, "format version name hosts devices measurements findings verdict");
    assert_has_keys(&record["devices"][0], "id host backend name uuid pci spec");
    items(&record["findings"])
        .iter()
        .for_each(|note| assert_has_keys(note, "code severity devices time message"));
    assert_eq!(json!([record["format"], record["version"]]), json!(["roofmark.record", 1]));
    assert!(record["verdict"] == "pass" || record["verdict"] == "warn", "{}", record["findings"]);

    let mut headlines = BTreeMap::new();
    for point in items(&record["measurements"]) {
        assert_has_keys(point, "id devices params tool status checked headline unit value statistic best");
        assert_has_keys(point, "samples seconds spec spec_key ratio verdict");
        *headlines.entry(format!("{} {}", point["id"], point["devices"])).or_insert(0) +=
            u32::from(point["headline"] == true);
        match point["status"].as_str().unwrap() {
            "ok" => assert_consistent(point),
            "unsupported" => assert!(point["reason"].is_string() && point["value"].is_null(), "{point}"),
            _ => panic!("{point}"),
        }
    }
    assert!(headlines.values().all(|count| *count == 1), "{headlines:?}");
}

#[test]
fn a_run_shows_one_screen_and_saves_a_whole_record_with_its_plot() {
    let folder = Folder::for_measuring();
    let ran = folder.run("run --backend cpu --quick --seconds 2ms --shape 256").exits(0);
    let [report, record, plot] = &folder.listing("results")[..] else {
        panic!("{:?}", folder.listing("results"))
    };
    assert_eq!(row(&ran.stdout, "Record:"), format!("Record: results/{record}"));
    assert_eq!(row(&ran.stdout, "Report:"), format!("Report: results/{report}"));
    assert_eq!(row(&ran.stdout, "Plot:"), format!("Plot: results/{plot}"));
    assert!(row(&ran.stdout, "transfer/h2d").contains("- - unjudged") && ran.stdout.contains("(host copy)"));
    assert!(row(&ran.stdout, "Ridge,").contains("fp64") && ran.stderr.contains("gemm/fp32 on cpu:0"));
    assert!(!(ran.stdout.clone() + &ran.stderr).contains(['\u{1b}', '\r']), "colour or a bar in a pipe");

    let plot = folder.read(&format!("results/{plot}"));
    assert!(roxmltree::Document::parse(&plot).unwrap().root_element().has_tag_name("svg"));
    folder.run(&format!("roofline results/{record}")).exits(0);

    let record = folder.json(&format!("results/{record}"));
    assert_whole(&record);
    let headlines = items(&record["measurements"]).iter().filter(|point| point["headline"] == true);
    assert_eq!(headlines.clone().count(), 22);
    headlines.for_each(|point| assert!(ran.stdout.contains(point["id"].as_str().unwrap()), "{point}"));
    assert!(ran.stdout.contains(&format!("\n{}  ", record["verdict"].as_str().unwrap().to_uppercase())));
}

#[test]
fn full_adds_sweeps_whose_largest_size_is_the_headline() {
    let folder = Folder::for_measuring();
    let screen =
        folder.run("run transfer/h2d --backend cpu --full --seconds 1ms --out run.json").exits(0).stdout;
    assert!(screen.starts_with("transfer on cpu:0: rate and time\n"), "{screen}");
    let record = folder.json("run.json");
    assert_whole(&record);
    let point = |point: &Value| json!([point["params"]["bytes"], point["headline"]]);
    let expected = (0..=10).map(|step| json!([64 << (2 * step), step == 10]));
    assert_eq!(Vec::from_iter(items(&record["measurements"]).iter().map(point)), Vec::from_iter(expected));
}

#[test]
fn a_named_size_turns_the_sweep_off_and_json_is_the_saved_record() {
    let folder = Folder::for_measuring();
    let line =
        "run GEMM/fp32,memory/read --backend cpu --full --shape 33x1x7 --bytes 1kB --seconds 2ms --json";
    let record = folder.run(&format!("{line} --name trial --out {{host}}/run.json")).exits(0).json();
    assert_eq!(record, folder.json(&format!("{}/run.json", folder.listing(".")[0])));
    assert_eq!(record["name"], "trial");
    assert_whole(&record);
    let params = Value::from_iter(items(&record["measurements"]).iter().map(|point| point["params"].clone()));
    assert_eq!(params, json!([{"m": 33, "n": 1, "k": 7}, {"bytes": 1000}]));
}

#[test]
fn a_cpu_far_under_a_sheet_warns_and_only_strict_makes_that_status_1() {
    let folder = Folder::for_measuring();
    folder.write("chip.toml", "name = 'Dream'\n[peak]\nfp32 = '1000 PFLOP/s'\n");
    for (flag, code) in [("", 0), ("--strict", 1)] {
        let line =
            format!("run gemm/fp32 --backend cpu --shape 64 --seconds 2ms --spec chip.toml --json {flag}");
        let record = folder.run(&line).exits(code).json();
        let point = &record["measurements"][0];
        assert_eq!(json!([record["verdict"], record["devices"][0]["spec"]]), json!(["warn", "Dream"]));
        assert_eq!(
            json!([point["spec"], point["spec_key"], point["verdict"]]),
            json!([1e18, "peak.fp32", "warn"])
        );
    }
}

#[test]
fn what_is_unsupported_counts_only_when_asked_for_by_its_full_id() {
    let folder = Folder::for_measuring();
    let flags = "--backend cpu --shape 8 --seconds 1ms --json";
    folder.run(&format!("run gemm {flags}")).exits(0);
    let record = folder.run(&format!("run gemm/fp32 gemm/fp4 {flags}")).exits(3).json();
    assert_eq!(
        json!([record["verdict"], record["findings"][0]["code"]]),
        json!(["incomplete", "unsupported"])
    );
    assert_eq!(folder.listing("results").len(), 6, "the second run must not replace the first");
}

#[test]
fn the_record_is_saved_when_nobody_reads_the_output() {
    let folder = Folder::for_measuring();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = folder.command(BINARY);
    command.args("run memory/copy --backend cpu --bytes 64KiB --seconds 2ms --out run.json".split(' '));
    assert!(command.stdout(writer.try_clone().unwrap()).stderr(writer).status().unwrap().success());
    assert_whole(&folder.json("run.json"));
}

#[test]
fn the_memory_test_and_the_host_run_on_a_cpu_when_named() {
    let line = "run memory/integrity host --backend cpu --bytes 1MiB --seconds 2ms --json";
    let record = Folder::for_measuring().run(line).exits(0).json();
    assert_eq!(items(&record["devices"]).len(), 1);
    for (id, unit) in [("memory/integrity", "B/s"), ("host/triad", "B/s"), ("host/latency", "s")] {
        let mut results = items(&record["measurements"]).iter();
        let result = results.find(|result| result["id"] == id && result["checked"] == true).unwrap();
        assert_eq!(
            json!([result["unit"], result["params"]["bytes"], result["spec"]]),
            json!([unit, 1 << 20, null])
        );
    }
    assert_eq!(record["measurements"][0]["verdict"], "pass");
}
