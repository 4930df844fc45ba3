//! `roofmark model` and `roofline --model`, as users run them.

use serde_json::{Value, json};

use crate::model::assert_within;
use crate::model::tiny;
use crate::support::{Folder, assert_close, full_node, items, number, row};
use roofmark::domain::benchmark::Family;

fn answer(folder: &Folder, arguments: &str) -> Value {
    folder.run(&format!("model {arguments} --json")).exits(0).json()
}

/// Never none.
fn operators<'a>(owner: &'a Value, phase: &str, name_ends: &str) -> Vec<&'a Value> {
    let is_wanted = |operator: &&Value| {
        operator["phase"] == phase && operator["name"].as_str().unwrap().ends_with(name_ends)
    };
    let found: Vec<_> = items(&owner["operators"]).iter().filter(is_wanted).collect();
    assert!(!found.is_empty(), "no {phase} {name_ends}");
    found
}

#[test]
fn llama_decodes_at_the_memory_roof_and_prefills_at_the_peak() {
    let answer = answer(&Folder::new(), "llama-3.1-8b --spec h100-sxm --batch 1");
    assert_within(1e-3, number(&answer["parameters"]), 8.03e9);
    assert!(operators(&answer, "decode", "").iter().all(|operator| operator["bound"] == "memory"));
    assert!(operators(&answer, "prefill", "_proj").iter().all(|operator| operator["bound"] == "compute"));
    let bound = |phase: &str| number(&answer["bounds"][phase]["tokens_per_second"]);
    assert_within(1e-3, bound("decode"), 3.35e12 / (2.0 * 7.505e9 + 4096.0 * 131_072.0));
    assert_within(1e-3, bound("training"), 989.4e12 / 48.25e9);
    assert_eq!(
        (&answer["compute_bound_batch"], &answer["compute_bound_batch_with_cache"]),
        (&json!(296), &Value::Null)
    );
    assert_eq!((&answer["fits"], &answer["warnings"]), (&json!(true), &json!([])));
}

#[test]
fn a_whole_step_turns_compute_bound_at_the_batch_that_is_named() {
    let at = |batch: u64| {
        answer(&Folder::new(), &format!("llama-3.1-8b --spec h100-sxm --seq 128 --batch {batch}"))
    };
    let turn = at(1)["compute_bound_batch_with_cache"].as_u64().unwrap();
    assert_eq!(
        [turn - 1, turn].map(|batch| at(batch)["bounds"]["decode"]["bound"].clone()),
        ["memory", "compute"]
    );
}

#[test]
fn deepseek_takes_many_chips_or_narrow_weights() {
    let folder = Folder::new();
    let alone = answer(&folder, "deepseek-v3 --spec h100-sxm");
    assert_within(1e-3, number(&alone["parameters"]), 671e9);
    assert_within(0.02, number(&alone["active_parameters"]), 37e9);
    assert_eq!((&alone["fits"], &alone["memory"]["fewest_chips"]), (&json!(false), &json!(16)));
    assert!(alone["warnings"][0].as_str().unwrap().contains("--chips 16"));

    let node = "deepseek-v3 --spec h200-sxm --chips 8 --weights fp8 --kv-cache fp8 --seq 32k";
    let memory = &answer(&folder, node)["memory"];
    assert_eq!((&memory["weights"], &memory["kv_cache"]), (&alone["parameters"], &json!(32_768u64 * 35_136)));
    let largest = memory["largest_batch"].as_u64().unwrap();
    let fits = |batch| answer(&folder, &format!("{node} --batch {batch}"))["fits"].clone();
    assert_eq!([largest, largest + 1].map(fits), [true, false]);
}

#[test]
fn small_heads_understate_a_tpu_and_heads_of_256_do_not() {
    let folder = Folder::new();
    let ran = folder.run("model gpt-oss-120b --spec tpu-v6e --json").exits(0);
    assert!(ran.stderr.contains("gpt-oss-120b understates TPU v6e"), "{}", ran.stderr);
    for phase in ["training", "prefill", "decode"] {
        let fills = |name| {
            Vec::from_iter(
                operators(&ran.json(), phase, name).iter().map(|op| number(&op["tile_utilization"])),
            )
        };
        assert_eq!(fills("attention"), [0.25, 0.25]);
        assert_eq!(fills("out_proj"), [2880.0 / 3072.0]);
    }
    let gemma = json!({"model_type": "gemma2", "hidden_size": 2304, "intermediate_size": 9216, "vocab_size": 256_000});
    folder.write("gemma.json", tiny(gemma).to_string());
    for arguments in ["gemma.json --spec tpu-v6e --seq 100", "gpt-oss-120b --spec h100-sxm --chips 4"] {
        let answer = answer(&folder, arguments);
        assert_eq!((&answer["warnings"], number(&answer["tile_utilization"])), (&json!([]), 1.0));
    }
}

