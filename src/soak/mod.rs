//! A long burn: keeps every device under load, and writes all that happens to a journal.

mod lane;
mod metrics;
mod resume;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Barrier, OnceLock, mpsc};
use std::time::{Duration, Instant};

use anyhow::ensure;

pub use metrics::serve_metrics;
pub use resume::{choice_of, same_devices};

use crate::backend::Found;
use crate::host;
use crate::record::Finding;
use crate::record::journal::{Entry, Settings, Writer};
use crate::runner::{Burn, Workers};
use crate::telemetry::meter;
use crate::units::Seconds;

const POLL: Duration = Duration::from_millis(100);

/// Whoever keeps count of a soak, and hears of each entry once it is in the journal.
pub trait Tracker {
    fn add(&self, entry: Entry);

    fn served(&self) -> Seconds;

    /// The time served from which the load is to go on.
    fn resuming_point(&self) -> Seconds;
}

/// The time that the soak has served. It runs once every device is ready.
struct Clock {
    before: Seconds,
    started: OnceLock<Instant>,
}

impl Clock {
    fn now(&self) -> Seconds {
        self.before + self.started.get().map(Instant::elapsed).unwrap_or_default().into()
    }
}

/// What the threads of a soak share.
struct Shared<'a> {
    settings: Settings,
    workers: &'a Workers,
    clock: Clock,
    /// Where the devices wait for each other.
    start: Barrier,
}

/// Refuses a load of the user's own size that a device cannot hold.
pub fn ensure_room(devices: &[Found], settings: &Settings) -> anyhow::Result<()> {
    for found in devices {
        let burn = Burn::new(found, settings, Seconds(0.0));
        let (needed, free, id) = (
            burn.one_launch().footprint().device.max(burn.memory),
            found.profile.memory_capacity,
            &found.device.id,
        );
        let is_users = settings.shape.is_some() || settings.memory.is_some();
        ensure!(
            !is_users || needed <= free,
            "the load needs {needed} of memory, and {id} has {free} to spare; give a smaller --shape or --memory"
        );
    }
    Ok(())
}

/// Serves the time that remains, after journalling `findings`. An error is the journal's, and has
/// stopped the load: work that cannot be written down proves nothing.
pub fn soak(
    journal: &mut Writer,
    settings: Settings,
    tracker: &dyn Tracker,
    devices: &[Found],
    findings: Vec<Finding>,
    workers: &Workers,
) -> std::io::Result<()> {
    let before = tracker.resuming_point();
    let mut note = |entry: Option<Entry>| match entry {
        Some(entry) => journal.append(&entry).inspect(|()| tracker.add(entry)),
        None => journal.sync_if_due(),
    };
    note(Some(Entry::Begin { time: before, wall: jiff::Timestamp::now(), boot: host::boot_id() }))?;
    findings
        .into_iter()
        .try_for_each(|finding| note(Some(Entry::Finding(Finding { time: Some(before), ..finding }))))?;

    let shared = Shared {
        settings,
        workers,
        clock: Clock { before, started: OnceLock::new() },
        start: Barrier::new(devices.len()),
    };
    let is_over = AtomicBool::new(false);
    let (entries, arrivals) = mpsc::channel();
    std::thread::scope(|scope| {
        let (shared, is_over) = (&shared, &is_over);
        let spawn_lane = |found| {
            let entries = entries.clone();
            scope.spawn(move || lane::run(found, shared, &entries))
        };
        let lanes: Vec<_> = devices.iter().map(spawn_lane).collect();
        scope.spawn(move || watch_meter(shared, is_over, &entries));
        let written = loop {
            if lanes.iter().all(|lane| lane.is_finished()) {
                is_over.store(true, Ordering::Relaxed);
            }
            match arrivals.recv_timeout(POLL) {
                Err(mpsc::RecvTimeoutError::Disconnected) => break Ok(()),
                arrival => match note(arrival.ok()) {
                    Ok(()) => {}
                    failure => break failure,
                },
            }
        };
        is_over.store(true, Ordering::Relaxed);
        written.inspect_err(|_| workers.interrupt.raise())
    })?;

    let time = tracker.served();
    let reason = match workers.interrupt.signal() {
        _ if time >= shared.settings.duration => "its time was served".into(),
        Some(signal) => format!("it was interrupted by {signal}"),
        None => "no device was left under load".into(),
    };
    note(Some(Entry::End { time, reason }))
}

fn watch_meter(shared: &Shared, is_over: &AtomicBool, entries: &mpsc::Sender<Entry>) {
    let Some(command) = &shared.settings.power_command else { return };
    let is_over = || is_over.load(Ordering::Relaxed);
    let mut due = shared.clock.before;
    while !is_over() {
        if shared.clock.started.get().is_none() || shared.clock.now() < due {
            std::thread::sleep(POLL / 10);
            continue;
        }
        due = shared.clock.now() + shared.settings.interval;
        let reading = meter::read(command, meter::TIMEOUT, &is_over);
        if !is_over() {
            let _ = entries.send(Entry::Meter {
                time: shared.clock.now(),
                power: reading.clone().ok(),
                problem: reading.err(),
            });
        }
    }
}
