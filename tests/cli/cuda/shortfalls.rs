//! Slow GPUs are named, with causes that add up, and what is not their doing never fails them.

use roofmark::domain::record::MeasurementVerdict;
use roofmark::domain::record::Verdict::{Fail, Incomplete, Warn};

use crate::cuda::node::Node;
use crate::cuda::outcome::assert_near;

const GEMM: &str = "gemm/bf16 --seconds 0.02";
const H2D: &str = "transfer/h2d --bytes 32MiB --seconds 0.02";
const FABRIC: &str = "transfer/p2p collective/all-gather --seconds 0.02";

#[test]
fn heat_fails_the_gpu_that_it_throttles() {
    let outcome = Node::new("3xh100-sxm").faults("thermal@1").run(&format!("memory {GEMM}"));
    let outcome = outcome.ends(Fail, &["below-spec", "straggler", "throttling"]);
    outcome.finding("throttling", "Throttled by heat (92 °C) for 100% of");
    outcome.shows("clock held at 1,185 of 1,830 MHz by heat (92 °C) costs 35% of spec");
    assert_eq!(outcome.blamed(), ["cuda:1"]);
}

#[test]
fn a_lowered_power_limit_is_given_in_points() {
    let outcome = Node::new("h100-sxm").faults("power-limit=500").run(GEMM).ends(Warn, &["power-limit"]);
    outcome.shows("clock held at 1,410 of 1,830 MHz by a 500 W limit (default 700 W) costs 23% of spec");
    assert_near(outcome.headline("gemm/bf16", &[0]).per_watt, 798e12 * 1410.0 / 1755.0 / 497.5);
}

#[test]
fn a_shortfall_is_told_of_the_gpus_that_have_it() {
    let outcome =
        Node::new("2xh100-sxm").faults("slow=0.67@0,slow=0.7@1").run(GEMM).ends(Warn, &["below-spec"]);
    outcome.shows("gemm/bf16 on cuda:0 (");
    outcome.shows("The same is true of 1 more on cuda:1.");
    let outcome = Node::new("2xh100-sxm").faults("power-limit=650@1").run(GEMM).ends(Warn, &["power-limit"]);
    outcome.shows("gemm/bf16 on cuda:1: clock held at 1,680 of 1,830 MHz by a 650 W limit");
}

#[test]
fn a_silent_straggler_inside_the_band_is_named_by_index_uuid_and_bus() {
    let outcome = Node::new("4xh100-sxm").faults("slow=0.85@2:gemm").run(GEMM).ends(Fail, &["straggler"]);
    outcome.shows(
        "cuda:2 (GPU-a2441aba-1cf1-1ebf-d87d-41b457f69520, 0000:45:00.0) is slower than the other devices of its model. \
         Of their median, it reaches 85% in gemm/bf16.",
    );
    assert_eq!(outcome.blamed(), ["cuda:2"]);
}

#[test]
fn the_spread_of_sound_siblings_passes() {
    Node::new("3xh100-sxm").faults("slow=0.93@1").run(GEMM).passes();
}

#[test]
fn a_narrow_link_fails_its_gpu() {
    let outcome = Node::new("3xh100-sxm").faults("pcie-width=8@1").run(H2D);
    let outcome = outcome.ends(Fail, &["below-spec", "pcie-link", "straggler"]);
    outcome.shows("link trained at x8 of x16 costs 50% of spec; another 9% has no known cause");
    assert_eq!(outcome.blamed(), ["cuda:1"]);
}

#[test]
fn an_older_host_is_only_a_warning() {
    let outcome = Node::new("h100-sxm").faults("pcie-generation=4").run(H2D).ends(Warn, &["below-spec"]);
    outcome.shows("a Gen4 slot for a Gen5 card costs 50% of spec");
}

#[test]
fn dead_nvlinks_are_put_on_the_gpu_that_has_them() {
    let outcome = Node::new("4xh100-sxm").faults("nvlinks-down@1").run(FABRIC);
    let outcome = outcome.ends(Fail, &["below-spec", "links-down", "straggler"]);
    outcome.shows("a fallback to PCIe, with no link of cuda:1 up, costs 94% of spec");
    assert_eq!(outcome.blamed(), ["cuda:1"]);

    Node::new("2xh100-sxm").faults("nvlinks-down").run(FABRIC).ends(Fail, &["below-spec", "links-down"]);
}

