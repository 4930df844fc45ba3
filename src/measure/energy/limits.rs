//! Changes GPUs' power limits for a sweep, and puts them back whatever happens.

use std::sync::Arc;

use anyhow::{Context, anyhow, bail, ensure};

use super::deadline::Caller;
use super::saved::{self, Boot, Claim, SavedLimit};
use crate::base::units::{Seconds, Watts};
use crate::device::Address;
use crate::device::backend::DeviceInfo;
use crate::device::vendor::{self, LimitRange, PowerLimit};
use crate::domain::finding::Code;
use crate::domain::record::{Device, Finding, Severity};

/// One GPU's limit, behind a deadline.
struct Control {
    uuid: String,
    limit: Arc<dyn PowerLimit>,
    caller: Caller,
}

impl Control {
    fn new(device: &Address, deadline: Seconds) -> Option<Self> {
        let (uuid, limit) = (device.uuid.clone()?, vendor::power_limit(device)?.into());
        Some(Self { uuid, limit, caller: Caller::new(deadline) })
    }

    fn read(&self) -> Result<LimitRange, String> {
        let limit = self.limit.clone();
        self.caller.call(move || limit.read())
    }

    fn set(&self, watts: Watts) -> Result<(), String> {
        let limit = self.limit.clone();
        self.caller.call(move || limit.set(watts))
    }

    /// Reads it back, since the saved limit is thrown away on the strength of this.
    fn put_back(&self, original: Watts) -> Result<(), String> {
        if self.read().is_ok_and(|limit| limit.current == original) {
            return Ok(());
        }
        self.set(original)?;
        let now = self.read()?.current;
        if now == original { Ok(()) } else { Err(format!("it stays at {now}")) }
    }

    fn failure_to_restore(&self, original: Watts, why: &str) -> String {
        let Self { uuid, .. } = self;
        format!(
            "The power limit of {uuid} could not be put back to {original}: {why}. The next start tries again; \
             or run `{}` as root.",
            self.limit.set_command(&original.0.to_string())
        )
    }
}

struct Loan {
    id: String,
    control: Control,
    claim: Claim,
    original: Watts,
}

impl Loan {
    /// Checks all that can be checked without setting anything, and saves the limit.
    fn prepare(device: &Device, limits: &[Watts], deadline: Seconds) -> anyhow::Result<Self> {
        let id = &device.id;
        let control = Control::new(&Address::of(device), deadline)
            .with_context(|| format!("roofmark cannot set the power limit of {id} ({})", device.name))?;
        let Some(claim) = Claim::take(&control.uuid)? else {
            bail!(
                "another roofmark is sweeping the limit of {id}. Wait for it, or choose others with --device"
            )
        };
        ensure!(
            !claim.has_file(),
            "the limit of {id} may still be an earlier sweep's. Set it right, then delete {}",
            claim.path.display()
        );
        ensure!(
            device.state.as_ref().is_none_or(|state| !state.in_use),
            "{id} is in use, and a lower limit would slow that work. Stop it, or choose others with --device"
        );
        let LimitRange { current, least, most } =
            control.read().map_err(|why| anyhow!("cannot read the limit of {id}: {why}"))?;
        ensure!(device.original_limit().is_some(), "{id} does not tell which limit is in force");
        if let Some(outside) = limits.iter().find(|limit| !(least..=most).contains(limit)) {
            bail!("{id} ({}) takes limits from {least} to {most}, not {outside}", device.name);
        }
        claim
            .write(&SavedLimit { original: current, swept: limits.to_vec(), boot: Boot::current() })
            .with_context(|| format!("cannot save the original limit in {}", claim.path.display()))?;
        Ok(Self { id: id.clone(), control, claim, original: current })
    }
}

/// The right to change some GPUs' limits. Dropping it restores them, so a panic does too.
pub struct BorrowedLimits(Vec<Loan>);

impl BorrowedLimits {
    /// Fails, with nothing changed, unless every device can be set to every limit.
    pub fn take(devices: &[DeviceInfo], limits: &[Watts], deadline: Seconds) -> anyhow::Result<Self> {
        let mut borrowed = Self(Vec::new());
        for info in devices {
            borrowed.0.push(Loan::prepare(&info.device, limits, deadline)?);
        }
        // A driver cannot be asked about rights, but setting a limit to what it is changes nothing.
        for Loan { id, control, original, .. } in &borrowed.0 {
            control.set(*original).map_err(|why| {
                anyhow!("cannot set the limit of {id}: {why}. Without this flag, energy needs no such right")
            })?;
        }
        Ok(borrowed)
    }

    pub fn set(&self, device: &str, limit: Watts) -> Result<(), Finding> {
        let loan = self.0.iter().find(|loan| loan.id == device).ok_or_else(|| "it was not saved".to_owned());
        loan.and_then(|loan| loan.control.set(limit)).map_err(|why| {
            let message = format!("The power limit of {device} could not be set to {limit}: {why}.");
            Finding::new(Code::SweepUnfinished, Severity::Incomplete, &[device.into()], message)
        })
    }

    /// Gives a finding for each limit that is not back. Its file stays, for the next start.
    pub fn restore(&mut self) -> Vec<Finding> {
        let restore = |Loan { id, control, claim, original }| {
            let why = control.put_back(original).map(|()| claim.discard()).err()?;
            let message = control.failure_to_restore(original, &why);
            Some(Finding::new(Code::LimitNotRestored, Severity::Incomplete, &[id], message))
        };
        self.0.drain(..).filter_map(restore).collect()
    }
}

impl Drop for BorrowedLimits {
    fn drop(&mut self) {
        self.restore();
    }
}

/// Undoes what killed sweeps left behind, and says what became of each limit.
pub fn restore_after_crash(deadline: Seconds) -> Vec<String> {
    saved::uuids().iter().filter_map(|uuid| recover(uuid, deadline)).collect()
}

fn recover(uuid: &str, deadline: Seconds) -> Option<String> {
    let control = Control::new(&Address { uuid: Some(uuid.into()), ..Address::default() }, deadline)?;
    let claim = match Claim::take(uuid) {
        // A sweep that is alive, or that has just ended, sees to its own limits.
        Ok(claim) => claim.filter(Claim::has_file)?,
        Err(error) => {
            return Some(format!("warning: The power limit of {uuid} may be a sweep's: {error:#}."));
        }
    };
    let SavedLimit { original, swept, boot } = match claim.read() {
        Ok(saved) => saved,
        Err(error) => {
            return Some(format!(
                "warning: The power limit of {uuid} cannot be restored, since {} is damaged ({error:#}). Check it \
                 with `{}`, set it with `{}`, and delete that file.",
                claim.path.display(),
                control.limit.read_command(),
                control.limit.set_command("WATTS")
            ));
        }
    };
    let now = Boot::current();
    let outcome = match boot.is(&now).then(|| control.read()) {
        None if boot.host != now.host => return None,
        None => "was reset by a reboot".into(),
        Some(Ok(limit)) if limit.current == original => format!("is at its original {original}"),
        Some(Ok(limit)) if !swept.contains(&limit.current) => {
            format!("has since been set to {} by someone else, and is left so", limit.current)
        }
        Some(limit) => match limit.and_then(|_| control.put_back(original)) {
            Ok(()) => format!("has been restored to {original}"),
            Err(why) => return Some(format!("warning: {}", control.failure_to_restore(original, &why))),
        },
    };
    claim.discard();
    Some(format!("note: A sweep was cut short. The power limit of {uuid} {outcome}."))
}
