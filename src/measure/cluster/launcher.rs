//! What the launcher says about this process, and which MPI library goes with that launcher.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};

const MOST_RANKS: usize = 1 << 17;
const RANKS_IN_POD: &str = "LOCAL_WORLD_SIZE";
const OPEN_MPI: &[&str] = &["libmpi.so.40"];
const MPICH: &[&str] = &["libmpi.so.12", "libmpich.so.12", "libmpi_cray.so.12"];
const STANDARD: &[&str] = &["libmpi_abi.so.1"];

#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
pub enum Launcher {
    #[strum(to_string = "torchrun")]
    Torchrun,
    #[strum(to_string = "Open MPI's mpirun")]
    OpenMpi,
    /// The launcher of MPICH, MVAPICH and Intel MPI.
    #[strum(to_string = "Hydra's mpirun")]
    Hydra,
    Slurm,
    /// Another that speaks MPICH's protocol, such as Flux.
    #[strum(to_string = "a PMI launcher")]
    Pmi,
    /// It numbers pods, each of which may hold several ranks.
    #[strum(to_string = "an indexed Job")]
    Kubernetes,
}

/// A variable that only this launcher sets, then those of the rank, the size and the rank on the node.
/// Slurm comes after the launchers that may run inside one of its steps.
const VARIABLES: [(Launcher, [&str; 4]); 6] = [
    (Launcher::Torchrun, ["RANK", "RANK", "WORLD_SIZE", "LOCAL_RANK"]),
    (
        Launcher::OpenMpi,
        [
            "OMPI_COMM_WORLD_RANK",
            "OMPI_COMM_WORLD_RANK",
            "OMPI_COMM_WORLD_SIZE",
            "OMPI_COMM_WORLD_LOCAL_RANK",
        ],
    ),
    (Launcher::Hydra, ["MPI_LOCALRANKID", "PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID"]),
    (Launcher::Slurm, ["SLURM_STEP_ID", "SLURM_PROCID", "SLURM_NTASKS", "SLURM_LOCALID"]),
    (Launcher::Pmi, ["PMI_RANK", "PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID"]),
    (Launcher::Kubernetes, ["JOB_COMPLETION_INDEX", "JOB_COMPLETION_INDEX", "WORLD_SIZE", "LOCAL_RANK"]),
];

#[derive(Clone, Debug)]
pub struct Launch {
    pub launcher: Launcher,
    pub rank: usize,
    pub size: usize,
    pub is_first_on_node: bool,
    /// Keeps jobs that run at the same time apart. An earlier job may have had the same.
    pub job: String,
    speaks_pmix: bool,
}

impl Launch {
    pub fn detect(uses_mpi: bool) -> anyhow::Result<Self> {
        Self::read(&|name| std::env::var(name).ok().filter(|value| !value.trim().is_empty()), uses_mpi)
    }

    pub fn read(variable: &dyn Fn(&str) -> Option<String>, uses_mpi: bool) -> anyhow::Result<Self> {
        let mut present = VARIABLES.into_iter().filter(|(_, names)| variable(names[0]).is_some());
        let found = present.find(|(launcher, _)| {
            !uses_mpi || !matches!(launcher, Launcher::Torchrun | Launcher::Kubernetes)
        });
        let Some((launcher, [_, rank_name, size_name, local_name])) = found else {
            if uses_mpi {
                bail!(
                    "--mpi needs a launcher, as in `mpirun -n 16 roofmark run --mpi` or `srun roofmark run --mpi`. \
                     Under torchrun or in an indexed Job, use --rendezvous DIR"
                );
            }
            bail!(
                "--rendezvous needs a launcher: start it with srun, torchrun or an indexed Job, or set RANK and WORLD_SIZE"
            );
        };
        let number = |name: &str| -> anyhow::Result<usize> {
            let text = variable(name).with_context(|| format!("{rank_name} is set, but {name} is not"))?;
            text.trim()
                .parse()
                .ok()
                .with_context(|| format!("{name} is {text:?}, and must be a whole number"))
        };
        let is_pod = launcher == Launcher::Kubernetes;
        ensure!(
            !is_pod || variable(size_name).is_some(),
            "an indexed Job does not tell its pods how many they are. Set WORLD_SIZE to the number of ranks: \
             the Job's completions, times the GPUs of each pod"
        );
        let (mut rank, size) = (number(rank_name)?, number(size_name)?);
        ensure!(
            (2..=MOST_RANKS).contains(&size),
            "{size_name} is {size}, and a job needs from 2 to {MOST_RANKS} ranks. One process needs only `roofmark run`"
        );
        if is_pod && variable(RANKS_IN_POD).is_some() {
            let local = variable(local_name).map(|_| number(local_name)).transpose()?;
            rank = rank_in_pod(rank, local, number(RANKS_IN_POD)?, size)?;
        }
        ensure!(rank < size, "{rank_name} is {rank}, and must be under {size_name}, which is {size}");
        let job: &[&str] = match launcher {
            Launcher::Torchrun => &["SLURM_JOB_ID", "MASTER_PORT", "TORCHELASTIC_RUN_ID"],
            Launcher::Slurm => &["SLURM_JOB_ID", "SLURM_STEP_ID"],
            Launcher::Kubernetes => &["ROOFMARK_JOB"],
            _ => &["SLURM_JOB_ID", "PMIX_NAMESPACE"],
        };
        let job = job.iter().filter_map(|name| variable(name)).chain([format!("of-{size}")]);
        Ok(Self {
            launcher,
            rank,
            size,
            is_first_on_node: number(local_name).unwrap_or(0) == 0,
            job: job.collect::<Vec<_>>().join("-"),
            speaks_pmix: variable("PMIX_RANK").is_some(),
        })
    }

