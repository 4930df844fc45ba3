//! Network ports: their state, their number and their error counters.

use itertools::Itertools;

use super::snapshot::Snapshot;
use crate::base::grouping::{distinct, first_of};
use crate::base::units::{capitalised, counted};
use crate::device::host::pci::PciDevice;
use crate::device::host::port::INIT;
use crate::domain::finding::Code;
use crate::domain::record::Severity::{Fail, Incomplete, Warn};
use crate::domain::record::{CheckName, Checked, ExpectedNics, Finding, Nic};

const NO_PORTS: &str = "No RDMA port is visible in /sys/class/infiniband. If the node has some, load their driver, \
                        or run on the host.";
const NETWORK_CLASS: u32 = 0x02;
/// Azure fails a link that goes down this often in a day.
const MANY_FLAPS: u64 = 5;
/// InfiniBand's error rate of 10⁻¹² allows this many.
const SYMBOL_ERRORS_AN_HOUR: f64 = 120.0;

/// The most ports of one model that are as fast as expected. One for storage does not stand in for a dead one.
fn fast_enough(now: &Snapshot, expected: ExpectedNics) -> usize {
    let plain =
        now.network.ports.iter().filter(|port| !port.is_rdma()).map(|port| ((&None, &None), port.rate));
    let all = now.nics.iter().map(|nic| ((&nic.link_layer, &nic.board), nic.rate)).chain(plain);
    let fast = all.filter(|(_, rate)| *rate >= Some(expected.rate * 0.99)).map(|(kind, _)| kind);
    fast.counts().into_values().max().unwrap_or(0)
}

pub fn ports(now: &Snapshot, first: Option<&Snapshot>, expected: Option<ExpectedNics>) -> Checked {
    let (check, network) = (CheckName::NetworkPorts, &now.network);
    let active = Vec::from_iter(now.counted().filter_map(|port| port.rate));
    let left = active.iter().copied().reduce(|sum, rate| sum + rate);
    // With all the ports that were paid for, another may be unused by design.
    let is_spare = expected.is_some_and(|expected| fast_enough(now, expected) == expected.count as usize);
    let fault = |nic: &Nic| {
        let mut before = first.iter().flat_map(|first| &first.nics);
        let has_fallen = before.any(|was| was.name == nic.name && was.counted && was.rate > nic.rate);
        let is_bad = has_fallen || nic.counted && network.bad_ports.iter().any(|port| port.name == nic.name);
        let what = match nic.rate {
            Some(rate) if is_bad => format!("runs at only {}", rate.in_bits()),
            None if nic.state == INIT => "has a link, but no subnet manager has set it up".into(),
            None if is_bad => "is down".into(),
            _ => return None,
        };
        let rest = left.map(|left| format!(" That leaves {} of {}.", left.in_bits(), network.rate.in_bits()));
        let message = format!(
            "Network port {} {what}.{}",
            nic.name,
            rest.filter(|_| is_bad && nic.counted).unwrap_or_default()
        );
        let severity = if has_fallen || (is_bad || left.is_none()) && !is_spare { Fail } else { Warn };
        let finding = Finding::new(Code::PortDown, severity, &[], message).about(&nic.name);
        Some(finding.summed_up(format!("network port {} {what}", nic.name)))
    };
    let mut faults = Vec::from_iter(now.nics.iter().filter_map(fault));
    let down = Vec::from_iter(now.nics.iter().filter(|nic| nic.rate.is_none()).map(|nic| &nic.name));
    let are_many = !network.uncounted_ports.is_empty() || left.is_none() && down.len() > 2;
    if are_many && faults.is_empty() && expected.is_none() {
        let summary = format!("{} of its {} RDMA ports are down", down.len(), now.nics.len());
        let message = format!(
            "These RDMA ports are down: {}. They may never have been cabled; give --expect-nics.",
            first_of(&down, 8)
        );
        faults.push(Finding::new(Code::PortDown, Warn, &[], message).summed_up(summary));
    }
    if left.is_none() && faults.is_empty() {
        return check.not_checked(match now.nics.len() {
            0 => NO_PORTS.into(),
            down => format!("No RDMA port is up, of {down}. If they should be, give --expect-nics."),
        });
    }
    let describe =
        |nic: &Nic| format!("{} ({})", nic.name, nic.rate.map_or("down".into(), |rate| rate.in_bits()));
    let others = Vec::from_iter(now.nics.iter().filter(|nic| !nic.counted).map(describe));
    let others = (!others.is_empty()).then(|| format!(" Not counted: {}.", first_of(&others, 6)));
    let each = active.first().map(|rate| rate.in_bits()).unwrap_or_default();
    let seen =
        format!("{} active at {each}: {} in all.", counted(active.len(), "port"), network.rate.in_bits());
    check.found(seen + &others.unwrap_or_default(), faults)
}

