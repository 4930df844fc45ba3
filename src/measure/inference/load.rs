//! One level: a fixed number of users, each of whom asks again as soon as it has its answer.
//!
//! Users join one by one over the time of one answer, or they would stay in step and their prompts
//! would always come at once. Then the window opens. After it closes they go on asking until its last
//! request is answered, so that every measured request meets the whole load.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use super::client::{Client, block_on};
use super::connections::Connections;
use super::level_stats::LevelStats;
use super::percentiles::Histogram;
use super::{Failure, Meter, Session};
use crate::base::os;
use crate::base::units::{Seconds, Watts};
use crate::domain::record::inference::ClientLoad;
use crate::measure::runner::Interrupt;

const USERS_PER_THREAD: u32 = 128;
const MOST_THREADS: u32 = 16;
const TICK: Duration = Duration::from_millis(10);
/// The runtime's timers are up to this late on an idle machine.
const TIMER_STEP: Duration = Duration::from_millis(2);
const SHORTEST_BACKOFF: Duration = Duration::from_millis(20);

/// How many of the `wanted` users can have a connection, once the limit on open files has been raised.
pub fn most_users(wanted: u32) -> u32 {
    const OTHER_FILES: u64 = 32 + 4 * MOST_THREADS as u64;
    // The pool may open a spare connection while it waits for one to come free.
    let Some(files) = os::raise_open_file_limit(2 * u64::from(wanted) + OTHER_FILES) else { return wanted };
    (files.saturating_sub(OTHER_FILES) / 2).clamp(1, wanted.into()) as u32
}

#[derive(Clone, Copy)]
pub struct Load {
    pub users: u32,
    /// About how long an answer takes.
    pub ramp: Seconds,
    pub window: Seconds,
}

pub struct Outcome {
    pub stats: LevelStats,
    pub window: Seconds,
    pub client: ClientLoad,
    pub power: Option<Result<Watts, String>>,
}

struct Generator {
    session: Arc<Session>,
    load: Load,
    started: Instant,
    opens: Instant,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    stats: LevelStats,
    lag: Histogram,
    /// The users that have sent a measured request. The window stays open until all have.
    measured_users: u32,
    /// The unanswered requests that were sent before the window closed.
    awaited: u32,
    closed: Option<Instant>,
    is_over: bool,
}

/// `None` if interrupted.
pub fn run(
    session: &Arc<Session>,
    load: Load,
    meter: Option<&Meter>,
    interrupt: &Interrupt,
) -> Result<Option<Outcome>, Failure> {
    let cores = thread::available_parallelism().map_or(1, |cores| cores.get() as u32);
    let threads = load.users.div_ceil(USERS_PER_THREAD).min(cores).min(MOST_THREADS);
    let has_met_a_close = Arc::new(AtomicBool::new(false));
    let pools: Result<Vec<_>, _> =
        (0..threads).map(|_| Connections::new(&session.server, has_met_a_close.clone())).collect();
    let pools = pools.map_err(|error| Failure::of_client(&error))?;
    let started = Instant::now();
    let opens = started + load.ramp.duration();
    let generator =
        &Arc::new(Generator { session: session.clone(), load, started, opens, state: Mutex::default() });
    let (closed, busy, power) = thread::scope(|scope| {
        let start = |(first, pool)| {
            let users = (first..load.users).step_by(threads as usize);
            thread::Builder::new().spawn_scoped(scope, move || block_on(generator.serve(users, pool)))
        };
        let workers: Vec<_> = (0..).zip(pools).map(start).collect();
        let metering =
            meter.map(|meter| thread::Builder::new().spawn_scoped(scope, || generator.meter(meter)));
        let has_lost_one =
            || workers.iter().any(|worker| worker.as_ref().map_or(true, |it| it.is_finished()));
        let closed = generator.close_window(|| interrupt.signal().is_some() || has_lost_one());
        let busy: Result<Vec<f64>, _> = workers.into_iter().map(|worker| joined(worker)?).collect();
        (closed, busy, metering.map(joined).transpose())
    });
    let (busy, power) = (busy?.into_iter().fold(0.0, f64::max), power?);
    let State { stats, lag, .. } = std::mem::take(&mut *generator.lock());
    let client = ClientLoad { busy, lag: lag.at(99.0).unwrap_or_default() };
    Ok(closed.map(|closed| Outcome { stats, window: (closed - opens).into(), client, power }))
}

