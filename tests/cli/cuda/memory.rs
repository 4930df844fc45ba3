//! The memory test, memory latency, and the host's memory.

use roofmark::base::units::Bytes;
use roofmark::domain::record::Verdict::{Fail, Incomplete, Warn};
use roofmark::domain::record::{MeasurementVerdict, Status};

use crate::cuda::node::Node;
use crate::cuda::outcome::{Outcome, assert_near};

const INTEGRITY: &str = "memory/integrity";
const ALL: &str = "memory/triad memory/latency memory/integrity --seconds 0.02";

fn covered(outcome: &Outcome) -> Bytes {
    outcome.headline(INTEGRITY, &[0]).case.bytes().unwrap()
}

#[test]
fn sound_gpus_pass_over_nearly_all_of_their_memory() {
    let outcome = Node::new("2xh100-sxm").run(ALL).passes();
    assert!(covered(&outcome) > outcome.gpu(0).memory.unwrap() / 100 * 97, "{}", covered(&outcome));
    let (test, latency) = (outcome.headline(INTEGRITY, &[1]), outcome.headline("memory/latency", &[1]));
    assert_eq!((test.verdict, test.ratio, latency.ratio), (Some(MeasurementVerdict::Pass), None, None));
    assert_near(latency.value, 500e-9);
    outcome.shows("memory/latency 1 GiB");
}

#[test]
fn neither_is_taken_for_a_bandwidth() {
    let node = Node::new("h100-sxm");
    node.run("gemm/bf16 memory/latency memory/integrity --seconds 0.02").passes();
    let roofline = node.command("roofline record.json --json").exits(0).stdout;
    assert!(roofline.contains("Memory was not measured"), "{roofline}");
    let refusal = node.command("run --backend cuda --min memory/integrity=1TB/s").refusal();
    assert!(refusal.contains("passes or fails"), "{refusal}");
}

#[test]
fn a_stuck_bit_high_in_memory_is_found_by_the_memory_test_alone() {
    let outcome = Node::new("2xh100-sxm").faults("stuck-bit@1").run(ALL).ends(Fail, &["wrong-result"]);
    let failed = outcome.all("memory").filter(|result| result.status != Status::Ok);
    assert_eq!(Vec::from_iter(failed.map(|result| (result.id(), result.value))), [(INTEGRITY.into(), None)]);
    outcome.finding("wrong-result", ": 1 of the 8-byte cells");
    outcome.finding("wrong-result", "offset 0x111");
    outcome.finding("wrong-result", "holds 0xaaaaaaaaaaaaaaba, not 0xaaaaaaaaaaaaaaaa (bit 4)");
    assert_eq!(outcome.blamed(), ["cuda:1"]);
}

#[test]
fn a_write_that_lands_elsewhere_is_traced_to_its_address() {
    let outcome = Node::new("h100-sxm").faults("address-fault").run(INTEGRITY).ends(Fail, &["wrong-result"]);
    for words in [": 64 of the 8-byte cells", "own address: offset 0xd1", "as written to offset 0x111"] {
        outcome.finding("wrong-result", words);
    }
}

#[test]
fn a_fill_or_a_count_that_never_ran_cannot_pass() {
    for fault in ["drop:fill", "drop:count"] {
        let outcome = Node::new("h100-sxm").faults(fault).run("memory/integrity --bytes 2GiB");
        outcome.ends(Fail, &["wrong-result"]);
    }
}

#[test]
fn a_busy_gpu_keeps_most_of_its_free_memory_and_a_shared_one_leaves_the_host_half() {
    let busy = Node::new("h100-sxm").faults("other-process").run(INTEGRITY).ends(Warn, &["device-busy"]);
    assert!((Bytes::gib(10)..Bytes::gib(20)).contains(&covered(&busy)), "{}", covered(&busy));
    let shared = Node::new("gb10").run(INTEGRITY);
    assert_eq!(shared.statuses(INTEGRITY), [Status::Ok]);
    assert!(covered(&shared) < shared.record.hosts[0].memory.unwrap() / 10 * 6, "{}", covered(&shared));
}

#[test]
fn a_refused_allocation_is_tried_in_smaller_pieces_and_never_fails_the_gpu() {
    let outcome = Node::new("h100-sxm").faults("allocation-fails=600").run(INTEGRITY).passes();
    assert!(covered(&outcome) > Bytes::gib(77));
    let outcome = Node::new("h100-sxm").faults("allocation-fails=2").run(INTEGRITY);
    outcome.ends(Incomplete, &["error"]).finding("error", "cannot allocate");
}

#[test]
fn a_gpu_with_slow_latency_fails_against_its_siblings_and_a_minimum() {
    let node = Node::new("3xh100-sxm").faults("slow=0.7@2:latency");
    let outcome =
        node.run(&format!("{ALL} --min memory/latency=600ns")).ends(Fail, &["below-minimum", "straggler"]);
    assert_near(outcome.headline("memory/latency", &[2]).value, 500e-9 / 0.7);
    outcome.finding("below-minimum", "ns, over the limit of 600 ns");
    outcome.finding("straggler", "70% in memory/latency");
    assert_eq!(outcome.blamed(), ["cuda:2"]);
}

#[test]
fn a_chase_that_ends_elsewhere_or_never_ran_is_a_wrong_result() {
    for (fault, words) in [("flip:latency", "ended at link"), ("drop:latency", "never written")] {
        let outcome = Node::new("h100-sxm").faults(fault).run("memory/latency --seconds 0.02");
        outcome.ends(Fail, &["wrong-result"]).finding("wrong-result", words);
    }
}

#[test]
fn the_host_is_measured_on_each_numa_node_that_has_cpus() {
    let node = Node::new("h100-sxm");
    for (number, cpus) in [(0, "0-1023"), (1, "")] {
        let folder = node.subfolder(&format!("sys/devices/system/node/node{number}"));
        std::fs::write(folder.join("cpulist"), cpus).unwrap();
        std::fs::write(folder.join("meminfo"), format!("Node {number} MemTotal: 8000000 kB")).unwrap();
    }
    let outcome = node.run("host --bytes 1MiB --seconds 0.01").passes();
    let results =
        outcome.all("host").map(|one| (one.case.host().numa_node, one.checked, one.devices.join(" ")));
    assert_eq!(Vec::from_iter(results), vec![(Some(0), true, "cpu:0".to_owned()); 2]);
    outcome.shows("host/latency 1 MiB");
}
