//! cuBLASLt and NCCL are found wherever a node keeps them, and their absence has a remedy.

use roofmark::domain::record::Status::{Ok, Skipped};
use roofmark::domain::record::Verdict::Incomplete;

use crate::cuda::node::Node;
use crate::cuda::outcome::Outcome;
use crate::support::installed;

const BLAS: &str = "cublas/libcublasLt.so.12";
const BLAS_13: &str = "cublas13/libcublasLt.so.13";
const NCCL: &str = "nccl/libnccl.so.2";
const NCCL_13: &str = "nccl13/libnccl.so.2";
const COMPANION: &str = "nccl13/libcompanion.so";
const PACKAGES: &str = "place/lib/python3.12/site-packages";
const BOTH: &str = "gemm/bf16 collective/all-gather --bytes 1GiB --seconds 0.02";

fn files(outcome: &Outcome) -> [Option<String>; 2] {
    ["cublaslt_file", "nccl_file"].map(|key| outcome.gpu(0).details.get(key).cloned())
}

#[test]
#[ignore = "needs a machine without NVIDIA's libraries"]
fn a_driver_alone_measures_what_it_can_and_says_how_to_get_the_rest() {
    let outcome =
        Node::new("2xh100-sxm").loading(&["driver"]).run(&format!("memory/triad transfer/p2p {BOTH}"));
    assert_eq!(
        files(&outcome),
        [None, None],
        "this machine has libraries of its own, which no variable hides"
    );
    let outcome = outcome.ends(Incomplete, &["skipped"]);
    assert_eq!(outcome.statuses(""), [Skipped, Ok, Skipped, Ok, Ok, Ok, Skipped]);
    for library in ["no cuBLASLt", "no NCCL"] {
        let remedy = "run `pip install -U --target ~/.cache/roofmark nvidia-cublas-cu12 nvidia-nccl-cu12`";
        assert!(outcome.finding("skipped", library).message.contains(remedy));
    }
}

#[test]
fn each_usual_layout_is_found_and_runs() {
    let wheel = |name| format!("{PACKAGES}/nvidia/{name}/lib");
    let installed = |name| format!("place/.cache/roofmark/nvidia/{name}/lib");
    for (variable, blas, blas_folder, nccl_folder) in [
        ("VIRTUAL_ENV", BLAS, wheel("cublas"), wheel("nccl")),
        ("VIRTUAL_ENV", BLAS_13, wheel("cu13"), wheel("nccl")),
        ("CONDA_PREFIX", BLAS, "place/lib".into(), "place/lib".into()),
        ("CUDA_HOME", BLAS, "place/lib64".into(), "place/lib64".into()),
        ("HOME", BLAS, installed("cublas"), installed("nccl")),
    ] {
        let node = Node::new("2xh100-sxm").loading(&["driver"]);
        let expected = [node.install(blas, &blas_folder), node.install(NCCL, &nccl_folder)];
        let place = node.subfolder("place");
        assert_eq!(files(&node.with(variable, place).run(BOTH).passes()), expected.map(Some));
    }
}

#[test]
fn the_extras_of_the_wheel_are_found_from_the_executable_ahead_of_an_active_environment() {
    for (prefix, packages, blas, blas_folder) in [
        ("venv", "lib/python3.12/site-packages", BLAS, "cublas"),
        (".local", "lib/python3.13t/site-packages", BLAS_13, "cu13"),
        ("usr/local", "lib/python3.11/dist-packages", BLAS_13, "cu13"),
        ("usr/local", "lib64/python3.9/site-packages", BLAS, "cublas"),
        ("target", "", BLAS, "cublas"),
    ] {
        let node = Node::new("2xh100-sxm").installed_in(&format!("{prefix}/bin"));
        let packages = format!("{prefix}/{packages}");
        let wheel = |name| format!("{}/nvidia/{name}/lib", packages.trim_end_matches('/'));
        node.subfolder(&format!("{packages}/roofmark-0.1.0.dist-info"));
        let expected = [node.install(blas, &wheel(blas_folder)), node.install(NCCL, &wheel("nccl"))];
        if prefix != "target" {
            node.install(BLAS, &format!("{prefix}/lib/python3.10/site-packages/nvidia/cublas/lib"));
        }
        node.install(BLAS, &format!("{PACKAGES}/nvidia/cublas/lib"));
        let place = node.subfolder("place");
        assert_eq!(files(&node.with("VIRTUAL_ENV", place).devices("")), expected.map(Some));
    }
}