#[test]
fn a_record_gives_measured_roofs_and_its_sheet_fills_the_gaps() {
    let folder = Folder::new();
    let mut record = full_node::record("node-7", |measurement| match measurement.family() {
        Family::Gemm => measurement.value = Some(600e12),
        Family::Memory => measurement.value = Some(3e12),
        _ => {}
    });
    folder.write("node.json", json!(record).to_string());
    for flag in ["--from", "--spec"] {
        let answer = answer(&folder, &format!("llama-3.1-8b {flag} node.json"));
        assert_close(number(&answer["chip"]["ridge"]), 200.0);
        assert_eq!((&answer["chip"]["peak_basis"], &answer["fits"]), (&json!("measured"), &json!(true)));
    }
    record.measurements.retain(|measurement| measurement.family() == Family::Gemm);
    folder.write("node.json", json!(record).to_string());
    let screen = folder.run("model llama-3.1-8b --from node.json").exits(0).stdout;
    assert!(row(&screen, "Chip").contains("600 TFLOP/s (measured), memory 3.35 TB/s (spec)"), "{screen}");
    record.measurements.clear();
    folder.write("node.json", json!(record).to_string());
    assert!(folder.run("model llama-3.1-8b --from node.json").refusal().contains("no GEMM or memory result"));
}

#[test]
fn what_a_sheet_does_not_state_is_not_invented() {
    let folder = Folder::new();
    folder.write("chip.toml", "name = 'A'\npeak.fp16 = '100 TFLOP/s'");
    assert!(folder.run("model llama-3.1-8b --spec chip.toml").refusal().contains("no memory bandwidth"));
    folder.write("chip.toml", "name = 'A'\nmemory_bandwidth = '1 TB/s'\npeak.fp16 = '100 TFLOP/s'");
    let answer = answer(&folder, "llama-3.1-8b --spec chip.toml");
    assert_eq!(answer["chip"]["precision"], "fp16");
    assert!(answer["fits"].is_null() && answer["tile_utilization"].is_null());
}

#[test]
fn bad_input_is_refused_with_a_remedy() {
    let folder = Folder::new();
    folder.write("page.json", "<!doctype html>");
    for (line, remedy) in [
        ("model lama-3.1-8b --spec h100-sxm", "Did you mean `llama-3.1-8b`?"),
        ("model Qwen/Qwen3-8B --spec h100-sxm", "nothing is downloaded"),
        ("model page.json --spec h100-sxm", "page.json is not JSON"),
        ("model llama-3.1-8b", "--spec"),
        ("model llama-3.1-8b --spec h100-sxm --batch 0", "from 1 to"),
        ("model llama-3.1-8b --spec h100-sxm --seq -5", "from 1 to"),
        ("model llama-3.1-8b --spec h100-sxm --seq 1,5k", "from 1 to"),
        ("model llama-3.1-8b --spec h100-sxm --precision fp4", "has no fp4 peak"),
        ("model llama-3.1-8b --spec h100-sxm --weights q5", "one of"),
        ("roofline h100-sxm --batch 8", "--model"),
        ("run memory --model llama-3.1-8b", "--model is for gemm"),
        ("run gemm --model llama-3.1-8b --shape 64", "--shape"),
    ] {
        let message = folder.run(line).refusal();
        assert!(message.contains(remedy), "{line}: {message}");
    }
    assert_eq!(folder.listing("."), ["page.json"]);
}

#[test]
fn the_plot_has_a_mark_for_every_operator_on_every_chip() {
    let folder = Folder::new();
    folder.write("<b>.json", tiny(json!({})).to_string());
    let plotted = folder.run("roofline h100-sxm tpu-v6e --model <b>.json --batch 32 --json").exits(0).json();
    let svg = folder.read("roofline.svg");
    let svg = roxmltree::Document::parse(&svg).unwrap();
    let texts: Vec<&str> =
        svg.descendants().filter(|node| node.is_text()).filter_map(|node| node.text()).collect();
    assert!(texts.iter().any(|text| text.contains("Operators of <b> at batch 32")));

    let listed = answer(&folder, "<b>.json --spec h100-sxm --batch 32");
    let places = |owner: &Value| -> Vec<_> {
        items(&owner["operators"])
            .iter()
            .map(|op| [number(&op["intensity"]), number(&op["attainable"])])
            .collect()
    };
    assert_eq!(places(&plotted["subjects"][0]), places(&listed));
    assert_eq!(texts.iter().filter(|text| text.contains(": at most ")).count(), 2 * places(&listed).len());
}
