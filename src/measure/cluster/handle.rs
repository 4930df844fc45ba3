//! A rank's handle on the worker that calls MPI or NCCL for it.

use serde::de::DeserializeOwned;
use sysinfo::ProcessStatus;

use super::liveness::State;
use super::serve::Request;
use super::watch::{ClusterError, Watch};
use crate::base::os;
use crate::base::units::Seconds;
use crate::domain::record::Finding;
use crate::measure::worker::{NoAnswer, Role, Worker, WorkerEvent};

pub struct RankWorker {
    worker: Worker,
    /// The signs of life since the last request.
    pub batches: u64,
    pub faults: Vec<Finding>,
}

impl RankWorker {
    pub fn start(role: &Role) -> Result<Self, ClusterError> {
        let worker = Worker::start(role)
            .map_err(|error| ClusterError::Failed(format!("cannot start a process: {error}")))?;
        Ok(Self { worker, batches: 0, faults: Vec::new() })
    }

    /// Waits for `timeout` after each sign of life.
    pub fn ask<T: DeserializeOwned>(
        &mut self,
        request: &Request,
        watch: &Watch,
        timeout: Seconds,
    ) -> Result<T, ClusterError> {
        self.batches = 0;
        let on_event = |event| match event {
            WorkerEvent::Fault(fault) if self.faults.contains(&fault) => {}
            WorkerEvent::Fault(fault) => self.faults.push(fault),
            _ => self.batches += 1,
        };
        self.worker.ask(request, [timeout; 2], || watch.check(), on_event).map_err(|why| match why {
            NoAnswer::Failed(failure) => ClusterError::Failed(failure.reason),
            NoAnswer::TimedOut(waited) => ClusterError::Late(waited),
            NoAnswer::Ended(ending) => ClusterError::Ended(ending),
            NoAnswer::Cancelled(why) => why,
        })
    }

    /// What the system says of the process.
    pub fn state(&mut self) -> State {
        const LOOKS: usize = 10;
        if let Some(ending) = self.worker.ending() {
            return State::Died(ending.to_string());
        }
        let look = |_| {
            std::thread::sleep(std::time::Duration::from_millis(3));
            os::process_state(self.worker.id())
        };
        match (0..LOOKS).map(look).collect::<Option<Vec<_>>>().as_deref() {
            Some([.., ProcessStatus::Stop | ProcessStatus::Tracing]) => State::Suspended,
            Some(states) if !states.contains(&ProcessStatus::Run) => State::Asleep,
            _ => State::Working,
        }
    }
}

pub fn encoded(message: &impl serde::Serialize) -> Result<String, ClusterError> {
    serde_json::to_string(message)
        .map_err(|error| ClusterError::Failed(format!("cannot write a message: {error}")))
}

pub fn decoded<T: DeserializeOwned>(message: &str) -> Result<T, ClusterError> {
    serde_json::from_str(message).map_err(|error| {
        ClusterError::Failed(format!(
            "a message makes no sense ({error}). Do all nodes run the same roofmark?"
        ))
    })
}
