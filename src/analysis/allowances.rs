//! Reasons why a sound device can read low, which lie in its host, its library or its design.

use super::causes::{Cause, card_link, fault};
use crate::record::{Device, Index, Measurement, Throttle};

/// A copy over a sound link, from memory that may lie on the far socket, as in most virtual machines.
pub fn may_be_the_hosts_doing(device: &Device, measurement: &Measurement) -> bool {
    let trained = measurement.telemetry.as_ref().and_then(|telemetry| telemetry.pcie);
    let is_degraded =
        trained.zip(card_link(device)).is_some_and(|(trained, card)| trained.width < card.width);
    measurement.spec_key.as_deref() == Some("host_link")
        && device.pci.is_some()
        && !device.details.contains_key(Device::NUMA_NODE)
        && !is_degraded
}

/// Why a result that has no band may be sound although it is under `floor`.
pub fn excuse(
    record: &Index,
    device: &Device,
    measurement: &Measurement,
    causes: &[Cause],
    floor: f64,
) -> Option<&'static str> {
    // A job's groups across nodes, and other nodes' own, do not make this whole node a part of one.
    let has_more_ranks = |other: &Measurement| {
        other.id == measurement.id
            && other.params.ranks > measurement.params.ranks
            && other.params.span.is_none()
    };
    let reachable: f64 = causes.iter().map(|cause| cause.factor).product();
    match measurement.family() {
        "collective" if record.involving(&device.id).any(has_more_ranks) => {
            Some("a part of the node does not fill every link")
        }
        "gemm" if measurement.variant() == "int8" && device.backend.as_deref() == Some("cuda") => {
            Some("cuBLASLt's int8 kernels can be those of an older chip")
        }
        "gemm" | "intensity"
            if is_at_its_normal_power_limit(device, measurement)
                && measurement.ratio? >= floor * reachable =>
        {
            Some("this card's normal power limit allows no more")
        }
        _ => None,
    }
}

fn is_at_its_normal_power_limit(device: &Device, measurement: &Measurement) -> bool {
    let is_normal = device.state.as_ref().is_some_and(|state| state.lowered_power_limit().is_none());
    measurement.telemetry.as_ref().is_some_and(|telemetry| {
        is_normal && telemetry.share_of(&[Throttle::PowerCap]) >= 0.5 && fault(telemetry).is_none()
    })
}