    /// The files to try, in order. Those of the other family come last, so that a mismatch is
    /// explained as one.
    pub fn libraries(&self) -> Vec<PathBuf> {
        let wants_open_mpi =
            self.launcher == Launcher::OpenMpi || self.launcher == Launcher::Slurm && self.speaks_pmix;
        let (own, other) = if wants_open_mpi { (OPEN_MPI, MPICH) } else { (MPICH, OPEN_MPI) };
        let installation = installation_of_mpirun().filter(|_| self.launcher != Launcher::Slurm);
        let folders = installation.iter().flat_map(|prefix| [prefix.join("lib"), prefix.join("lib64")]);
        let beside = folders.flat_map(|folder| own.iter().map(move |name| folder.join(name)));
        let by_name = [own, STANDARD, other].concat().into_iter().map(PathBuf::from);
        beside.filter(|file| file.is_file()).chain(by_name).collect()
    }

    /// What to do when the library and the launcher do not understand each other.
    pub fn remedy(&self) -> &'static str {
        match self.launcher {
            Launcher::Slurm => {
                "Give srun --mpi=pmix for Open MPI, or --mpi=pmi2 for MPICH and Intel MPI, or name another \
                 library with --mpi-library"
            }
            _ => "Use the mpirun that came with this library, or name the launcher's own with --mpi-library",
        }
    }
}

/// The ranks of a pod follow each other.
fn rank_in_pod(pod: usize, local: Option<usize>, in_pod: usize, size: usize) -> anyhow::Result<usize> {
    ensure!(
        size.is_multiple_of(in_pod),
        "WORLD_SIZE is {size}, and must be the number of pods times {RANKS_IN_POD}, which is {in_pod}"
    );
    let pods = size / in_pod;
    ensure!(
        pod < pods,
        "JOB_COMPLETION_INDEX is {pod}, but WORLD_SIZE is {size}, which is {pods} x {in_pod} ranks. \
         Set it to the Job's completions times {RANKS_IN_POD}"
    );
    let local = local.or((in_pod == 1).then_some(0)).with_context(|| {
        format!("{RANKS_IN_POD} is {in_pod}, but LOCAL_RANK is not set. Start the pod's ranks with deploy/start-ranks")
    })?;
    ensure!(local < in_pod, "LOCAL_RANK is {local}, and must be under {RANKS_IN_POD}, which is {in_pod}");
    Ok(pod * in_pod + local)
}

