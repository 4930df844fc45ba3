//! How the ranks of a job first find each other.

use std::path::{Path, PathBuf};

use super::Communicator;
use crate::measure::cluster::folder::Folder;
use crate::measure::cluster::handle::RankWorker;
use crate::measure::cluster::job_dir::JobDir;
use crate::measure::cluster::launcher::Launch;
use crate::measure::cluster::rendezvous;
use crate::measure::cluster::serve::{Request, Started};
use crate::measure::cluster::watch::{ClusterError, Stop};
use crate::measure::worker::Role;

pub enum Bootstrap {
    /// With the library that the user named.
    Mpi(Option<PathBuf>),
    Rendezvous(PathBuf),
}

impl Communicator<'_> {
    pub fn meet(&mut self, bootstrap: &Bootstrap) -> Result<(), Stop> {
        match bootstrap {
            Bootstrap::Rendezvous(folder) => {
                self.mailbox =
                    Some(rendezvous::meet(folder, self.launch, &mut self.watch, self.step_timeout)?);
                self.step_timeout = self.step_timeout * 2.0;
                Ok(())
            }
            Bootstrap::Mpi(library) => {
                self.start_mpi(library.clone().map_or_else(|| self.launch.libraries(), |file| vec![file]))?;
                Ok(self.share_a_job_dir()?)
            }
        }
    }

    fn start_mpi(&mut self, libraries: Vec<PathBuf>) -> Result<(), Stop> {
        let Launch { launcher, rank, size: launched, .. } = *self.launch;
        let (timeout, remedy) = (self.step_timeout, self.launch.remedy());
        let mpi = self.mpi.insert(RankWorker::start(&Role::MpiRank { libraries, rank })?);
        let late =
            || format!("MPI did not start within {timeout}: a rank is missing, or cannot reach the others");
        let unfit = match mpi.ask(&Request::Start, &self.watch, timeout) {
            Ok(Started::Mpi { version, size, .. }) if size == launched => {
                self.library = Some(version);
                return Ok(());
            }
            Ok(Started::Mpi { version, file, size }) => {
                let _ = mpi.ask::<()>(&Request::Finish, &self.watch, self.timeout);
                format!(
                    "the launcher and the MPI library do not match: {launcher} started {launched} ranks, but {} \
                     ({version}) counts {size}, so each would measure alone. {remedy}",
                    file.display(),
                )
            }
            Ok(Started::NoLibrary(why)) => format!(
                "{why}. Load your MPI's module, or name its libmpi with --mpi-library; GPUs can do without, \
                 with --rendezvous DIR"
            ),
            Ok(Started::Gpu) => "a bug in roofmark: a GPU in place of MPI".into(),
            Err(ClusterError::Ended(how))
                if how.killed_by().is_none() && self.watch.interrupt.signal().is_none() =>
            {
                format!(
                    "the MPI library {how} as it started, perhaps because it does not match the launcher, {launcher}. {remedy}"
                )
            }
            Err(error) => return Err(error.if_late(late).into()),
        };
        Err(Stop::Unfit(unfit))
    }

    /// In the working folder, which is the likeliest to be shared.
    fn share_a_job_dir(&mut self) -> Result<(), ClusterError> {
        let mut made = None;
        let place = self.decide((), |_: Vec<()>| {
            made = JobDir::create(Path::new(".")).or_else(|_| JobDir::create(&std::env::temp_dir())).ok();
            made.as_ref().and_then(|job_dir| job_dir.0.0.to_str().map(PathBuf::from))
        });
        self.watch.job_dir = made;
        let job_dir = place?.map(|place| JobDir(Folder(place))).filter(JobDir::is_visible);
        self.watch.job_dir = job_dir.or(self.watch.job_dir.take());
        self.unreachable = self.decide(self.watch.job_dir.is_some(), |sees: Vec<bool>| {
            (1..sees.len()).filter(|rank| !sees[*rank]).collect()
        })?;
        self.name_a_witness()
    }
}
