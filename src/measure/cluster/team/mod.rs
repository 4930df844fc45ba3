//! The ranks of a job, as one of them deals with the others. All make the same calls in the same order.

mod meeting;

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub use meeting::Meeting;

use super::board::Board;
use super::helper::{Helper, decoded, encoded};
use super::launcher::{Launch, Launcher};
use super::member::{Request, Role, Started};
use super::rendezvous::Mailbox;
use super::roll_call::{Answer, State};
use super::watch::{Trouble, Watch};
use crate::base::units::Seconds;
use crate::device::backend::Setup;
use crate::domain::record::Finding;
use crate::measure::runner::Workers;

/// Starting up and connecting may take this many time-outs.
pub const SETUP_PATIENCE: f64 = 3.0;

pub struct Team<'a> {
    pub launch: &'a Launch,
    pub watch: Watch<'a>,
    pub timeout: Seconds,
    /// The MPI library's name for itself.
    pub library: Option<String>,
    /// The ranks that cannot see the board.
    pub deaf: Vec<usize>,
    /// What the job is busy with, for the message if it ends there.
    pub doing: String,
    /// This rank's group, of those that were formed last.
    pub group: Option<u32>,
    mpi: Option<Helper>,
    mailbox: Option<Mailbox>,
    nccl: Option<Helper>,
    step: u64,
    is_working: bool,
    /// How long the other ranks may take to come to the next decision.
    patience: Seconds,
}

impl<'a> Team<'a> {
    pub fn new(launch: &'a Launch, workers: &'a Workers) -> Self {
        Self {
            launch,
            watch: Watch::new(&workers.interrupt),
            timeout: workers.timeout,
            library: None,
            deaf: Vec::new(),
            doing: "the start".into(),
            group: None,
            mpi: None,
            mailbox: None,
            nccl: None,
            step: 0,
            is_working: false,
            patience: workers.timeout * SETUP_PATIENCE,
        }
    }

    fn name_a_witness(&mut self) -> Result<(), Trouble> {
        let (Some(board), Some(helper)) = (&self.watch.board, self.mpi.as_mut().or(self.nccl.as_mut()))
        else {
            return Ok(());
        };
        helper.ask(
            &Request::Witness { board: board.0.0.clone(), rank: self.launch.rank },
            &self.watch,
            self.timeout,
        )
    }

    /// From now on, this rank's collectives go through NCCL. One without a GPU sits them out.
    pub fn open_gpu(&mut self, setup: Option<Setup>) -> Result<(), Trouble> {
        self.nccl = setup.map(|setup| Helper::start(&Role::Nccl(setup))).transpose()?;
        let start = self.nccl.is_some().then_some(Request::Start);
        self.work::<Started>(start, self.timeout * SETUP_PATIENCE, Seconds(0.0))?;
        self.name_a_witness()
    }

    /// Rank 0 gets every rank's `own`, and all get what it makes of them.
    pub fn decide<T, U>(&mut self, own: T, rule: impl FnOnce(Vec<T>) -> U) -> Result<U, Trouble>
    where
        T: Serialize + DeserializeOwned,
        U: Serialize + DeserializeOwned,
    {
        (self.step, self.is_working) = (self.step + 1, false);
        let (own, watch) = (encoded(&own)?, &self.watch);
        let patience = std::mem::replace(&mut self.patience, self.timeout * 2.0);
        let all: Vec<String> = match (&mut self.mpi, &mut self.mailbox) {
            (Some(mpi), _) => mpi.ask(&Request::Gather(own), watch, patience)?,
            (_, Some(mailbox)) => mailbox.gather(own, watch, patience)?,
            _ => return Err(Trouble::Failed("a bug in roofmark: the ranks have not met".into())),
        };
        let decision = match self.launch.rank {
            0 => encoded(&rule(all.iter().map(|message| decoded(message)).collect::<Result<_, _>>()?))?,
            _ => String::new(),
        };
        // Rank 0 may be saving a large record.
        let patience = patience + self.timeout + Seconds(0.05 * self.launch.size as f64);
        match (&mut self.mpi, &self.mailbox) {
            (_, Some(mailbox)) => decoded(&mailbox.broadcast(decision, watch, patience)?),
            (Some(mpi), _) => decoded(&mpi.ask::<String>(&Request::Broadcast(decision), watch, patience)?),
            _ => decoded(&decision),
        }
    }