/// Conda's and many sites' MPI is on `PATH` but not on the loader's path. The system's is on both.
fn installation_of_mpirun() -> Option<PathBuf> {
    let path = std::env::var_os("PATH")?;
    let folder = std::env::split_paths(&path).find(|folder| folder.join("mpirun").is_file())?;
    folder.parent().filter(|prefix| !["/", "/usr"].map(Path::new).contains(prefix)).map(Path::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(environment: &str, uses_mpi: bool) -> Result<Launch, String> {
        let pairs = || environment.split(' ').filter_map(|pair| pair.split_once('='));
        let variable = |name: &str| pairs().find(|(key, _)| *key == name).map(|(_, value)| value.to_owned());
        Launch::read(&variable, uses_mpi).map_err(|error| error.to_string())
    }

    const STEP: &str = "SLURM_JOB_ID=7 SLURM_STEP_ID=0 SLURM_PROCID=1 SLURM_NTASKS=2 SLURM_LOCALID=0";

    #[test]
    fn the_innermost_launcher_gives_the_rank() {
        let found = |more: &str, uses_mpi| {
            read(&format!("{STEP} {more}"), uses_mpi)
                .map(|launch| (launch.launcher, launch.rank, launch.size))
        };
        assert_eq!(found("PMI_RANK=1 PMI_SIZE=2", true), Ok((Launcher::Slurm, 1, 2)));
        assert_eq!(found("PMI_RANK=9 PMI_SIZE=16 MPI_LOCALRANKID=1", true), Ok((Launcher::Hydra, 9, 16)));
        assert_eq!(found("RANK=9 WORLD_SIZE=16", false), Ok((Launcher::Torchrun, 9, 16)));
        assert_eq!(found("RANK=9 WORLD_SIZE=16", true), Ok((Launcher::Slurm, 1, 2)));
    }

    #[test]
    fn an_indexed_job_numbers_pods_and_each_pod_its_ranks() {
        let pod = |more: &str| read(&format!("JOB_COMPLETION_INDEX=2 {more}"), false);
        let rank = |more| pod(more).map(|launch| (launch.rank, launch.is_first_on_node));
        assert_eq!(rank("WORLD_SIZE=4"), Ok((2, true)));
        assert_eq!(rank("WORLD_SIZE=4 LOCAL_WORLD_SIZE=1"), Ok((2, true)));
        assert_eq!(rank("WORLD_SIZE=32 LOCAL_WORLD_SIZE=8 LOCAL_RANK=3"), Ok((19, false)));
        assert_eq!(rank("WORLD_SIZE=32 LOCAL_WORLD_SIZE=8 RANK=9"), Ok((9, true)), "torchrun in a pod");
        assert_eq!(pod("WORLD_SIZE=4 ROOFMARK_JOB=a").unwrap().job, "a-of-4");
        for (more, remedy) in [
            ("", "Set WORLD_SIZE"),
            ("WORLD_SIZE=2", "must be under WORLD_SIZE"),
            ("WORLD_SIZE=32 LOCAL_WORLD_SIZE=8", "start-ranks"),
            ("WORLD_SIZE=4 LOCAL_WORLD_SIZE=8 LOCAL_RANK=0", "the number of pods times"),
            ("WORLD_SIZE=4 LOCAL_WORLD_SIZE=0", "the number of pods times"),
            ("WORLD_SIZE=16 LOCAL_WORLD_SIZE=8 LOCAL_RANK=0", "the Job's completions times"),
            ("WORLD_SIZE=32 LOCAL_WORLD_SIZE=8 LOCAL_RANK=8", "must be under LOCAL_WORLD_SIZE"),
        ] {
            assert!(pod(more).unwrap_err().contains(remedy), "{more}");
        }
        assert!(read("JOB_COMPLETION_INDEX=0 WORLD_SIZE=2", true).unwrap_err().contains("use --rendezvous"));
    }

    #[test]
    fn slurm_s_protocol_chooses_the_library() {
        let first = |more: &str| read(&format!("{STEP} {more}"), true).unwrap().libraries().remove(0);
        assert_eq!([first("PMIX_RANK=1"), first("PMI_RANK=1")], [OPEN_MPI[0], MPICH[0]].map(PathBuf::from));
    }

    #[test]
    fn a_batch_script_is_no_rank_and_bad_variables_are_named() {
        assert!(read("SLURM_PROCID=0 SLURM_NTASKS=4", true).unwrap_err().contains("needs a launcher"));
        assert_eq!(read("RANK=0", false).unwrap_err(), "RANK is set, but WORLD_SIZE is not");
        assert!(read("RANK=-1 WORLD_SIZE=2", false).unwrap_err().starts_with("RANK is \"-1\""));
        assert!(read("RANK=2 WORLD_SIZE=2", false).unwrap_err().contains("must be under WORLD_SIZE"));
        assert!(read("RANK=0 WORLD_SIZE=1", false).unwrap_err().contains("from 2 to"));
    }
}
