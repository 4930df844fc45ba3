//! `--min` holds results to a contract's own floors.

use roofmark::domain::record::MeasurementVerdict;
use roofmark::domain::record::Verdict::{Fail, Incomplete};

use crate::cuda::node::Node;

const GEMM: &str = "gemm/bf16 --seconds 0.02";

#[test]
fn a_result_inside_its_band_fails_under_a_minimum() {
    let node = Node::new("2xh100-sxm").faults("slow=0.95@1");
    node.run(&format!("{GEMM} --min gemm/bf16=750TFLOP/s")).passes();
    let outcome = node.run(&format!("{GEMM} --min GEMM/bf16=780tflops")).ends(Fail, &["below-minimum"]);
    outcome.finding("below-minimum", "TFLOP/s, under the minimum of 780 TFLOP/s.");
    assert_eq!(outcome.blamed(), ["cuda:1"]);
    assert_eq!(outcome.headline("gemm/bf16", &[1]).verdict, Some(MeasurementVerdict::Fail));
    assert_eq!(outcome.record.minimums[0].rate, 780e12);
}

#[test]
fn a_collectives_minimum_is_for_its_largest_group() {
    Node::new("8xh100-sxm")
        .run("collective/all-reduce --seconds 0.02 --min collective/all-reduce=460GB/s")
        .passes();
}

#[test]
fn a_minimum_that_could_not_be_checked_is_no_pass() {
    let outcome = Node::new("h100-sxm").run("gemm --seconds 0.02 --min gemm/fp4=1PFLOP/s");
    outcome.ends(Incomplete, &["minimum-unchecked"]);
    let outcome =
        Node::new("h100-sxm").faults("other-process").run(&format!("{GEMM} --min gemm/bf16=700TFLOP/s"));
    assert_eq!(outcome.record.verdict, Incomplete);
    outcome.finding("below-minimum", "Other work may be the cause");
}

#[test]
fn a_minimum_that_cannot_apply_is_refused_with_the_remedy() {
    for (minimum, remedy) in [
        ("gemm/bf16", "as in gemm/bf16=700TFLOP/s"),
        ("gemm/bf61=1TFLOP/s", "Did you mean `gemm/bf16`?"),
        ("triad=1TB/s", "Give one of memory/triad"),
        ("gemm/bf16=700GB/s", "write it like 989 TFLOP/s"),
        ("gemm/bf16=700", "it has no unit"),
        ("gemm/bf16=0TFLOP/s", "it must be from"),
        ("memory/triad=1TB/s", "would not be measured, only gemm/bf16"),
        ("gemm/bf16=1TFLOP/s --min gemm/bf16=2TFLOP/s", "Keep only one"),
    ] {
        let said = Node::new("h100-sxm").command(&format!("run {GEMM} --min {minimum}")).exits(2).stderr;
        assert!(said.contains(remedy), "{said}");
    }
}
