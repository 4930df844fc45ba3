//! The ranks of a job, as one of them deals with the others. All make the same calls in the same order.

mod bootstrap;

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub use bootstrap::Bootstrap;

use super::handle::{RankWorker, decoded, encoded};
use super::job_dir::JobDir;
use super::launcher::{Launch, Launcher};
use super::liveness::{Answer, State};
use super::rendezvous::Mailbox;
use super::serve::{Request, Started};
use super::watch::{ClusterError, Watch};
use crate::base::units::Seconds;
use crate::device::backend::Setup;
use crate::domain::record::Finding;
use crate::measure::runner::Workers;
use crate::measure::worker::Role;

/// Starting up and connecting may take this many time-outs.
pub const SETUP_TIMEOUTS: f64 = 3.0;

pub struct Communicator<'a> {
    pub launch: &'a Launch,
    pub watch: Watch<'a>,
    pub timeout: Seconds,
    /// The MPI library's name for itself.
    pub library: Option<String>,
    /// The ranks that cannot see the job's folder.
    pub unreachable: Vec<usize>,
    /// What the job is busy with, for the message if it ends there.
    pub doing: String,
    /// This rank's group, of those that were formed last.
    pub group: Option<u32>,
    mpi: Option<RankWorker>,
    mailbox: Option<Mailbox>,
    gpu: Option<RankWorker>,
    step: u64,
    is_working: bool,
    /// How long the other ranks may take to come to the next decision.
    step_timeout: Seconds,
}

impl<'a> Communicator<'a> {
    pub fn new(launch: &'a Launch, workers: &'a Workers) -> Self {
        Self {
            launch,
            watch: Watch::new(&workers.interrupt),
            timeout: workers.timeout,
            library: None,
            unreachable: Vec::new(),
            doing: "the start".into(),
            group: None,
            mpi: None,
            mailbox: None,
            gpu: None,
            step: 0,
            is_working: false,
            step_timeout: workers.timeout * SETUP_TIMEOUTS,
        }
    }

    fn name_a_witness(&mut self) -> Result<(), ClusterError> {
        let (Some(job_dir), Some(worker)) = (&self.watch.job_dir, self.mpi.as_mut().or(self.gpu.as_mut()))
        else {
            return Ok(());
        };
        let request = Request::Witness { job_dir: job_dir.0.0.clone(), rank: self.launch.rank };
        worker.ask(&request, &self.watch, self.timeout)
    }

    /// From now on, this rank's collectives go through the GPU's library. One without a GPU sits them out.
    pub fn open_gpu(&mut self, setup: Option<Setup>) -> Result<(), ClusterError> {
        self.gpu = setup.map(|setup| RankWorker::start(&Role::GpuRank(setup))).transpose()?;
        let start = self.gpu.is_some().then_some(Request::Start);
        self.work::<Started>(start, self.timeout * SETUP_TIMEOUTS, Seconds(0.0))?;
        self.name_a_witness()
    }

    /// Rank 0 gets every rank's `own`, and all get what it makes of them.
    pub fn decide<T, U>(&mut self, own: T, rule: impl FnOnce(Vec<T>) -> U) -> Result<U, ClusterError>
    where
        T: Serialize + DeserializeOwned,
        U: Serialize + DeserializeOwned,
    {
        (self.step, self.is_working) = (self.step + 1, false);
        let (own, watch) = (encoded(&own)?, &self.watch);
        let step_timeout = std::mem::replace(&mut self.step_timeout, self.timeout * 2.0);
        let all: Vec<String> = match (&mut self.mpi, &mut self.mailbox) {
            (Some(mpi), _) => mpi.ask(&Request::Gather(own), watch, step_timeout)?,
            (_, Some(mailbox)) => mailbox.gather(own, watch, step_timeout)?,
            _ => return Err(ClusterError::Failed("a bug in roofmark: the ranks have not met".into())),
        };
        let decision = match self.launch.rank {
            0 => encoded(&rule(all.iter().map(|message| decoded(message)).collect::<Result<_, _>>()?))?,
            _ => String::new(),
        };
        // Rank 0 may be saving a large record.
        let step_timeout = step_timeout + self.timeout + Seconds(0.05 * self.launch.size as f64);
        match (&mut self.mpi, &self.mailbox) {
            (_, Some(mailbox)) => decoded(&mailbox.broadcast(decision, watch, step_timeout)?),
            (Some(mpi), _) => {
                decoded(&mpi.ask::<String>(&Request::Broadcast(decision), watch, step_timeout)?)
            }
            _ => decoded(&decision),
        }
    }

