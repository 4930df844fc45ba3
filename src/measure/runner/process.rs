//! The supervisor's handle on a worker process.

use crate::domain::record::Cause;
use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::burn::BurnNews;
use super::interrupt::Interrupt;
use super::measure::{Failure, Phase};
use super::protocol::{Reply, Request};
use crate::base::os;
use crate::base::units::Seconds;
use crate::device::backend::Setup;
use crate::domain::record::{Finding, Status};

const POLL: Duration = Duration::from_millis(50);
const STARTING_PATIENCE: f64 = 3.0;
/// A process that is stuck inside a driver cannot be reaped, and must not hold up the report.
const REAPING_TIME: Duration = Duration::from_secs(2);
/// SIGHUP, SIGINT, SIGQUIT, SIGKILL, SIGTERM and SIGXCPU. No fault of a device or its driver raises these.
const SENT_BY_THE_HOST: [i32; 6] = [1, 2, 3, 9, 15, 24];

/// What a worker says ahead of its answer.
pub enum News {
    Progress(Phase),
    Fault(Finding),
    Burning(BurnNews),
    /// The worker goes on when the handler of this returns.
    Ready,
    /// The host has killed the worker with this signal. The failure that follows is not the device's.
    Killed(i32),
}

/// Dropping it kills the process.
pub struct Worker {
    child: Child,
    requests: Option<ChildStdin>,
    replies: Receiver<Reply>,
    is_new: bool,
    /// The last line on its standard error.
    last_words: Arc<Mutex<String>>,
}

impl Worker {
    pub fn start(setup: &Setup) -> Result<Self, Failure> {
        Self::spawn(setup)
            .map_err(|error| Failure::new(Status::Error, format!("cannot start a worker process: {error}")))
    }

    fn spawn(setup: &Setup) -> io::Result<Self> {
        // Ctrl-C is for the supervisor, which has results to save.
        let mut child = os::in_own_process_group(&mut Command::new(std::env::current_exe()?))
            .args(["worker", &serde_json::to_string(setup)?])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
        let (sender, replies) = mpsc::channel();
        let worker =
            Self { requests: child.stdin.take(), child, replies, is_new: true, last_words: Arc::default() };
        std::thread::Builder::new().spawn(move || {
            let mut replies = lines(stdout).filter_map(|line| serde_json::from_str(&line).ok());
            let _ = replies.try_for_each(|reply| sender.send(reply));
        })?;
        let last_words = worker.last_words.clone();
        std::thread::Builder::new().spawn(move || {
            for line in lines(stderr).filter(|line| !line.trim().is_empty()) {
                if let Ok(mut last_words) = last_words.lock() {
                    *last_words = line.chars().take(300).collect();
                }
            }
        })?;
        Ok(worker)
    }

    pub fn ask(
        &mut self,
        request: &Request,
        patience: Seconds,
        interrupt: &Interrupt,
        on_news: &mut dyn FnMut(News),
    ) -> Result<Reply, Failure> {
        self.send(request);
        let mut phase = Phase::Opening;
        // Counted in polls, so that time spent suspended is not held against the worker.
        let mut silence = Duration::ZERO;
        let failure = loop {
            // A driver takes seconds to wake each GPU, and workers that start together queue for it.
            let allowed =
                if phase == Phase::Opening && self.is_new { patience * STARTING_PATIENCE } else { patience };
            if silence >= allowed.duration() {
                break Failure::of(
                    Cause::Hang,
                    format!("no progress for {allowed} while {}", phase.describe()),
                );
            }
            match self.replies.recv_timeout(POLL) {
                Ok(Reply::Progress(now)) => {
                    (phase, silence) = (now, Duration::ZERO);
                    on_news(News::Progress(phase));
                }
                Ok(Reply::Burning(news)) => {
                    (phase, silence) = (Phase::Sampling, Duration::ZERO);
                    on_news(News::Burning(news));
                }
                Ok(Reply::Ready) => {
                    on_news(News::Ready);
                    self.send(&Request::Go);
                }
                // This is no sign of life: a hung device may report faults without end.
                Ok(Reply::Fault(finding)) => {
                    silence += POLL / 10;
                    on_news(News::Fault(finding));
                }
                Ok(answer) => {
                    self.is_new = false;
                    return Ok(answer);
                }
                Err(RecvTimeoutError::Timeout) => silence += POLL,
                Err(RecvTimeoutError::Disconnected) => {
                    let status = self.kill();
                    let signal = status.and_then(os::fatal_signal);
                    if let Some(signal) = signal.filter(|signal| SENT_BY_THE_HOST.contains(signal)) {
                        on_news(News::Killed(signal));
                    }
                    let cause = if status.and_then(|status| status.code()) == Some(101) {
                        Cause::Bug
                    } else {
                        Cause::Crash
                    };
                    break Failure::of(cause, self.describe_end(status, phase));
                }
            }
            if let Some(failure) = interrupt.failure() {
                return Err(failure);
            }
        };
        // A scheduler's SIGTERM reaches the worker too, whose death is then no error.
        Err(interrupt.failure().unwrap_or(failure))
    }

    /// A failure to write shows later, as the worker's end.
    fn send(&mut self, request: &Request) {
        if let (Some(requests), Ok(json)) = (&mut self.requests, serde_json::to_string(request)) {
            let _ = requests.write_all((json + "\n").as_bytes());
        }
    }

    fn describe_end(&self, status: Option<std::process::ExitStatus>, phase: Phase) -> String {
        let how = how_it_ended(status);
        // Gives the reader of standard error time to reach its end.
        std::thread::sleep(POLL);
        let last_words = self.last_words.lock().map(|words| words.clone()).unwrap_or_default();
        let colon = if last_words.is_empty() { "" } else { ": " };
        format!("the worker process {how} while {}{colon}{last_words}", phase.describe())
    }

    fn kill(&mut self) -> Option<std::process::ExitStatus> {
        kill(&mut self.child)
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.kill();
    }
}

pub fn kill(child: &mut Child) -> Option<std::process::ExitStatus> {
    let _ = child.kill();
    let started = Instant::now();
    loop {
        match child.try_wait() {
            Ok(None) if started.elapsed() < REAPING_TIME => std::thread::sleep(Duration::from_millis(2)),
            status => return status.ok().flatten(),
        }
    }
}

pub fn how_it_ended(status: Option<std::process::ExitStatus>) -> String {
    match status.map(|status| (os::fatal_signal(status), status.code())) {
        Some((Some(9), _)) => "was killed (signal 9, which can mean that the host ran out of memory)".into(),
        Some((Some(signal), _)) if SENT_BY_THE_HOST.contains(&signal) => {
            format!("was killed (signal {signal})")
        }
        Some((Some(signal), _)) => format!("died of signal {signal}"),
        Some((_, Some(code))) => format!("exited with status {code}"),
        _ => "stopped answering".into(),
    }
}

pub fn lines(pipe: Option<impl io::Read>) -> impl Iterator<Item = String> {
    let lines = pipe.into_iter().flat_map(|pipe| BufReader::new(pipe).split(b'\n'));
    lines.map_while(Result::ok).map(|line| String::from_utf8_lossy(&line).into_owned())
}
