//! Finds devices, each back end in a worker of its own, and gives them their sheets.

mod combine;
mod select;

pub use combine::{Answer, combine};
pub use select::select;

use super::handle::{WorkerHandle, Workers};
use super::protocol::Request;
use super::schedule::Target;
use crate::device::backend::{self, DeviceInfo, Discovery};
use crate::device::host::pci;
use crate::domain::finding::Code;
use crate::domain::record::{Device, Finding, Severity};
use crate::domain::spec::Spec;
use crate::measure::worker::WorkerEvent;

/// The back end that reaches GPUs of any maker. A build may leave it out.
const PORTABLE: &str = "wgpu";

/// Which devices the user asked for, and what to hold them against.
#[derive(Clone, Debug, Default)]
pub struct Choice {
    pub backend: Option<String>,
    pub devices: Vec<String>,
    pub sheet: Option<Spec>,
    /// Whether accelerators are expected, so that the CPU is no stand-in.
    pub wants_accelerators: bool,
}

impl Choice {
    fn names(&self, backend: &str) -> bool {
        self.backend.as_deref() == Some(backend)
            || self.devices.iter().any(|id| id.split(':').next() == Some(backend))
    }

    /// wgpu loads every graphics driver that is installed. Unless it was asked for, a fault in one of
    /// those is not held against a run on other devices.
    fn can_do_without(&self, backend: &str) -> bool {
        backend == PORTABLE && !self.names(backend)
    }

    fn involves(&self, backend: &str) -> bool {
        match &self.backend {
            Some(chosen) => chosen == backend,
            None => self.names(backend) || !backend::ALL.iter().any(|entry| self.names(entry.name)),
        }
    }
}

/// Every device of the back ends that `choice` involves. Findings do not yet name their devices.
pub fn discover(choice: &Choice, host: &str, workers: &Workers) -> Discovery {
    let involved = backend::ALL.iter().map(|entry| entry.name).filter(|backend| choice.involves(backend));
    let answers = involved.map(|backend| (backend, ask(backend, choice, workers))).collect();
    let mut all = combine(answers, &pci::accelerators(), choice);
    for DeviceInfo { device, .. } in &mut all.devices {
        device.host = Some(host.into());
        all.findings.extend(device.attach_sheet(choice.sheet.as_ref()));
    }
    all
}

/// The accelerators as their makers' libraries list them. No device is opened.
pub fn list(host: &str, workers: &Workers) -> (Vec<Device>, Vec<Finding>) {
    // That back end loads no driver of its own.
    let target =
        Target { backend: backend::cpu::ENTRY.name.into(), devices: Vec::new(), over_network: false };
    let answer = WorkerHandle::new(&target, workers).ask(&Request::List, workers.timeout, &mut drop);
    let (mut devices, mut findings): (Vec<Device>, Vec<Finding>) = answer.unwrap_or_else(|failure| {
        let message = format!("The GPUs' driver does not answer: {}.", failure.reason);
        let finding = Finding::new(Code::DeviceLost, Severity::Incomplete, &[], message);
        (Vec::new(), vec![finding.summed_up("the GPUs' driver does not answer")])
    });
    for device in &mut devices {
        device.host = Some(host.into());
        findings
            .extend(device.attach_sheet(None).map(|finding| Finding { severity: Severity::Info, ..finding }));
    }
    (devices, findings)
}

fn ask(backend: &str, choice: &Choice, workers: &Workers) -> Answer {
    let target = Target { backend: backend.into(), devices: Vec::new(), over_network: false };
    let step_timeout = workers.timeout * if choice.can_do_without(backend) { 0.5 } else { 1.0 };
    let mut worker = WorkerHandle::new(&target, workers);
    let mut attempt =
        |on_event: &mut dyn FnMut(WorkerEvent)| worker.ask(&Request::Discover, step_timeout, on_event);
    // A worker that the host has killed must not make the devices look absent.
    let mut was_killed = false;
    let answer = attempt(&mut |event| was_killed |= matches!(event, WorkerEvent::Killed(_)));
    if was_killed { attempt(&mut drop) } else { answer }.map_err(|failure| failure.reason)
}