#[test]
fn slow_int8_points_at_the_library_as_far_as_that_can_be_the_cause() {
    let (node, int8) = (Node::new("h100-sxm").faults("slow=0.5"), "gemm/int8 --seconds 0.02");
    node.run(int8).ends(Warn, &["below-spec"]).finding("below-spec", "cuBLASLt's int8 kernels");
    node.faults("slow=0.1").run(int8).ends(Fail, &["below-spec"]);
}

#[test]
fn a_lone_slow_gpu_fails_in_any_benchmark() {
    for (gpu, faults, id) in [
        ("b200", "slow=0.1:gemm-fp8", "gemm/fp8"),
        ("b200", "slow=0.1:triad", "memory/triad"),
        ("h100-sxm", "slow=0.58:read", "memory/read --bytes 256MiB"),
        ("h100-sxm", "slow=0.5", "intensity/fp32"),
        ("rtx-4090", "slow=0.2", "gemm/fp64"),
    ] {
        Node::new(gpu).faults(faults).run(&format!("{id} --seconds 0.02")).ends(Fail, &["below-spec"]);
    }
}

#[test]
fn four_gpus_without_nvlink_fail_on_their_rates_too() {
    let outcome = Node::new("4xh100-sxm")
        .faults("nvlinks-down=18")
        .run("collective/all-reduce transfer/p2p --seconds 0.02");
    let outcome = outcome.ends(Fail, &["below-spec", "links-down"]);
    let headlines = outcome.record.measurements.iter().filter(|result| result.headline);
    assert!(headlines.map(|result| result.verdict).all(|verdict| verdict == Some(MeasurementVerdict::Fail)));
}

#[test]
fn what_could_not_be_established_is_incomplete() {
    let (node, line) =
        (Node::new("h100-sxm").faults("other-process,slow=0.2"), format!("{GEMM} --expect 1xh100-sxm"));
    let busy = node.run(&line).ends(Incomplete, &["below-spec", "device-busy"]);
    busy.shows("does not show that the machine is healthy: cuda:0 is in use by");
    node.faults("nvml-mismatch,power-limit=500")
        .run(&line)
        .ends(Incomplete, &["expectation-unchecked", "no-telemetry"]);
}

#[test]
fn a_narrow_uplink_only_warns_and_excuses_no_more_than_it_takes() {
    let node = Node::new("2xh100-sxm").behind_switches(16.0, 8).faults("slow=0.23:transfer");
    let outcome = node.run(H2D).ends(Warn, &["below-spec"]);
    outcome.shows("is held back by a Gen4 x8 link on the way to the CPU");
    node.faults("slow=0.1:transfer").run(H2D).ends(Fail, &["below-spec"]);
    Node::new("2xh100-sxm")
        .behind_switches(32.0, 16)
        .faults("slow=0.27:transfer")
        .run(H2D)
        .ends(Fail, &["below-spec"]);
}

#[test]
fn an_unseen_uplink_is_the_likely_cause_only_where_all_siblings_are_as_slow() {
    let outcome = Node::new("3xh100-sxm").faults("slow=0.27:transfer").run(H2D).ends(Warn, &["below-spec"]);
    outcome.finding("below-spec", "The likely cause is an older or narrower PCIe link");
    let outcome = Node::new("3xh100-sxm").faults("slow=0.27@1:transfer").run(H2D);
    assert_eq!(outcome.ends(Fail, &["below-spec", "straggler"]).blamed(), ["cuda:1"]);
}

#[test]
fn a_desktop_card_in_a_narrow_slot_only_warns() {
    let outcome = Node::new("2xrtx-4090").faults("pcie-width=4@1").run(H2D);
    let outcome = outcome.ends(Warn, &["below-spec", "pcie-link", "straggler"]);
    outcome.finding("straggler", "held back by a slot that runs at Gen4 x4");
}
