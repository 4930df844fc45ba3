//! Firmware that differs among parts of one model.

use itertools::Itertools;

use crate::base::grouping::{first_of, grouped};
use crate::base::units::counted;
use crate::domain::finding::Code;
use crate::domain::record::{CheckName, Checked, Device, Finding, Nic, Severity};

pub fn check(devices: &[Device], nics: &[Nic]) -> Checked {
    let gpus = devices.iter().filter_map(|gpu| Some((&gpu.name, gpu.details.get(Device::VBIOS)?, &gpu.id)));
    let cards = nics.iter().filter_map(|nic| Some((nic.board.as_ref()?, nic.firmware.as_ref()?, &nic.name)));
    let models = grouped(gpus.chain(cards), |(model, ..)| *model);
    if models.is_empty() {
        return CheckName::Firmware.not_checked("No GPU or network card tells its firmware's version here.");
    }
    let difference = |parts: &Vec<(&String, &String, &String)>| {
        let (model, versions) = (parts[0].0, grouped(parts, |(_, version, _)| *version));
        let names = |alike: &[&(&String, &String, &String)]| {
            first_of(&alike.iter().map(|part| part.2).collect_vec(), 2)
        };
        let each = versions.iter().map(|alike| format!("{} on {}", alike[0].1, names(alike))).join("; ");
        let message = format!("Parts of the model {model} have different firmware: {each}.");
        let finding = Finding::new(Code::FirmwareDiffers, Severity::Warn, &[], message).about(model);
        (versions.len() > 1).then(|| finding.summed_up(format!("firmware differs among its {model}")))
    };
    let seen =
        format!("One version for each model, among {}.", counted(models.iter().map(Vec::len).sum(), "part"));
    CheckName::Firmware.found(seen, models.iter().filter_map(difference))
}
