//! The worker process: does all work on its devices, and dies with its supervisor.

use std::cell::Cell;
use std::fs::File;
use std::io::{BufRead, Write};
use std::sync::{Arc, Mutex, PoisonError, mpsc};

use anyhow::Context;

use super::burn::burn;
use super::measure::{Failure, Phase, measure};
use super::protocol::{Reply, Request};
use crate::base::os;
use crate::base::units::Seconds;
use crate::device::backend::{self, Backend, Session, Setup};
use crate::measure::bench::conformance::conform;

pub const LONGEST_LAST_ACT: Seconds = Seconds(10.0);
pub const NOT_FOR_USERS: &str = "this command is for roofmark's own use";

/// `setup` is a [`Setup`] in JSON.
pub fn serve(setup: &str) -> anyhow::Result<()> {
    os::die_with_parent_where_possible()?;
    exit_on_panic();
    let setup: Setup = serde_json::from_str(setup).context(NOT_FOR_USERS)?;
    let entry = backend::ALL.iter().find(|entry| entry.name == setup.backend).context(NOT_FOR_USERS)?;
    (entry.prepare_process)(&setup).context("cannot set up the back end's libraries")?;

    let replies = Replies::take_over_standard_output()?;
    let requests = requests(|| {});
    let faults = replies.clone();
    let backend = (entry.create)(&setup, Arc::new(move |finding| faults.send(&Reply::Fault(finding))));
    let mut devices = Devices { backend, session: None };
    let wait_for_others = || {
        replies.send(&Reply::Ready);
        let _go = requests.recv();
    };
    for line in &requests {
        let answer = match serde_json::from_str(&line).context(NOT_FOR_USERS)? {
            Request::Discover => Reply::Discovered(devices.backend.discover().map_err(Failure::from)),
            Request::Measure { case, sampling, in_step } => {
                let must_wait = Cell::new(in_step);
                let progress = |phase| {
                    if phase == Phase::Sampling && must_wait.take() {
                        wait_for_others();
                    }
                    replies.send(&Reply::Progress(phase));
                };
                Reply::Measured(Box::new(
                    devices.open().and_then(|session| measure(session, &case, sampling, &progress)),
                ))
            }
            Request::Conform(case) => Reply::Conformed(devices.open().and_then(|session| {
                replies.send(&Reply::Progress(Phase::Checking));
                Ok(conform(session, &case)?)
            })),
            Request::Burn(load) => Reply::Burned(devices.open().and_then(|session| {
                Ok(burn(session, &load, &|reply| replies.send(&reply), &wait_for_others)?)
            })),
            Request::Go => continue,
        };
        devices.backend.report_faults();
        replies.send(&answer);
        // Only now, since freeing can hang on a faulty device, and must not hide what was wrong with it.
        if let (Reply::Measured(outcome), Some(session)) = (answer, &mut devices.session)
            && outcome.is_err()
        {
            session.release();
        }
    }
    Ok(())
}

struct Devices {
    backend: Box<dyn Backend>,
    session: Option<Box<dyn Session>>,
}

impl Devices {
    fn open(&mut self) -> Result<&mut dyn Session, Failure> {
        let session = match &mut self.session {
            Some(session) => session,
            unopened => unopened.insert(self.backend.open()?),
        };
        Ok(session.as_mut())
    }
}

#[derive(Clone)]
pub struct Replies(Arc<Mutex<File>>);

impl Replies {
    /// Vendors' libraries print to standard output, so replies get a descriptor of their own.
    pub fn take_over_standard_output() -> std::io::Result<Self> {
        Ok(Self(Arc::new(Mutex::new(os::take_standard_output()?))))
    }

    pub fn send(&self, reply: &impl serde::Serialize) {
        let mut pipe = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let Ok(json) = serde_json::to_string(reply) else { std::process::exit(1) };
        if pipe.write_all((json + "\n").as_bytes()).is_err() {
            // The parent is gone. The reader of requests ends this process, once its last act is done.
            std::thread::sleep(LONGEST_LAST_ACT.duration());
            std::process::exit(1);
        }
    }
}

/// Lines of standard input. Its end means that the supervisor is gone, and ends the process
/// after `last_act`, whatever the main thread is doing.
pub fn requests(last_act: impl FnOnce() + Send + 'static) -> mpsc::Receiver<String> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        for line in std::io::stdin().lock().lines().map_while(Result::ok) {
            let _ = sender.send(line);
        }
        last_act();
        std::process::exit(0);
    });
    receiver
}

/// A panic on one thread would leave the others at a barrier until the deadline.
pub fn exit_on_panic() {
    std::panic::set_hook(Box::new(|panic| {
        let _ = writeln!(std::io::stderr(), "a bug in roofmark: {}", panic.to_string().replace('\n', " "));
        std::process::exit(101);
    }));
}
