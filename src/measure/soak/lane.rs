//! One device's part of a soak, turned into journal entries.

use std::sync::mpsc::Sender;
use std::time::Instant;

use super::{Shared, SoakOptions};
use crate::device::backend::DeviceInfo;
use crate::domain::record::journal::Entry;
use crate::domain::record::{Failure, Finding, Status};
use crate::measure::runner::{self, SoakLoad};
use crate::measure::worker::WorkerEvent;

/// Whether the device may be loaded again.
pub fn run(info: &DeviceInfo, shared: &Shared, entries: &Sender<Entry>) -> bool {
    let Shared { options: SoakOptions { settings, workers, .. }, clock, start, kill } = shared;
    let device = || info.device.id.clone();
    let note = |entry| drop(entries.send(entry));
    let meet = || {
        start.wait();
        clock.started.get_or_init(Instant::now);
    };
    let (mut has_met, mut reported) = (false, Vec::new());
    let load = SoakLoad::new(info, settings, clock.before);
    let outcome = runner::keep_loaded(info, load, workers, &mut |event| match event {
        WorkerEvent::Ready => {
            meet();
            has_met = true;
        }
        WorkerEvent::Loaded(load) => {
            note(Entry::Load { device: device(), wall: Some(jiff::Timestamp::now()), load })
        }
        WorkerEvent::Sampled(sample) => note(Entry::Sample(*sample)),
        // Samples count a fault's repeats.
        WorkerEvent::Fault(fault) if !reported.contains(&fault) => {
            note(Entry::Finding(Finding { time: Some(clock.now()), ..fault.clone() }));
            reported.push(fault);
        }
        // The others stop too, so that all serve the same time, and in step.
        WorkerEvent::Killed(signal) => {
            let hint = if signal == 9 { ", as it does when it runs out of memory" } else { "" };
            let _ =
                kill.set(format!("the host killed the worker of {} with signal {signal}{hint}", device()));
            workers.interrupt.pause();
        }
        WorkerEvent::Fault(_) | WorkerEvent::Progress(_) => {}
    });
    let stop = match outcome {
        Ok(reason) => reason.map(|reason| Failure::new(Status::Ok, reason)),
        Err(Failure { status: Status::Skipped, .. }) if workers.interrupt.signal().is_some() => None,
        Err(failure) => Some(failure),
    };
    let goes_on = stop.is_none();
    if let Some(failure) = stop {
        note(Entry::Stop { time: clock.now(), device: device(), failure });
    }
    // A device that could not be loaded must not keep the others waiting.
    if !has_met {
        meet();
    }
    goes_on
}