pub fn count(now: &Snapshot, expected: Option<ExpectedNics>) -> Checked {
    let (check, cards, gpus) = (CheckName::NetworkCards, now.counted().count(), now.gpus);
    if let Some(expected) = expected {
        return check.found(format!("The expected {expected} are active."), against(now, expected));
    }
    if cards == 0 || gpus == 0 {
        return check.not_checked(
            "There is nothing to count the cards against. Give --expect-nics, as in 8x400Gb/s.",
        );
    }
    let warn = |summary: String, advice: &str| {
        let message = format!("{}.{advice}", capitalised(&summary));
        Finding::new(Code::MissingNic, Warn, &[], message).summed_up(summary)
    };
    let models =
        distinct(now.counted().filter_map(|port| Some(PciDevice::read(port.device.as_ref()?)?.id())));
    let has_drivers =
        now.counted().any(|port| port.device.as_ref().is_some_and(|own| own.join("driver").is_symlink()));
    let unbound = now.bus.iter().filter(|folder| has_drivers && !folder.join("driver").is_symlink());
    let unbound =
        unbound.filter_map(|folder| PciDevice::read(folder)).filter(|card| models.contains(&card.id()));
    let unbound = unbound.map(|card| {
        warn(format!("the network card at {} has no driver", card.address), "").about(card.address)
    });
    let seen = format!("{} for {}", counted(cards, "network port"), counted(gpus, "GPU"));
    // Nodes have a whole number for each GPU or pair of GPUs, and may have a few more for storage.
    let is_short = gpus >= 4 && ((gpus / 2 + 2..gpus).contains(&cards) || (cards + 1).is_multiple_of(gpus));
    let short = is_short
        .then(|| warn(format!("it has {seen}, so one may be missing"), " Give --expect-nics to be sure."));
    check.found(seen + ".", short.into_iter().chain(unbound))
}

fn against(now: &Snapshot, expected: ExpectedNics) -> Option<Finding> {
    let found = fast_enough(now, expected);
    if found >= expected.count as usize {
        return None;
    }
    let is_card =
        |folder: &&std::path::PathBuf| PciDevice::read(folder).is_some_and(|own| own.class == NETWORK_CLASS);
    let are_absent = !now.bus.is_empty() && now.bus.iter().filter(is_card).count() < expected.count as usize;
    if now.nics.is_empty() && !are_absent {
        let message = format!("Expected network ports of {expected}, which cannot be checked. {NO_PORTS}");
        let finding = Finding::new(Code::ExpectationUnchecked, Incomplete, &[], message).about("network");
        return Some(
            finding.summed_up("its network ports cannot be seen, so --expect-nics could not check them"),
        );
    }
    let rates =
        now.nics.iter().map(|nic| nic.rate.map_or("down".into(), |rate| format!("at {}", rate.in_bits())));
    let seen = rates.sorted().dedup_with_count().map(|(count, rate)| format!("{count} {rate}")).join(", ");
    let seen = if seen.is_empty() { "none".into() } else { seen };
    let message = format!("Expected network ports of {expected}, and found {seen}.");
    let summary = format!("it has {found} of the {expected} network ports that were expected");
    Some(Finding::new(Code::Expectation, Fail, &[], message).about("network").summed_up(summary))
}

pub fn errors(now: &Snapshot, first: Option<&Snapshot>) -> Checked {
    let readable = Vec::from_iter(now.nics.iter().filter(|nic| !nic.errors.is_empty()));
    if readable.is_empty() {
        let why = if now.nics.is_empty() { NO_PORTS } else { "The ports' driver gives no error counters." };
        return CheckName::NetworkErrors.not_checked(why);
    }
    let hours = first.map_or(0.0, |first| (now.taken - first.taken).as_secs_f64() / 3600.0);
    let fault = |nic: &&Nic| {
        let before = first.and_then(|first| first.nics.iter().find(|own| own.name == nic.name));
        let rise = |(name, total): (&String, &u64)| {
            let rise = total.checked_sub(*before?.errors.get(name)?).filter(|rise| *rise > 0)?;
            let severity = match name.as_str() {
                "symbol_error" if rise as f64 <= SYMBOL_ERRORS_AN_HOUR * hours.max(1.0) => return None,
                // A program that is slow to receive causes these too.
                "rnr_nak_retry_err" | "no_completion_cmds" => Warn,
                _ => Fail,
            };
            Some((severity, format!("{name} rose by {rise}")))
        };
        let rises = Vec::from_iter(nic.errors.iter().filter_map(rise));
        let (severity, what) = match rises.iter().map(|(severity, _)| *severity).max() {
            Some(severity) => (
                severity,
                format!("had errors under load: {}", rises.iter().map(|(_, words)| words).join(", ")),
            ),
            None => {
                let flaps = nic.errors.get("link_downed").filter(|flaps| **flaps >= MANY_FLAPS)?;
                (Warn, format!("has flapped in the past: link_downed is {flaps}"))
            }
        };
        let finding =
            Finding::new(Code::PortErrors, severity, &[], format!("Network port {} {what}.", nic.name));
        Some(finding.about(&nic.name).summed_up(format!("network port {} {what}", nic.name)))
    };
    let seen = format!("No flapping and no new errors on {}.", counted(readable.len(), "port"));
    CheckName::NetworkErrors.found(seen, readable.iter().filter_map(fault))
}
