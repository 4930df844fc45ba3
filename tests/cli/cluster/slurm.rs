//! Jobs under a real Slurm of two nodes.

use crate::cluster::assert_ran_to_its_end;
use crate::cluster::assert_says;
use crate::cluster::assert_whole_curves;
use crate::cluster::mpi::SMALL_JOB;
use crate::support::launchers::Launcher::Slurm;
use crate::support::{Folder, items};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/slurm/cluster-check.sbatch");
const ON_GPUS: &str = "collective --backend cuda --bytes 64KiB --seconds 0.001 --out job.json";

#[test]
#[ignore = "needs MPI and Slurm"]
fn srun_gives_each_protocol_its_own_library() {
    for (protocol, library) in [("pmi2", "MPICH"), ("pmix", "Open MPI")] {
        let folder = Folder::for_measuring();
        let script = format!("srun -N2 -n4 --mpi={protocol} roofmark run collective --mpi {SMALL_JOB}");
        let job = Slurm.script(&folder, &script);
        let (ran, record) = (job.run(), folder.json("job.json"));
        let is_passed = record["verdict"] == "pass" || record["verdict"] == "warn";
        assert_eq!(ran.code == Some(0), is_passed, "{ran:#?}");
        assert!(record["cluster"]["mpi"].as_str().unwrap().starts_with(library));
        assert_eq!(
            items(&record["devices"]).iter().map(|one| &one["id"]).collect::<Vec<_>>(),
            ["n1/cpu:0", "n2/cpu:0"]
        );
        assert_whole_curves(&record, &[(2, 1), (4, 2)]);
    }
}

#[test]
#[ignore = "needs MPI and Slurm"]
fn without_a_protocol_mpi_is_refused_and_a_folder_does_instead() {
    let folder = Folder::for_measuring();
    let run = |flags: &str| {
        let script = format!("srun -N2 -n4 --mpi=none roofmark run {ON_GPUS} {flags}");
        Slurm.script(&folder, &script).with_gpus("2xh100-sxm").run()
    };
    let refused = run("--mpi");
    assert!(refused.refusal().contains("Give srun --mpi=pmix for Open MPI"));
    run("--rendezvous meet").exits(0);
    assert_whole_curves(&folder.json("job.json"), &[(2, 1), (4, 2)]);
}

#[test]
#[ignore = "needs MPI and Slurm"]
fn hydra_s_copy_of_the_batch_script_s_node_name_is_not_believed() {
    let folder = Folder::for_measuring();
    let job = format!("mpiexec.mpich -n 2 roofmark run collective/all-reduce --mpi {SMALL_JOB}");
    let job = Slurm.script(&folder, &format!("sbatch --wait -N2 -n2 --wrap '{job}'"));
    job.run().exits(0);
    assert_eq!(folder.json("job.json")["cluster"]["ranks"][1]["host"], "localhost");
}

#[test]
#[ignore = "needs MPI and Slurm"]
fn the_cluster_check_finds_a_gpu_with_a_slow_port() {
    let folder = Folder::for_measuring();
    let script = format!(
        "SLURM_MPI_TYPE=pmi2 sbatch --wait --nodes 2 --ntasks-per-node 2 --output job.log \"$SCRIPT\" {ON_GPUS}"
    );
    let job = Slurm.script(&folder, &script);
    let job = job
        .with_gpus("2xh100-sxm")
        .env("SCRIPT", SCRIPT)
        .env("ROOFMARK_DOUBLE_FAULTS", "network=5@1:node=n2");
    job.run().exits(1);
    assert!(folder.read("job.log").contains("Job of 4 ranks on 2 nodes, started by Slurm"));
    assert_says(&folder.json("job.json"), "slow-rank", "Rank 3 on n2 (n2/cuda:1)");
}

#[test]
#[ignore = "needs MPI and Slurm"]
fn a_cray_site_s_setting_for_gpus_does_not_abort_mpi() {
    let folder = Folder::for_measuring();
    let script = format!("srun -N2 -n2 --mpi=pmi2 roofmark run collective/all-reduce --mpi {SMALL_JOB}");
    let job = Slurm.script(&folder, &script);
    let ran = job.with_mpi_faults("").env("MPICH_GPU_SUPPORT_ENABLED", "1").run();
    assert_ne!(ran.code, Some(2), "{ran:#?}");
    assert_ran_to_its_end(&folder.json("job.json"));
}
