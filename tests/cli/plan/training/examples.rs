//! The worked examples: Table 4 of the Llama 3 paper, and NVIDIA's tuned recipe.

use serde_json::json;

use super::{LLAMA_405B, assert_within, number, plan};
use crate::support::{Folder, items};

#[test]
fn llama_3_fits_and_runs_at_its_published_rates() {
    for (layout, flops, mfu) in [
        ("--chips 8192 --tp 8 --pp 16 --seq 8192 --batch 2048", 430e12, 0.43),
        ("--chips 16384 --tp 8 --pp 16 --seq 8192 --batch 2048", 400e12, 0.41),
        ("--chips 16384 --tp 8 --cp 16 --pp 16 --seq 131072 --batch 128", 380e12, 0.38),
    ] {
        for fabric in ["", "--domain 8 --network 400Gb/s --pod 3072 --oversubscription 1:7"] {
            let plan = plan(&format!("{LLAMA_405B} {layout} {fabric}"));
            assert_within(0.1, number(&plan, "flops_per_chip"), flops);
            assert_within(0.1, number(&plan, "mfu"), mfu);
            assert!(plan["fits"] == true && number(&plan, "memory_per_chip") < 80e9, "{}", plan["memory"]);
            assert_eq!((&plan["unvalidated"], &plan["limit"]), (&json!([]), &json!("compute")));
        }
    }
}

#[test]
fn llama_3_does_not_fit_on_one_node() {
    let plan = plan(&format!("{LLAMA_405B} --chips 8 --tp 8"));
    assert_eq!((&plan["fits"], &plan["limit"]), (&json!(false), &json!("memory_capacity")));
}

#[test]
fn the_tuned_figure_is_that_of_nvidias_recipe() {
    let plan = plan(
        "--model llama-3.1-70b --spec h100-sxm --chips 64 --tp 4 --pp 4 --cp 2 --virtual-stages 5 \
         --seq 8192 --batch 128",
    );
    assert_within(0.01, number(&plan, "tuned_tokens_per_second_per_chip"), 1118.0);
    assert!(plan["fits"] == true && number(&plan, "tokens_per_second_per_chip") < 0.92 * 1118.0);
}

#[test]
fn ten_trillion_parameters_are_planned_on_racks_and_tori_and_marked() {
    let config = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/moe-10t.json");
    for spec in ["gb200", "rubin-nvl72", "tpu7x"] {
        let flags = ["plan", "training", "--json", "--model", config, "--spec", spec, "--chips", "131072"];
        let plan = Folder::new().run_with(&flags).exits(0).json();
        assert_within(0.01, number(&plan, "parameters"), 1e13);
        assert!(plan["fits"] == true && number(&plan, "layout.ep") > 1.0, "{spec}: {}", plan["layout"]);
        assert!((0.05..0.5).contains(&number(&plan, "mfu")), "{spec}: {}", plan["mfu"]);
        assert_eq!(plan["preliminary"], spec == "rubin-nvl72");
        assert!(items(&plan["unvalidated"]).contains(&json!("a mixture of experts")));
        assert_eq!(items(&plan["curve"]).len(), 8);
    }
}
