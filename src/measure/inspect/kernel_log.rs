//! Faults that drivers have logged since the last boot.

use super::Subject;
use super::snapshot::Snapshot;
use crate::device::vendor;
use crate::domain::record::{CheckName, Checked, Device};

pub fn check(subject: &Subject, now: &Snapshot, first: Option<&Snapshot>) -> Checked {
    let log = match &now.log {
        Ok(log) => log,
        Err(why) => {
            return CheckName::KernelLog.not_checked(format!(
                "No kernel log: {why}. Run as root, give a container /dev/kmsg and CAP_SYSLOG, or pass the host's \
                 `dmesg` to `roofmark inspect --kernel-log`."
            ));
        }
    };
    let (mut events, mut devices) = (log.events.clone(), subject.devices.clone());
    if let Some(Ok(earlier)) = first.map(|first| &first.log) {
        // Lines are renumbered as the ring buffer wraps.
        events.retain(|new| {
            !earlier
                .events
                .iter()
                .any(|old| old.event == new.event && old.when == new.when && old.count >= new.count)
        });
        // What the driver said before the run says nothing of a fault since.
        devices = devices.into_iter().map(|device| Device { state: None, ..device }).collect();
    }
    let findings = vendor::ALL.iter().flat_map(|vendor| vendor.judge_log(&events, &devices));
    let reach = if log.has_start {
        "since the last boot"
    } else {
        "as far back as it goes, which is not to the boot"
    };
    CheckName::KernelLog.found(format!("No hardware fault in {}, {reach}.", log.names.join(", ")), findings)
}