fn joined<T>(thread: std::io::Result<thread::ScopedJoinHandle<T>>) -> Result<T, Failure> {
    let ended = thread.map_err(|error| Failure::of_client(&error))?.join();
    Ok(ended.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
}

impl Generator {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Closes the window and ends the level. Gives the moment of closing, unless it had to give up.
    fn close_window(&self, must_give_up: impl Fn() -> bool) -> Option<Instant> {
        let due = self.opens + self.load.window.duration().max(self.load.ramp.duration());
        loop {
            thread::sleep(TICK);
            let (mut state, now) = (self.lock(), Instant::now());
            if now >= due && state.measured_users == self.load.users {
                state.closed.get_or_insert(now);
            }
            let closed = state.closed.filter(|_| state.awaited == 0);
            if closed.is_some() || must_give_up() {
                state.is_over = true;
                return closed;
            }
        }
    }

    fn meter(&self, meter: &Meter) -> Result<Watts, String> {
        let is_over = || self.lock().is_over;
        while Instant::now() < self.opens && !is_over() {
            thread::sleep(TICK);
        }
        meter.mean_until(&|| is_over() || self.lock().closed.is_some())
    }

    /// Runs these users until the level is over, and gives the share of the time that it computed.
    async fn serve(
        self: &Arc<Self>,
        users: impl Iterator<Item = u32>,
        pool: Connections,
    ) -> Result<f64, Failure> {
        for number in users {
            tokio::task::spawn_local(self.clone().run_user(number, pool.clone()));
        }
        // As a task, it waits in the same queue as the users.
        let watching = tokio::task::spawn_local(self.clone().watch_own_load());
        watching.await.map_err(|error| Failure::of_client(&error))
    }

    async fn watch_own_load(self: Arc<Self>) -> f64 {
        loop {
            let due = Instant::now() + TICK;
            tokio::time::sleep_until(due.into()).await;
            let (late, mut state) = (due.elapsed().saturating_sub(TIMER_STEP), self.lock());
            if due >= self.opens {
                state.lag.add(late.into());
            }
            if state.is_over {
                return os::thread_cpu_time().div_duration_f64(self.started.elapsed());
            }
        }
    }

    async fn run_user(self: Arc<Self>, number: u32, pool: Connections) {
        let (session, ramp) = (&self.session, self.load.ramp.duration());
        let client = Client { server: &session.server, connections: &pool };
        tokio::time::sleep_until((self.started + ramp * number / self.load.users).into()).await;
        let mut was_measured = false;
        // A user's first request opens its connection, and is not timed.
        for is_first in std::iter::once(true).chain(std::iter::repeat(false)) {
            let prompt = session.prompts.next(session.words);
            let (is_awaited, is_measured) = {
                let mut state = self.lock();
                let is_awaited = state.closed.is_none();
                let is_measured = is_awaited && !is_first && Instant::now() >= self.opens;
                state.awaited += u32::from(is_awaited);
                state.measured_users += u32::from(is_measured && !was_measured);
                (is_awaited, is_measured)
            };
            was_measured |= is_measured;
            let outcome = client.ask(&session.template, prompt).await;
            if is_awaited {
                let mut state = self.lock();
                state.awaited -= 1;
                match &outcome {
                    Ok((answer, sent, was_resent)) => {
                        let closed = state.closed.map_or(f64::INFINITY, |closed| since(*sent, closed));
                        state.stats.add_tokens(answer, since(*sent, self.opens)..closed);
                        state.stats.resent += u64::from(*was_resent);
                        if is_measured {
                            state.stats.add_times(answer);
                        }
                    }
                    Err(failure) => state.stats.add_failure(failure),
                }
            }
            // So that a quick refusal weighs as one request, and the server is not hammered.
            if outcome.is_err() {
                tokio::time::sleep(ramp.max(SHORTEST_BACKOFF)).await;
            }
        }
    }
}

/// In seconds, and zero if `moment` is the earlier.
fn since(start: Instant, moment: Instant) -> f64 {
    moment.saturating_duration_since(start).as_secs_f64()
}
