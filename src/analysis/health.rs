//! What sensors show to be amiss with a device, whatever its speed.

use super::causes::{card_link, describe_link, fault};
use super::links::links_down;
use crate::record::{Device, Finding, Index, Measurement, PcieLink, Severity, Telemetry, attributed};

/// A slowdown also shows for a moment while a clock changes, so a fault has to last.
const FEWEST_THROTTLED_READINGS: f64 = 3.0;
const LEAST_THROTTLED_SHARE: f64 = 0.1;

pub fn findings(record: &Index) -> Vec<Finding> {
    let of_device = |device| {
        [
            throttling(record, device),
            power_limit(device),
            narrow_link(record, device),
            dead_links(record, device),
        ]
    };
    attributed(&record.devices, record.devices.iter().flat_map(of_device).flatten())
}

fn finding(code: &str, severity: Severity, device: &Device, message: String) -> Finding {
    Finding::new(code, severity, std::slice::from_ref(&device.id), message)
}

fn watched<'a>(
    record: &'a Index,
    device: &'a Device,
) -> impl Iterator<Item = (&'a Measurement, &'a Telemetry)> {
    let own = record.results_on(std::slice::from_ref(&device.id));
    own.filter_map(|measurement| Some((measurement, measurement.telemetry.as_ref()?)))
}

fn throttling(record: &Index, device: &Device) -> Option<Finding> {
    let episodes: Vec<_> = watched(record, device)
        .filter_map(|(measurement, telemetry)| {
            let (what, share) = fault(telemetry)?;
            Some((measurement, what, share, share * f64::from(telemetry.readings?)))
        })
        .collect();
    let (worst, what, share, _) = episodes.iter().max_by(|left, right| left.3.total_cmp(&right.3))?;
    let lasting = episodes.iter().filter(|episode| episode.2 >= LEAST_THROTTLED_SHARE);
    let readings: f64 = lasting.map(|episode| episode.3).sum();
    let severity =
        if readings.round() >= FEWEST_THROTTLED_READINGS { Severity::Fail } else { Severity::Info };
    let others = if episodes.len() > 1 {
        format!(", and in {} measurements in all", episodes.len())
    } else {
        String::new()
    };
    let message = format!("Throttled by {what} for {:.0}% of {}{others}.", 100.0 * share, worst.id);
    Some(finding("throttling", severity, device, message))
}

fn power_limit(device: &Device) -> Option<Finding> {
    let (limit, default) = device.state.as_ref()?.lowered_power_limit()?;
    Some(finding(
        "power-limit",
        Severity::Warn,
        device,
        format!("The power limit is {limit}, below the default of {default}."),
    ))
}

/// Read during transfers only, since an idle link slows down.
fn narrow_link(record: &Index, device: &Device) -> Option<Finding> {
    let transfers = watched(record, device).filter(|(measurement, _)| measurement.family() == "transfer");
    let trained = transfers
        .filter_map(|(_, telemetry)| telemetry.pcie)
        .max_by_key(|link| (link.generation, link.width))?;
    let card = card_link(device)?;
    let slot = device.state.as_ref().and_then(|state| state.max_pcie).unwrap_or(card);
    let full = PcieLink { generation: slot.generation.min(card.generation), ..card };
    let message = format!("The PCIe {} under load.", describe_link(trained, full));
    (trained.share_of(full) < 1.0).then(|| finding("pcie-link", Severity::Warn, device, message))
}

fn dead_links(record: &Index, device: &Device) -> Option<Finding> {
    let message = match links_down(record, device)? {
        (0, _) => "No NVLink is up, so traffic to other GPUs goes over PCIe.".into(),
        (up, most) => format!("Only {up} NVLinks are up, where its siblings have {most}."),
    };
    Some(finding("links-down", Severity::Warn, device, message))
}
