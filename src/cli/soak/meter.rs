//! Which power command a soak runs: the one given now, or the one that this user gave for this folder.

use anyhow::Context;

use crate::cli::output::tell;
use crate::device::telemetry::meter;
use crate::domain::finding::Code;
use crate::domain::record::journal::{Folder, Settings};
use crate::domain::record::secrets::HIDDEN;
use crate::domain::record::{Finding, Severity};
use crate::measure::runner::Workers;
use crate::measure::soak::KeptCommand;

pub fn kept(folder: &Folder, settings: &Settings) -> Option<KeptCommand> {
    KeptCommand::of(folder.path(), settings.meter_id?)
}

/// The error is the finding of a soak that has to go on without its meter.
pub fn command(
    given: Option<&str>,
    folder: &Folder,
    settings: &Settings,
    workers: &Workers,
) -> Result<Option<String>, Finding> {
    let Some(stated) = &settings.power_command else { return Ok(None) };
    if stated != HIDDEN {
        tell(
            "warning: this journal contains its power command. Do not share it if the command contains a password.",
        );
    }
    let kept = kept(folder, settings);
    let Some(command) = given else {
        return kept.and_then(|kept| kept.read()).map(Some).ok_or_else(|| {
            tell(
                "warning: the soak continues without its meter, as a power command is run only for the user and the \
                 folder that it was given for. To use the meter, press Ctrl-C and resume with --power-command.",
            );
            let message = "The soak continued without its meter, as --power-command was not given again.";
            Finding::new(Code::MeterFailed, Severity::Warn, &[], message).summed_up("the meter was not read")
        });
    };
    // A meter that is down now may be back later, and is no reason to lose two days.
    if let Err(problem) = meter::read(command, meter::TIMEOUT, &|| workers.interrupt.signal().is_some()) {
        tell(&format!("warning: --power-command gives no reading: {problem}"));
    }
    if let Err(error) = kept.context("there is no place for it").and_then(|kept| kept.write(command)) {
        tell(&format!("note: give --power-command again if you resume. It could not be saved: {error:#}."));
    }
    Ok(Some(command.into()))
}
