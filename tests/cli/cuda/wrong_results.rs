//! Wrong output fails the run and has no rate, and so do the errors that a GPU owns up to.

use roofmark::domain::record::Status;
use roofmark::domain::record::Verdict::{Fail, Warn};

use crate::cuda::node::Node;
use crate::cuda::outcome::Outcome;

/// `memory.rs` has the faults of the memory test and of the chase.
const ON_ONE_GPU: &str = "gemm memory/read memory/write memory/copy memory/triad intensity transfer/h2d \
                          transfer/d2h transfer/bidirectional";
const SMALL: &str = "--shape 256 --bytes 64KiB --quick --seconds 0.001";
const TRIAD: &str = "memory/triad --seconds 0.02";

/// Every result on `cuda:1` alone is wrong, bar those from pageable memory, and no other is.
#[track_caller]
fn assert_only_the_second_gpu_is_wrong(outcome: Outcome) {
    let outcome = outcome.ends_with_a_wrong_result();
    for result in outcome.all("").filter(|result| result.headline && result.status != Status::Unsupported) {
        let is_wrong = result.devices == ["cuda:1"];
        let found = (result.status == Status::WrongResult, result.value.is_none(), !result.checked);
        assert_eq!(found, (is_wrong, is_wrong, is_wrong), "{result:?}");
    }
    assert_eq!(outcome.blamed(), ["cuda:1"]);
}

impl Outcome {
    /// Small problems are slow too, which is beside the point here.
    #[track_caller]
    fn ends_with_a_wrong_result(self) -> Self {
        assert_eq!((self.record.verdict, self.ran.code), (Fail, Some(1)), "{}", self.ran.stdout);
        let last_line = self.ran.stdout.lines().last().unwrap();
        assert!(
            last_line.split(';').all(|part| part.matches("gave a wrong result").count() == 1),
            "{last_line}"
        );
        self
    }
}

#[test]
fn one_flipped_bit_is_caught_in_every_benchmark_of_a_gpu() {
    assert_only_the_second_gpu_is_wrong(
        Node::new("2xh100-sxm").faults("flip@1").run(&format!("{ON_ONE_GPU} {SMALL}")),
    );
}

#[test]
fn dropped_work_is_caught_in_every_benchmark_of_a_gpu() {
    let outcome = Node::new("2xh100-sxm").faults("drop@1").run(&format!("{ON_ONE_GPU} {SMALL}"));
    for result in outcome.all("").filter(|result| result.status == Status::WrongResult) {
        assert!(result.reason.as_ref().unwrap().ends_with("was never written"), "{result:?}");
    }
    assert_only_the_second_gpu_is_wrong(outcome);
}

#[test]
fn one_flipped_bit_is_caught_at_real_sizes() {
    let outcome = Node::new("2xh100-sxm").faults("flip@1").run(&format!("gemm/bf16 {TRIAD}"));
    outcome.finding("wrong-result", "1 of 268435456 words of the output are wrong");
    assert_only_the_second_gpu_is_wrong(outcome);
}

#[test]
fn wrong_data_between_gpus_names_the_pair_or_the_rank() {
    for fault in ["flip@2", "drop@2"] {
        let outcome =
            Node::new("3xh100-sxm").faults(fault).run("transfer/p2p collective --bytes 64KiB --quick");
        let outcome = outcome.ends_with_a_wrong_result();
        for copy in outcome.all("transfer/p2p") {
            assert_eq!(copy.status == Status::WrongResult, copy.devices[1] == "cuda:2", "{copy:?}");
        }
        outcome.finding("wrong-result", "transfer/p2p gave a wrong result on cuda:1, cuda:2:");
        outcome.finding("wrong-result", "words of rank 2 are wrong");
        assert_eq!(outcome.statuses("collective"), [Status::WrongResult; 4]);
    }
}

#[test]
fn a_wrong_peer_copy_is_given_with_its_place_and_the_other_copies_keep_their_rates() {
    let outcome =
        Node::new("2xh100-sxm").faults("flip=4000@1:peer").run("transfer/p2p --bytes 64KiB --quick");
    let outcome = outcome.ends_with_a_wrong_result();
    outcome
        .finding("wrong-result", "on cuda:0, cuda:1: 1 of 16384 words of the copy are wrong; word 1000 is");
    assert!(outcome.headline("transfer/p2p", &[1, 0]).rate().is_some());
}

#[test]
fn a_node_whose_gpus_are_all_wrong_fails() {
    let outcome = Node::new("2xh100-sxm").faults("flip").run(TRIAD).ends(Fail, &["wrong-result"]);
    assert_eq!(outcome.blamed(), ["cuda:0", "cuda:1"]);
}

#[test]
fn tf32_does_not_pass_for_fp32() {
    let fp32 = "gemm/fp32 --seconds 0.02";
    Node::new("h100-sxm").faults("tf32-for-fp32").run(fp32).ends(Fail, &["wrong-result"]);
    Node::new("h100-sxm").with("NVIDIA_TF32_OVERRIDE", "1").run(fp32).passes();
}

#[test]
fn errors_that_a_gpu_reports_count_against_it_alone() {
    for (fault, verdict, code, words) in [
        ("ecc-corrected", Warn, "ecc-corrected", "which ECC corrected"),
        ("ecc-uncorrected", Fail, "ecc-uncorrected", "uncorrectable errors"),
        ("remap-pending", Fail, "row-remap", "until the GPU is reset"),
        ("xid=48", Fail, "xid", "Xid 48: an uncorrectable memory error"),
        ("xid=74", Fail, "xid", "Xid 74: an NVLink error"),
        ("xid=13", Warn, "xid", "usually is the software's"),
    ] {
        let outcome = Node::new("2xh100-sxm").faults(&format!("{fault}@1")).run(TRIAD).ends(verdict, &[code]);
        assert_eq!(outcome.finding(code, words).devices, ["cuda:1"]);
    }
}
