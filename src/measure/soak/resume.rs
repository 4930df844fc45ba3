//! Finds a soak's devices again, after a restart that may have renumbered or lost some.

use anyhow::ensure;

use crate::base::grouping::distinct;
use crate::device::backend::{DeviceInfo, Discovery};
use crate::domain::finding::Code;
use crate::domain::record::journal::Header;
use crate::domain::record::{Device, Finding, Host, Severity};
use crate::measure::runner::Choice;

/// Where to look for them.
pub fn choice_of(header: &Header) -> Choice {
    let backends = distinct(header.devices.iter().map(|device| device.backend.clone()));
    Choice { backend: if let [only] = &backends[..] { only.clone() } else { None }, ..Choice::default() }
}

/// The soak's devices among `present`, under the ids that the journal knows them by, and findings
/// for those that are gone or amiss. With none of them here, this is the wrong machine or a broken set-up.
pub fn same_devices(
    header: &Header,
    host: &Host,
    present: &Discovery,
) -> anyhow::Result<(Vec<DeviceInfo>, Vec<Finding>)> {
    let is_same = |then: &Device, now: &Device| {
        // Older journals name an Arm CPU by its architecture alone.
        let has_same_name = then.name == now.name || then.name == std::env::consts::ARCH;
        let is_in_same_place = host.name == header.host.name && then.id == now.id && has_same_name;
        then.backend == now.backend && then.uuid == now.uuid && (then.uuid.is_some() || is_in_same_place)
    };
    let (mut devices, mut findings) = (Vec::new(), Vec::new());
    for device in &header.devices {
        match present.devices.iter().find(|now| is_same(device, &now.device)) {
            Some(now) => {
                devices.push(DeviceInfo { device: device.clone(), ..now.clone() });
                // Such as a bad memory row, from a fault while the soak was away.
                let standing = present.findings.iter().filter(|finding| {
                    finding.severity > Severity::Info && finding.devices == [now.device.id.clone()]
                });
                findings.extend(
                    standing.map(|finding| Finding { devices: vec![device.id.clone()], ..finding.clone() }),
                );
            }
            None => {
                let message = "It was not there when the soak was resumed.";
                let lost =
                    Finding::new(Code::DeviceLost, Severity::Fail, std::slice::from_ref(&device.id), message);
                findings.push(lost.summed_up("is gone"));
            }
        }
    }
    ensure!(
        !devices.is_empty(),
        "none of this soak's devices is usable here: it ran on {}, and this is {}. See `roofmark devices`, or start \
         a new soak in another folder",
        header.host.name,
        host.name
    );
    Ok((devices, findings))
}
