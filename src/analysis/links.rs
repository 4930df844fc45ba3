//! The path that traffic between devices takes, from the links that each has up.

use crate::record::{Device, Index};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Path {
    /// Over this share of the chip's own links.
    ChipLinks(f64),
    /// Over the host's bus: the chip has no links of its own, or no bridge is fitted.
    HostLink,
}

/// From the first of `ids` to the others.
pub fn path(record: &Index, ids: &[String]) -> Path {
    let devices: Vec<&Device> = ids.iter().filter_map(|id| record.device(id)).collect();
    let [first, peers @ ..] = &devices[..] else { return Path::HostLink };
    let Some(sheet) = first.sheet.as_ref().filter(|sheet| sheet.chip_link.is_some()) else {
        return Path::HostLink;
    };
    let links = first.state.as_ref().and_then(|state| state.chip_links.as_deref()).unwrap_or_default();
    let links_to =
        |peer: &&Device| links.iter().filter(|far_end| Some(*far_end) == peer.pci.as_ref()).count();
    if !peers.is_empty() && peers.iter().all(|peer| links_to(peer) > 0) {
        return Path::ChipLinks(peers.iter().map(links_to).sum::<usize>() as f64 / links.len() as f64);
    }
    let is_mixed = peers.iter().any(|peer| peer.name != first.name);
    // Without a switch, a board may leave some pairs unconnected.
    let is_left_out_of_mesh = peers.len() == 1
        && !links.is_empty()
        && record.on_host(first.host.as_deref()).iter().any(|other| links_to(other) > 0)
        && devices.iter().all(|device| links_down(record, device).is_none());
    // Links that ought to be there and are down are a shortfall, not a reason to expect less.
    if sheet.chip_link_needs_bridge || is_mixed || is_left_out_of_mesh {
        Path::HostLink
    } else {
        Path::ChipLinks(1.0)
    }
}

/// How many of a device's links are up, and how many should be, if some are missing. Parts differ
/// in how many they have, so the measure is its siblings, or else that there is none at all.
pub fn links_down(record: &Index, device: &Device) -> Option<(usize, usize)> {
    let count = |device: &Device| Some(device.state.as_ref()?.chip_links.as_ref()?.len());
    let sheet = device.sheet.as_ref()?;
    // A chip that has its node to itself has nothing to link to, however many such nodes a job has.
    let is_alone = record
        .on_host(device.host.as_deref())
        .iter()
        .filter(|other| other.name == device.name)
        .nth(1)
        .is_none();
    if sheet.chip_link.is_none() || sheet.chip_link_needs_bridge || is_alone {
        return None;
    }
    let (up, most) = (count(device)?, record.most_links(&device.name)?);
    (up < most || up == 0).then_some((up, most))
}
