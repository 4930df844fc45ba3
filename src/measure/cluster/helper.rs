//! A rank's handle on the child process that calls MPI or NCCL for it.
//!
//! Those calls can hang or crash. The process that the launcher started makes none, so it is always
//! able to keep a deadline, answer a roll call and save the record.

use std::io::Write;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use serde::de::DeserializeOwned;

use super::member::{Reply, Request, Role};
use super::roll_call::State;
use super::watch::{Trouble, Watch, poll};
use crate::base::units::Seconds;
use crate::domain::record::Finding;
use crate::measure::runner::{self, how_it_ended};

const POLL: Duration = Duration::from_millis(50);

/// Dropping it kills the process.
pub struct Helper {
    child: Child,
    requests: mpsc::Sender<String>,
    replies: Receiver<Reply>,
    /// The signs of life since the last request.
    pub batches: u64,
    pub faults: Vec<Finding>,
}

impl Helper {
    pub fn start(role: &Role) -> Result<Self, Trouble> {
        Self::spawn(role).map_err(|error| Trouble::Failed(format!("cannot start a process: {error}")))
    }

    /// It stays in the rank's process group, for the launcher to clean up.
    fn spawn(role: &Role) -> std::io::Result<Self> {
        let mut command = Command::new(std::env::current_exe()?);
        command.args(["member", &serde_json::to_string(role)?]).stdin(Stdio::piped()).stdout(Stdio::piped());
        if matches!(role, Role::Mpi { .. }) {
            // MPI is handed only the host's memory. Cray's aborts if this is on, as sites have it, in
            // a program that was not linked to its library for GPUs.
            command.env("MPICH_GPU_SUPPORT_ENABLED", "0");
        }
        let mut child = command.spawn()?;
        let (stdin, stdout) = (child.stdin.take(), child.stdout.take());
        let ((requests, outgoing), (incoming, replies)) = (mpsc::channel::<String>(), mpsc::channel());
        let helper = Self { child, requests, replies, batches: 0, faults: Vec::new() };
        // Writing to a suspended process could block for ever.
        std::thread::Builder::new().spawn(move || {
            let _ =
                stdin.map(|mut pipe| outgoing.iter().try_for_each(|line| pipe.write_all(line.as_bytes())));
        })?;
        std::thread::Builder::new().spawn(move || {
            let mut replies = runner::lines(stdout).filter_map(|line| serde_json::from_str(&line).ok());
            let _ = replies.try_for_each(|reply| incoming.send(reply));
        })?;
        Ok(helper)
    }

    /// Waits for `patience` after each sign of life.
    pub fn ask<T: DeserializeOwned>(
        &mut self,
        request: &Request,
        watch: &Watch,
        patience: Seconds,
    ) -> Result<T, Trouble> {
        let _ = self.requests.send(encoded(request)? + "\n");
        let mut silence = Duration::ZERO;
        self.batches = 0;
        while silence < patience.duration() {
            watch.check()?;
            match self.replies.recv_timeout(POLL) {
                Ok(Reply::Done(answer)) => return decoded(&answer.map_err(Trouble::Failed)?),
                Ok(Reply::Alive) => (silence, self.batches) = (Duration::ZERO, self.batches + 1),
                Ok(Reply::Fault(fault)) => {
                    silence += POLL / 10;
                    if !self.faults.contains(&fault) {
                        self.faults.push(fault);
                    }
                }
                Err(RecvTimeoutError::Timeout) => silence += POLL,
                Err(RecvTimeoutError::Disconnected) => {
                    let status = poll(Seconds(0.2), || self.child.try_wait().ok()?);
                    return Err(Trouble::Ended(how_it_ended(status)));
                }
            }
        }
        Err(Trouble::Late(patience))
    }

    /// What the system says of the process.
    pub fn state(&mut self) -> State {
        const LOOKS: usize = 10;
        if let Ok(Some(status)) = self.child.try_wait() {
            return State::Died(how_it_ended(Some(status)));
        }
        let look = |_| {
            std::thread::sleep(Duration::from_millis(3));
            let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id())).ok()?;
            crate::device::host::field(&status, "State")?.chars().next()
        };
        match (0..LOOKS).map(look).collect::<Option<String>>() {
            Some(states) if states.ends_with(['T', 't']) => State::Suspended,
            Some(states) if !states.contains('R') => State::Asleep,
            _ => State::Working,
        }
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        runner::kill(&mut self.child);
    }
}

pub fn encoded(message: &impl serde::Serialize) -> Result<String, Trouble> {
    serde_json::to_string(message)
        .map_err(|error| Trouble::Failed(format!("cannot write a message: {error}")))
}

pub fn decoded<T: DeserializeOwned>(message: &str) -> Result<T, Trouble> {
    serde_json::from_str(message).map_err(|error| {
        Trouble::Failed(format!("a message makes no sense ({error}). Do all nodes run the same roofmark?"))
    })
}
