//! What the terminal shows of a healthy node and of a faulty one, and that all of it fits 80 columns.

use roofmark::report::text::{paragraph, table};

use crate::report::{REAL_RECORD, assert_has, faulty_node, page_of, save, write_soak};
use crate::support::{Folder, assert_says, full_node};

#[test]
fn details_appear_where_something_is_wrong_or_when_they_are_asked_for() {
    let folder = Folder::new();
    save(&folder, "good.json", &full_node::record("good", |_| {}));
    save(&folder, "bad.json", &faulty_node("bad"));
    let screen = |arguments: &str| folder.run(&format!("report {arguments}")).exits(0).stdout;
    let (good, matrix) = (screen("good.json"), "GB/s, from/to");
    assert!(good.starts_with("8 x NVIDIA H100") && !good.contains(matrix), "{good}");
    assert!(good.lines().last().unwrap().starts_with("PASS  ") && good.lines().count() < 36, "{good}");
    assert_has(&screen("good.json --full"), &[matrix, "latency", "fast accumulation", "gemm on cuda:0"]);
    assert_has(&screen("bad.json"), &[matrix]);
}

#[test]
fn each_slow_gpu_has_its_own_rate_in_every_format() {
    let folder = Folder::new();
    let node = full_node::record("node", |result| match (&*result.id().to_string(), &*result.devices[0]) {
        ("gemm/bf16", "cuda:2") if result.headline => result.value = Some(400e12),
        ("gemm/bf16", "cuda:5") if result.headline => result.value = Some(500e12),
        _ => {}
    });
    save(&folder, "node.json", &node);
    let screen = folder.run("report node.json --out node.md").exits(0).stdout;
    assert_says(&screen, "0.75 on cuda:2 400 TFLOP/s 989.4 TFLOP/s 0.40 fail on cuda:5 500 TFLOP/s");
    assert_has(
        &folder.read("node.md"),
        &["| on cuda:2 |  | 400 TFLOP/s |", "| on cuda:5 |  | 500 TFLOP/s |"],
    );
    assert_has(&page_of(&folder, "node.json"), &["400 TFLOP/s of 989.4 TFLOP/s", "cuda:5 at 500 TFLOP/s"]);
}

#[test]
fn a_run_without_arithmetic_has_no_ridges() {
    let mut node = full_node::record("node", |_| {});
    node.measurements.retain(|result| result.family().to_string() != "gemm");
    assert!(!roofmark::report::terminal::full_screen(&node).contains("Ridge"));
}

#[test]
fn every_screen_fits_80_columns() {
    let folder = Folder::new();
    save(&folder, "good.json", &full_node::record("a-node-with-a-long-name.example.org", |_| {}));
    save(&folder, "bad.json", &faulty_node("another-node-with-a-long-name.example.org"));
    std::fs::copy(REAL_RECORD, folder.path("cpu.json")).unwrap();
    write_soak(&folder, "burn-in");
    for line in [
        "report good.json --full",
        "report bad.json",
        "report cpu.json --full",
        "report burn-in",
        "report good.json bad.json cpu.json",
        "fleet good.json bad.json",
        "compare good.json cpu.json",
        "devices --backend cpu",
        "spec list",
        "spec show h100-sxm",
        "spec show mi300x",
        "roofline good.json b200 --model deepseek-v3",
        "model gpt-oss-120b --spec tpu-v6e --chips 8",
        "plan training --model llama-3.1-70b --spec h100-sxm --chips 64 --price 2.5",
        "plan reliability --chips 16384 --failures 419 --over 54d --price 2.5",
        "plan power --spec h100-sxm --chips 16384 --rack-limit 40kW --duration 54d",
    ] {
        let ran = folder.run(line);
        assert!(!ran.stdout.is_empty(), "{line}: {}", ran.stderr);
        // In a pipe a verdict stays one line, for `tail -1`. So does what is there to be copied.
        let stays_whole = |text: &str| {
            ["PASS  ", "WARN  ", "FAIL  ", "For Slurm: ", "For Kubernetes: "]
                .iter()
                .any(|start| text.starts_with(start))
                || text.split_whitespace().count() <= 2
        };
        let wide = ran.stdout.lines().find(|text| text.chars().count() > 80 && !stays_whole(text));
        assert_eq!(wide, None, "{line}");
    }
}

#[test]
fn wrapping_splits_no_word_and_loses_none() {
    let text = format!("see {0} or --a-long-flag {0}", "/a-long/path".repeat(9));
    let words = |text: &str| {
        let mut words = Vec::from_iter(text.split_whitespace().map(String::from));
        words.sort();
        words
    };
    assert_eq!(words(&paragraph("", &text)), words(&text));
    let prose = "a well-known word ".repeat(12);
    let drawn = table(&["name", "text"], [vec!["x".into(), prose.clone()]]);
    assert!(drawn.lines().all(|line| line.len() <= 80), "{drawn}");
    assert_eq!(words(&drawn), words(&format!("name text x {prose}")));
}