    /// A step of the collectives, which a rank with no `request` sits out. `patience` is for each batch,
    /// and `duration` what the longest part is expected to take.
    pub fn work<T: DeserializeOwned>(
        &mut self,
        request: Option<Request>,
        patience: Seconds,
        duration: Seconds,
    ) -> Result<Option<T>, Trouble> {
        (self.step, self.is_working) = (self.step + 1, true);
        // Those who wait must not give up before those who work, who know more.
        self.patience = (patience + duration) * 4.0;
        let asked = request.zip(self.nccl.as_mut().or(self.mpi.as_mut()));
        asked.map(|(request, helper)| helper.ask(&request, &self.watch, patience)).transpose()
    }

    /// Keeps the ranks in touch until each `is_done`, however long that takes.
    pub fn wait_for_all(
        &mut self,
        is_done: impl Fn() -> bool,
        mut meanwhile: impl FnMut(),
    ) -> Result<(), Trouble> {
        let mut pause = Duration::from_millis(20);
        while !self.decide(is_done(), |done: Vec<bool>| !done.contains(&false))? {
            match self.watch.until(pause.into(), || None::<()>) {
                Ok(()) | Err(Trouble::Late(_)) => meanwhile(),
                Err(trouble) => return Err(trouble),
            }
            pause = pause.mul_f64(1.3).min(Duration::from_secs(1));
            self.patience = self.patience + Seconds(1.0);
        }
        Ok(())
    }

    /// What this rank's GPU has owned up to since the last call.
    pub fn take_faults(&mut self) -> Vec<Finding> {
        self.nccl.as_mut().map(|nccl| std::mem::take(&mut nccl.faults)).unwrap_or_default()
    }

    pub fn account_of(&mut self, trouble: &Trouble) -> Answer {
        let mut states: Vec<State> = self.nccl.iter_mut().chain(&mut self.mpi).map(Helper::state).collect();
        states.sort_by_key(|state| !matches!(state, State::Died(_) | State::Suspended));
        let signal = self.watch.interrupt.signal().filter(|_| !self.watch.interrupt.has_job_ended());
        let state = match (signal, trouble, states.into_iter().next()) {
            (_, Trouble::Ended(how), _) if how.contains("killed") => State::Died(how.clone()),
            // The signal reaches the helpers too, whose end is then no news.
            (Some(signal), ..) => State::Interrupted(signal.into()),
            (_, Trouble::Ended(how), _) => State::Died(how.clone()),
            (_, Trouble::Failed(why), _) => State::Failed(why.clone()),
            (.., Some(state @ (State::Died(_) | State::Suspended))) => state,
            (.., Some(state)) if self.is_working => state,
            _ => State::Waiting,
        };
        let batches = self.nccl.as_ref().or(self.mpi.as_ref()).map_or(0, |helper| helper.batches);
        let waited = if let Trouble::Late(waited) = trouble { Some(*waited) } else { None };
        Answer { step: self.step, group: self.group, batches, waited, ..Answer::new(state) }
    }

    /// Ends this rank's part in a job that is broken.
    pub fn abandon(&mut self) {
        drop(self.mpi.take());
        if self.library.is_some() && self.launch.launcher == Launcher::Hydra {
            crate::device::backend::mpi::hydra::take_leave();
        }
    }

    /// Ends a job that all ranks have come through. By now there is nothing to lose if it fails.
    pub fn disband(&mut self) {
        // Rank 0 comes once it has written the report.
        let patience = self.timeout * 2.0 + Seconds(0.2 * self.launch.size as f64);
        if let Some(mpi) = &mut self.mpi {
            let _ = mpi.ask::<()>(&Request::Finish, &self.watch, patience);
        }
        if let Some(mailbox) = &mut self.mailbox {
            mailbox.close(&self.watch, patience);
        }
        self.watch.board.iter().filter(|_| self.launch.rank == 0).for_each(Board::remove);
    }
}
