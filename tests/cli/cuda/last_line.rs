//! The last line names the culprit and the cause, and a failing row has the culprit's own figure.

use crate::cuda::node::Node;
use crate::support::row;

const BRIEF: &str = "gemm/bf16 transfer/h2d transfer/p2p --bytes 32MiB --seconds 0.02";

#[test]
fn each_fault_ends_in_a_line_of_its_own() {
    for (faults, words) in [
        ("slow=0.8@2", "cuda:2 is 20% slower than the others in "),
        ("nvlinks-down=18@3", "cuda:3 has 0 of 18 NVLinks up, and is "),
        (
            "pcie-width=8@1",
            "cuda:1 has its PCIe link trained at x8 of x16, and is 50% slower than the others",
        ),
        ("thermal@0", "cuda:0 is throttled by heat (92 °C), and is "),
        ("flip@1:gemm", "cuda:1 gave a wrong result in gemm/bf16."),
        ("slow=0.3:gemm", "each of the 4 devices falls as low as 23"),
    ] {
        let screen = Node::new("4xh100-sxm").faults(faults).run(BRIEF).ran.exits(1).stdout;
        let last = screen.lines().last().unwrap();
        assert!(last.starts_with(&format!("FAIL  Do not rely on this machine: {words}")), "{screen}");
    }
}

#[test]
fn many_records_end_in_one_line_for_all() {
    let mut node = Node::new("2xh100-sxm");
    for (name, faults) in [("a", "slow=0.8@1"), ("b", "flip@0:gemm"), ("c", "")] {
        node = node.faults(faults);
        node.command(&format!("run gemm/bf16 --backend cuda --seconds 0.02 --name {name} --out {name}.json"));
    }
    let screen = node.command("report a.json b.json c.json").exits(0).stdout;
    let last = screen.lines().last().unwrap();
    assert!(last.starts_with("FAIL  Of 3 records, 2 fail, 1 passes. On a: cuda:1 is 20% slower"), "{screen}");
    assert!(last.ends_with("On b: cuda:0 gave a wrong result in gemm/bf16."), "{screen}");
}

#[test]
fn a_failing_row_shows_the_failing_gpus_own_figure() {
    let node = Node::new("3xh100-sxm").faults("slow=0.8@1");
    let outcome = node.run("gemm/bf16 --seconds 0.02");
    let own = roofmark::base::units::scaled(outcome.headline("gemm/bf16", &[1]).value.unwrap(), "FLOP/s");
    node.command("report record.json --out record.md").exits(0);
    let read = |name| std::fs::read_to_string(node.subfolder("").join(name)).unwrap();
    // The median has no verdict, which would read as its own.
    assert!(
        row(&outcome.ran.stdout, "gemm/bf16").contains("989.4 TFLOP/s 0.81 burst"),
        "{}",
        outcome.ran.stdout
    );
    outcome.shows(&format!("on cuda:1 {own} 989.4 TFLOP/s 0.64 fail"));
    assert!(read("record.md").contains(&format!("| {own} | 989.4 TFLOP/s |")));
    assert!(read("record.html").contains(&format!("{own} of 989.4 TFLOP/s")));
}
