//! The verdict on one result's ratio to its spec.

use super::allowances::{allowances, left_by};
use super::assessment::{Assessment, FAILING_SHARE, FLOOR_WITHOUT_BAND, HIGHEST_PLAUSIBLE, is_large};
use super::causes::{causes, explain_shortfall};
use super::cluster::network;
use crate::domain::benchmark::Family;
use crate::domain::benchmark::Span;
use crate::domain::benchmark::transfer::HostMemory;
use crate::domain::benchmark::{
    BenchmarkId,
    transfer::{self, P2P},
};
use crate::domain::record::{Device, DeviceKind, Index, Measurement, MeasurementVerdict};

/// The same for an MFU, which even well-tuned jobs seldom take past a half.
const LEAST_MFU: f64 = 0.2;

pub fn assess(record: &Index, device: &Device, measurement: &Measurement, ratio: f64) -> Assessment {
    if measurement.case.conditions.span == Some(Span::Nodes) {
        return network::assess(record, measurement, ratio);
    }
    let assessment = |verdict, note: String| Assessment { verdict, note: Some(note) };
    let band = device.sheet.as_ref().and_then(|sheet| sheet.bands.get(&measurement.id()));
    let causes = causes(record, device, measurement);
    let boost = causes.iter().find(|cause| cause.factor > 1.0 && ratio / cause.factor <= HIGHEST_PLAUSIBLE);
    let stated_reason = band
        .filter(|band| ratio <= band.ceiling * HIGHEST_PLAUSIBLE)
        .and_then(|band| band.above_spec.clone());
    let above_spec = boost.map(|cause| cause.what.clone()).or(stated_reason);
    if ratio > HIGHEST_PLAUSIBLE && above_spec.is_none() {
        let note =
            "above spec with no known cause: the spec sheet is for another chip, or the timing is wrong";
        return assessment(MeasurementVerdict::Warn, note.into());
    }

    if let Some(why) = without_standard(measurement) {
        return assessment(MeasurementVerdict::Unjudged, why.into());
    }
    if measurement.family() == Family::Training && measurement.floor.is_none() {
        return match ratio {
            ..LEAST_MFU => assessment(
                MeasurementVerdict::Warn,
                format!(
                    "an MFU under {:.0}%, which more often comes from the job than from the chip",
                    100.0 * LEAST_MFU
                ),
            ),
            _ => assessment(MeasurementVerdict::Pass, "the model FLOPs utilization (MFU)".into()),
        };
    }
    if !measurement.headline {
        return assessment(MeasurementVerdict::Unjudged, "a point of a sweep".into());
    }
    let floor = measurement.floor.map_or(FLOOR_WITHOUT_BAND, |floor| floor.ratio);
    if ratio > floor.max(1.0) {
        let why = above_spec.unwrap_or_else(|| "within the error of clock and timer".into());
        return assessment(MeasurementVerdict::Pass, format!("above spec: {why}"));
    }
    let shortfall = explain_shortfall(&causes, ratio, ratio >= floor);
    if ratio >= floor {
        return Assessment { verdict: MeasurementVerdict::Pass, note: shortfall };
    }
    let shortfall = shortfall.map(|shortfall| format!(": {shortfall}")).unwrap_or_default();
    let Some(basis) = measurement.floor.map(|floor| floor.basis) else {
        let size =
            if is_large(measurement) { "" } else { ", at a size that may be too small to fill the device" };
        return assessment(MeasurementVerdict::Warn, format!("under half of spec{size}{shortfall}"));
    };
    if let Some(what) = outside_band(measurement) {
        return assessment(MeasurementVerdict::Unjudged, format!("the healthy band is for {what}"));
    }
    let allowances = allowances(record, device, measurement);
    let fails =
        device.kind == DeviceKind::Accelerator && ratio < FAILING_SHARE * floor * left_by(&allowances);
    let likely = allowances.iter().find(|allowance| !allowance.is_seen && !fails);
    let likely =
        likely.map(|allowance| format!(". The likely cause is {}", allowance.what)).unwrap_or_default();
    assessment(
        if fails { MeasurementVerdict::Fail } else { MeasurementVerdict::Warn },
        format!("under the healthy floor of {floor:.2}{}{shortfall}{likely}", basis.borrowed()),
    )
}

/// Why a result shows something about a node that sound ones differ widely in.
pub fn without_standard(measurement: &Measurement) -> Option<&'static str> {
    let params = &measurement.case.conditions;
    match measurement.id() {
        BenchmarkId::Transfer(transfer::Kind::Bidirectional) => {
            Some("two-way traffic is not compared with one-way figures")
        }
        P2P if measurement.spec_key.as_deref() == Some("host_link") => {
            Some("over PCIe, where it depends on the host")
        }
        _ if measurement.case.transfer().host_memory == Some(HostMemory::Pageable) => {
            Some("pageable memory takes an extra copy on the host")
        }
        P2P if params.concurrent.is_some() && params.variant.is_some() => {
            Some("two-way traffic is not compared with one-way figures")
        }
        _ if params.variant.is_some() && !measurement.headline => Some("a variant of the benchmark"),
        _ if params.operator.is_some() && !measurement.headline => Some("one of a model's shapes"),
        _ if params.power_limit.is_some() => Some("a point of a sweep of the power limit"),
        _ if params.concurrent.is_some() => Some("devices may share a switch and the host's memory"),
        _ => None,
    }
}

/// What the band was stated for, if this measurement is not that.
fn outside_band(measurement: &Measurement) -> Option<&'static str> {
    if measurement.method.as_ref().is_some_and(|method| method.portable) {
        return Some("the vendor's kernels");
    }
    (!is_large(measurement)).then_some("large problems")
}