#[test]
fn other_wheels_under_the_prefix_of_the_executable_come_after_an_active_environment() {
    let node = Node::new("2xh100-sxm").installed_in("usr/local/bin");
    let beside = |name| format!("usr/local/lib/python3.11/dist-packages/nvidia/{name}/lib");
    node.install(BLAS, &beside("cublas"));
    let active = node.install(BLAS, &format!("{PACKAGES}/nvidia/cublas/lib"));
    let (expected, place) = ([active, node.install(NCCL, &beside("nccl"))], node.subfolder("place"));
    assert_eq!(files(&node.with("VIRTUAL_ENV", place).devices("")), expected.map(Some));
}

#[test]
fn a_library_keeps_what_lies_beside_it_where_the_system_has_another_of_that_name() {
    let node = Node::new("2xh100-sxm");
    let nccl = node.install(NCCL_13, "place/lib");
    node.install(COMPANION, "place/lib");
    for file in ["driver/libcuda.so.1", "driver/libnvidia-ml.so.1"] {
        node.install(file, "system");
    }
    let (place, system) = (node.subfolder("place"), node.subfolder("system"));
    std::fs::write(system.join("libcompanion.so"), "too old").unwrap();
    let node = node.with("CONDA_PREFIX", place).with("LD_LIBRARY_PATH", system);
    assert_eq!(files(&node.devices(""))[1], Some(nccl));
}

#[test]
fn the_flag_comes_first_and_a_broken_file_is_passed_over() {
    let node = Node::new("2xh100-sxm");
    let expected = [node.install(BLAS, "named"), node.install(NCCL, "named")];
    node.install(BLAS, "place/lib");
    std::fs::write(node.subfolder("broken").join("libcublasLt.so.12"), "cut short").unwrap();
    let place = node.subfolder("place");
    let outcome =
        node.with("CONDA_PREFIX", place).run(&format!("{BOTH} --cuda-libs broken --cuda-libs named"));
    assert_eq!(files(&outcome.passes()), expected.map(Some));
}

#[test]
fn cuda_13_libraries_are_passed_over_on_an_older_driver() {
    let node = Node::new("2xh100-sxm").loading(&["driver-525"]);
    node.install(BLAS_13, &format!("{PACKAGES}/nvidia/cu13/lib"));
    for file in [NCCL_13, COMPANION] {
        node.install(file, &format!("{PACKAGES}/nvidia/nccl/lib"));
    }
    let expected = [node.install(BLAS, "toolkit/lib64"), node.install(NCCL, "toolkit/lib64")];
    let (place, toolkit) = (node.subfolder("place"), node.subfolder("toolkit"));
    let outcome = node.with("VIRTUAL_ENV", place).with("CUDA_HOME", toolkit).run(BOTH).passes();
    assert_eq!(files(&outcome), expected.map(Some));
}

#[test]
#[ignore = "needs a machine without NVIDIA's libraries"]
fn a_system_s_nccl_for_cuda_13_is_skipped_with_the_remedy_on_an_older_driver() {
    let node = Node::new("2xh100-sxm").loading(&["driver-525", "nccl13"]);
    let outcome = node.run("collective/all-gather --bytes 1GiB --seconds 0.02");
    assert!(
        files(&outcome)[1].as_ref().is_none_or(|file| file.contains("nccl13")),
        "this machine has an NCCL of its own, which no variable hides"
    );
    let outcome = outcome.ends(Incomplete, &["skipped"]);
    assert!(outcome.finding("skipped", "is for CUDA 13").message.contains("pip install"));
}

#[test]
fn a_library_older_than_the_chip_is_skipped_with_the_remedy() {
    let outcome =
        Node::new("b200").faults("cublas-version=120401").run("gemm/bf16").ends(Incomplete, &["skipped"]);
    outcome.finding("skipped", "cuBLASLt 12.4.1 is older than 12.8");
}

#[test]
fn nvidias_own_wheels_load_and_have_every_symbol() {
    let wheels = installed("ROOFMARK_TEST_WHEELS");
    let outcome = Node::new("2xh100-sxm").loading(&["driver"]).with("VIRTUAL_ENV", &wheels).devices("");
    for file in files(&outcome) {
        assert!(file.as_ref().is_some_and(|file| file.starts_with(wheels.to_str().unwrap())), "{file:?}");
    }
    let details = &outcome.gpu(0).details;
    assert!(details["cublaslt"].starts_with("12.9.") && details["nccl"].starts_with("2."), "{details:?}");
}
