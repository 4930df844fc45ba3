//! Nodes that are shared, masked, mixed or unknown.

use roofmark::base::units::{Bytes, Celsius};
use roofmark::domain::record::Verdict::{Incomplete, Warn};

use crate::cuda::node::Node;
use crate::cuda::outcome::assert_near;
use crate::support::row;

const TRIAD: &str = "memory/triad --seconds 0.02";
const MASK: &str = "CUDA_VISIBLE_DEVICES";

#[test]
fn another_process_is_reported_first_and_its_gpu_cannot_fail_on_speed() {
    for (faults, user) in [
        ("other-process@1", "process 4242424 (4 GiB)"),
        ("other-process@1,container", "something that holds 4 GiB"),
    ] {
        let outcome = Node::new("2xh100-sxm").faults(faults).run(TRIAD);
        let outcome = outcome.ends(Incomplete, &["below-spec", "device-busy", "straggler"]);
        assert_eq!(outcome.finding("device-busy", user).devices, ["cuda:1"]);
        assert!(outcome.ran.stderr.lines().next().unwrap().contains("In use by"), "{}", outcome.ran.stderr);
    }
}

#[test]
fn sizes_shrink_to_the_memory_that_is_free() {
    let outcome = Node::new("h100-sxm").faults("free-memory=3000").run(TRIAD).ends(Warn, &["device-busy"]);
    assert_near(outcome.headline("memory/triad", &[0]).value, 2975e9);
    let tested = outcome.headline("memory/triad", &[0]).case.bytes().unwrap();
    assert!(tested * 3 < Bytes::mib(3000), "{tested}");
    outcome.shows(&format!("memory/triad {tested}"));
    let refusal = Node::new("h100-sxm").command("run memory/triad --backend cuda --bytes 30GiB").refusal();
    assert!(refusal.contains("give a smaller --bytes"), "{refusal}");
}

#[test]
fn running_out_of_memory_states_what_was_wanted() {
    let outcome = Node::new("h100-sxm").faults("allocation-fails").run(TRIAD).ends(Incomplete, &["error"]);
    outcome.finding("error", "cannot allocate 1 GiB with 78.89 GiB free");
}

#[test]
fn a_mask_renumbers_the_gpus_and_sensors_follow() {
    for mask in ["2,0", "GPU-a2441aba-1cf1-1ebf-d87d-41b457f69520,GPU-a0"] {
        let outcome = Node::new("3xh100-sxm").with(MASK, mask).faults("xid=13@2:triad,remap-pending@1");
        let outcome = outcome.run(&format!("collective/all-gather {TRIAD}")).ends(Warn, &["xid"]);
        assert_eq!(outcome.places(), [2, 0]);
        assert_eq!(outcome.finding("xid", "Xid 13").devices, ["cuda:0"]);
        outcome.finding("hidden-devices", "0000:37:00.0");
    }
}

#[test]
fn under_a_mask_the_temperature_the_uuid_and_the_bus_are_those_of_one_gpu() {
    let node = Node::new("4xh100-sxm").with(MASK, "2,0").faults("thermal@2");
    let outcome = node.run("gemm/bf16 --seconds 0.02");
    let temperature = |gpu| outcome.headline("gemm/bf16", &[gpu]).telemetry.as_ref().unwrap().temperature;
    assert_eq!([temperature(0), temperature(1)], [Some(Celsius(92.0)), Some(Celsius(71.0))]);
    outcome.shows("cuda:0 (GPU-a2441aba-1cf1-1ebf-d87d-41b457f69520, 0000:45:00.0)");
    let listing = node.command("devices --backend cuda").exits(0).stdout;
    assert!(row(&listing, "cuda:0").contains("0000:45:00.0 GPU-a2441aba"), "{listing}");
}

#[test]
fn a_mask_that_hides_everything_or_names_too_much_is_incomplete() {
    for mask in ["", "-1", "7", "all"] {
        let outcome =
            Node::new("2xh100-sxm").with(MASK, mask).run(TRIAD).ends(Incomplete, &["backend-unusable"]);
        outcome.finding("backend-unusable", &format!("{MASK}={mask:?} hides every GPU"));
    }
    let outcome =
        Node::new("2xh100-sxm").with(MASK, "0,7,1").run(TRIAD).ends(Incomplete, &["device-unusable"]);
    assert_eq!(outcome.places(), [0]);
}

#[test]
fn one_gpu_can_be_chosen_without_its_neighbours_troubles() {
    let outcome = Node::new("3xh100-sxm").faults("remap-pending@0").run(&format!("{TRIAD} --device cuda:2"));
    assert_eq!(outcome.passes().places(), [2]);
}

#[test]
fn mixed_models_are_each_held_to_their_own_sheet_and_meet_over_pcie() {
    let outcome = Node::new("h100-sxm,h100-pcie,t4")
        .run(&format!("transfer/p2p collective/all-gather {TRIAD}"))
        .passes();
    for (gpu, rate) in [2975e9, 1830e9, 245e9].into_iter().enumerate() {
        assert_near(outcome.headline("memory/triad", &[gpu]).value, rate);
    }
    assert_eq!(outcome.headline("transfer/p2p", &[0, 1]).spec_key.as_deref(), Some("host_link"));
}

#[test]
fn an_unknown_chip_gets_rates_and_no_invented_spec() {
    let outcome = Node::new("unknown").run(TRIAD).ends(Warn, &["no-spec"]);
    let triad = outcome.headline("memory/triad", &[0]);
    assert_near(triad.value, 1500e9);
    assert_eq!((triad.spec, triad.ratio), (None, None));
}

#[test]
fn a_mig_slice_has_neither_the_chips_sheet_nor_its_power() {
    let outcome =
        Node::new("h100-mig").run("gemm/bf16 --seconds 0.02").ends(Warn, &["no-spec", "spec-mismatch"]);
    let bf16 = outcome.headline("gemm/bf16", &[0]);
    assert_near(bf16.value, 362e12);
    assert_eq!((bf16.ratio, bf16.per_watt), (None, None));
}