    /// A step of the collectives, which a rank with no `request` sits out. `step_timeout` is for each batch,
    /// and `duration` what the longest part is expected to take.
    pub fn work<T: DeserializeOwned>(
        &mut self,
        request: Option<Request>,
        step_timeout: Seconds,
        duration: Seconds,
    ) -> Result<Option<T>, ClusterError> {
        (self.step, self.is_working) = (self.step + 1, true);
        // Those who wait must not give up before those who work, who know more.
        self.step_timeout = (step_timeout + duration) * 4.0;
        let asked = request.zip(self.gpu.as_mut().or(self.mpi.as_mut()));
        asked.map(|(request, worker)| worker.ask(&request, &self.watch, step_timeout)).transpose()
    }

    /// Keeps the ranks in touch until each `is_done`, however long that takes.
    pub fn wait_for_all(
        &mut self,
        is_done: impl Fn() -> bool,
        mut meanwhile: impl FnMut(),
    ) -> Result<(), ClusterError> {
        let mut pause = Duration::from_millis(20);
        while !self.decide(is_done(), |done: Vec<bool>| !done.contains(&false))? {
            match self.watch.until(pause.into(), || None::<()>) {
                Ok(()) | Err(ClusterError::Late(_)) => meanwhile(),
                Err(error) => return Err(error),
            }
            pause = pause.mul_f64(1.3).min(Duration::from_secs(1));
            self.step_timeout = self.step_timeout + Seconds(1.0);
        }
        Ok(())
    }

    /// What this rank's GPU has reported since the last call.
    pub fn take_faults(&mut self) -> Vec<Finding> {
        self.gpu.as_mut().map(|gpu| std::mem::take(&mut gpu.faults)).unwrap_or_default()
    }

    pub fn account_of(&mut self, error: &ClusterError) -> Answer {
        let mut states: Vec<State> =
            self.gpu.iter_mut().chain(&mut self.mpi).map(RankWorker::state).collect();
        states.sort_by_key(|state| !matches!(state, State::Died(_) | State::Suspended));
        let signal = self.watch.interrupt.signal().filter(|_| !self.watch.interrupt.has_job_ended());
        let state = match (signal, error, states.into_iter().next()) {
            (_, ClusterError::Ended(how), _) if how.killed_by().is_some() => State::Died(how.to_string()),
            // The signal reaches the workers too, whose end is then no news.
            (Some(signal), ..) => State::Interrupted(signal.into()),
            (_, ClusterError::Ended(how), _) => State::Died(how.to_string()),
            (_, ClusterError::Failed(why), _) => State::Failed(why.clone()),
            (.., Some(state @ (State::Died(_) | State::Suspended))) => state,
            (.., Some(state)) if self.is_working => state,
            _ => State::Waiting,
        };
        let batches = self.gpu.as_ref().or(self.mpi.as_ref()).map_or(0, |worker| worker.batches);
        let waited = if let ClusterError::Late(waited) = error { Some(*waited) } else { None };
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
        let step_timeout = self.timeout * 2.0 + Seconds(0.2 * self.launch.size as f64);
        if let Some(mpi) = &mut self.mpi {
            let _ = mpi.ask::<()>(&Request::Finish, &self.watch, step_timeout);
        }
        if let Some(mailbox) = &mut self.mailbox {
            // Rank 0 removes the folder once no other needs it.
            let _ = mailbox.gather("1".into(), &self.watch, step_timeout);
        }
        self.watch.job_dir.iter().filter(|_| self.launch.rank == 0).for_each(JobDir::remove);
    }
}
