//! `--expect` fails a node that is not what was paid for, and says what differs.

use roofmark::domain::record::Verdict::Fail;

use crate::cuda::node::Node;

const TWO_H100S: &str = "memory/triad --seconds 0.02 --expect 2xh100-sxm";

#[test]
fn each_difference_fails_and_is_named() {
    for (gpus, faults, words, blamed) in [
        ("h100-sxm", "", "Expected 2 x h100-sxm, and found 1 usable", &[][..]),
        ("h100-sxm,h100-pcie", "", "it is another part, the H100 PCIe 80GB", &["cuda:1"]),
        ("h100-mig", "", "it is a MIG slice", &["cuda:0"]),
        ("h100-sxm,h100-small", "", "it has 63.34 GiB of memory, not 80 GiB", &["cuda:1"]),
        ("2xh100-sxm", "power-limit@1", "its power limit is lowered to 500 W from 700 W", &["cuda:1"]),
        ("2xh100-sxm", "init-result=802", "found 0 usable", &[]),
    ] {
        let outcome = Node::new(gpus).faults(faults).run(TWO_H100S);
        assert_eq!((outcome.record.verdict, outcome.ran.code), (Fail, Some(1)), "{gpus}");
        outcome.finding("expectation", words);
        assert_eq!(outcome.blamed(), blamed);
    }
}

#[test]
fn a_node_without_a_driver_fails() {
    // The mask is for a machine that has a real driver.
    let outcome = Node::new("").loading(&[]).with("CUDA_VISIBLE_DEVICES", "").run(TWO_H100S);
    outcome.ends(Fail, &["backend-unusable", "expectation"]).finding("expectation", "found 0 usable");
}

#[test]
fn more_than_was_expected_passes() {
    Node::new("3xh100-sxm").run(TWO_H100S).passes().finding("expectation", "found 3 usable");
}
