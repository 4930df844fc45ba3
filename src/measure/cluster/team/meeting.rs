//! How the ranks of a job first find each other.

use std::path::{Path, PathBuf};

use super::Team;
use crate::measure::cluster::board::Board;
use crate::measure::cluster::folder::Folder;
use crate::measure::cluster::helper::Helper;
use crate::measure::cluster::launcher::Launch;
use crate::measure::cluster::member::{Request, Role, Started};
use crate::measure::cluster::rendezvous;
use crate::measure::cluster::watch::{Stop, Trouble};

pub enum Meeting {
    /// With the library that the user named.
    Mpi(Option<PathBuf>),
    Rendezvous(PathBuf),
}

impl Team<'_> {
    pub fn meet(&mut self, meeting: &Meeting) -> Result<(), Stop> {
        match meeting {
            Meeting::Rendezvous(folder) => {
                self.mailbox = Some(rendezvous::meet(folder, self.launch, &mut self.watch, self.patience)?);
                self.patience = self.patience * 2.0;
                Ok(())
            }
            Meeting::Mpi(library) => {
                self.start_mpi(library.clone().map_or_else(|| self.launch.libraries(), |file| vec![file]))?;
                Ok(self.share_a_board()?)
            }
        }
    }

    fn start_mpi(&mut self, libraries: Vec<PathBuf>) -> Result<(), Stop> {
        let Launch { launcher, rank, size: launched, .. } = *self.launch;
        let (patience, remedy) = (self.patience, self.launch.remedy());
        let mpi = self.mpi.insert(Helper::start(&Role::Mpi { libraries, rank })?);
        let late =
            || format!("MPI did not start within {patience}: a rank is missing, or cannot reach the others");
        let unfit = match mpi.ask(&Request::Start, &self.watch, patience) {
            Ok(Started::Mpi { version, size, .. }) if size == launched => {
                self.library = Some(version);
                return Ok(());
            }
            Ok(Started::Mpi { version, file, size }) => {
                let _ = mpi.ask::<()>(&Request::Finish, &self.watch, self.timeout);
                format!(
                    "the launcher and the MPI library do not match: {} started {launched} ranks, but {} \
                     ({version}) counts {size}, so each would measure alone. {remedy}",
                    launcher.name(),
                    file.display(),
                )
            }
            Ok(Started::NoLibrary(why)) => format!(
                "{why}. Load your MPI's module, or name its libmpi with --mpi-library; GPUs can do without, \
                 with --rendezvous DIR"
            ),
            Ok(Started::Nccl) => "a bug in roofmark: NCCL in place of MPI".into(),
            Err(Trouble::Ended(how))
                if !how.contains("killed") && self.watch.interrupt.signal().is_none() =>
            {
                format!(
                    "the MPI library {how} as it started, perhaps because it does not match the launcher, {}. {remedy}",
                    launcher.name()
                )
            }
            Err(trouble) => return Err(trouble.if_late(late).into()),
        };
        Err(Stop::Unfit(unfit))
    }

    /// In the working folder, which is the likeliest to be shared.
    fn share_a_board(&mut self) -> Result<(), Trouble> {
        let mut made = None;
        let place = self.decide((), |_: Vec<()>| {
            made = Board::create(Path::new(".")).or_else(|_| Board::create(&std::env::temp_dir())).ok();
            made.as_ref().and_then(|board| board.0.0.to_str().map(PathBuf::from))
        });
        self.watch.board = made;
        let board = place?.map(|place| Board(Folder(place))).filter(Board::is_visible);
        self.watch.board = board.or(self.watch.board.take());
        self.deaf = self.decide(self.watch.board.is_some(), |sees: Vec<bool>| {
            (1..sees.len()).filter(|rank| !sees[*rank]).collect()
        })?;
        self.name_a_witness()
    }
}
