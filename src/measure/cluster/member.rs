//! The child process of a rank, which calls MPI or NCCL when it is asked to.

use std::path::PathBuf;
use std::rc::Rc;
use std::sync::{Arc, OnceLock};

use anyhow::Context;
use serde::{Deserialize, Serialize};

use super::board::Board;
use super::folder::Folder;
use super::roll_call::{Answer, State};
use super::timing::{Pace, Timer};
use super::watch::poll;
use crate::device::backend::mpi::{self, World};
use crate::device::backend::{Error, Fabric, Result, Seat, Setup, cuda};
use crate::device::telemetry::Reporter;
use crate::domain::record::Finding;
use crate::measure::bench::RankCase;
use crate::measure::runner::worker::{self, LONGEST_LAST_ACT, NOT_FOR_USERS, Replies};

#[derive(Serialize, Deserialize)]
pub enum Role {
    Mpi { libraries: Vec<PathBuf>, rank: usize },
    Nccl(Setup),
}

#[derive(Serialize, Deserialize)]
pub enum Request {
    /// Gives a [`Started`].
    Start,
    /// Where to report this rank's death, should its parent be killed.
    Witness {
        board: PathBuf,
        rank: usize,
    },
    Gather(String),
    Broadcast(String),
    Invite,
    Join(Option<Seat>),
    Try(RankCase),
    Sample(Pace),
    Finish,
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    Alive,
    Fault(Finding),
    /// The answer in JSON.
    Done(std::result::Result<String, String>),
}

#[derive(Serialize, Deserialize)]
pub enum Started {
    Mpi { version: String, file: PathBuf, size: usize },
    Nccl,
    NoLibrary(String),
}

/// `role` is a [`Role`] in JSON.
pub fn serve(role: &str) -> anyhow::Result<()> {
    worker::exit_on_panic();
    let role: Role = serde_json::from_str(role).context(NOT_FOR_USERS)?;
    if let Role::Nccl(setup) = &role {
        cuda::prepare_rank(setup).context("cannot set up NVIDIA's libraries")?;
    }
    let (replies, witness) = (Replies::take_over_standard_output()?, Arc::new(OnceLock::new()));
    let orphaned = witness.clone();
    let requests = worker::requests(move || orphaned.get().into_iter().for_each(report_death));
    let mut member = Member { role, replies, world: None, timer: None };
    for line in requests {
        let request = serde_json::from_str(&line).context(NOT_FOR_USERS)?;
        if let Request::Witness { board, rank } = &request {
            let _ = witness.set((Board(Folder(board.clone())), *rank));
        }
        let answer = member.answer(request).map_err(|error| error.to_string());
        member.replies.send(&Reply::Done(answer));
    }
    Ok(())
}

/// A rank that ends in good order kills this process first. Staying on keeps some launchers from
/// killing rank 0 before it has saved the record.
fn report_death((board, rank): &(Board, usize)) {
    board.answer(*rank, &Answer::new(State::Died("was killed".into())));
    board.raise_alarm();
    poll(LONGEST_LAST_ACT, || (board.closing_status().is_some() || !board.is_visible()).then_some(()));
}

struct Member {
    role: Role,
    replies: Replies,
    world: Option<Rc<World>>,
    timer: Option<Timer>,
}

impl Member {
    fn answer(&mut self, request: Request) -> Result<String> {
        let out_of_turn = || Error::Bug("a request out of turn".into());
        let (world, timer) =
            (self.world.as_ref().ok_or_else(out_of_turn), self.timer.as_mut().ok_or_else(out_of_turn));
        let alive = || self.replies.send(&Reply::Alive);
        match request {
            Request::Start => json(self.start()?),
            Request::Witness { .. } => json(()),
            Request::Gather(message) => json(world?.gather(&message)?),
            Request::Broadcast(message) => json(world?.broadcast(message)?),
            Request::Finish => json(world?.finish()?),
            Request::Invite => json(timer?.invite()?),
            Request::Join(seat) => json(timer?.join(seat.as_ref())?),
            Request::Try(case) => json(timer?.try_out(case, &alive)?),
            Request::Sample(pace) => json(timer?.sample(pace, &alive)?),
        }
    }

    fn start(&mut self) -> Result<Started> {
        let (fabric, started): (Box<dyn Fabric>, _) = match &self.role {
            Role::Nccl(setup) => {
                let faults = self.replies.clone();
                let reporter: Reporter = Arc::new(move |finding| faults.send(&Reply::Fault(finding)));
                (cuda::open_rank(setup, reporter)?, Started::Nccl)
            }
            Role::Mpi { libraries, rank } => {
                let world = match World::start(libraries, *rank) {
                    Err(Error::Unavailable(why)) => return Ok(Started::NoLibrary(why)),
                    world => self.world.insert(Rc::new(world?)),
                };
                let (version, file, size) = (world.version.clone(), world.file.clone(), world.size);
                (Box::new(mpi::Rank::new(world.clone())), Started::Mpi { version, file, size })
            }
        };
        self.timer = Some(Timer::new(fabric));
        Ok(started)
    }
}

fn json(answer: impl Serialize) -> Result<String> {
    serde_json::to_string(&answer).map_err(|error| Error::Device(error.to_string()))
}
