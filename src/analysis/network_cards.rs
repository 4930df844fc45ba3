//! Holds each network card's loopback rate to its port's rate, and to the other cards'.

use super::assessment::FAILING_SHARE;
use super::noise::is_noisy;
use crate::base::stats;
use crate::base::units::whole_percent;
use crate::domain::benchmark::network::{FLOOR, LOOPBACK};
use crate::domain::finding::Code;
use crate::domain::record::{Finding, Index, Measurement, MeasurementVerdict, Record, Severity};

const PORT: &str = "nic";
/// NCCL's share of a sound card's rate depends on its version and settings, so only far less fails by itself.
const FAILING_RATIO: f64 = 1.0 / 3.0;

pub fn judge(record: &mut Record) -> Vec<Finding> {
    let index = Index::of(record);
    let rated = |(place, result)| Some((place, result, spec(&index, result)?));
    let cards = Vec::from_iter(record.measurements.iter().enumerate().filter_map(rated));
    let ratio_of = |result: &Measurement, spec: f64| result.value.unwrap_or_default() / spec;
    let mut ratios = Vec::from_iter(cards.iter().map(|(_, result, (_, spec))| ratio_of(result, *spec)));
    ratios.sort_by(|left, right| right.total_cmp(left));
    // Faults only slow cards down, and may slow most of them. The fastest two are a sound pair.
    let Some(usual) = ratios.get(1).or(ratios.first()) else { return Vec::new() };
    let (mut findings, mut verdicts) = (Vec::new(), Vec::new());
    for (place, result, (key, spec)) in cards {
        let (ratio, nic) = (ratio_of(result, spec), result.case.nic().unwrap_or("?"));
        let lags = ratio < FAILING_SHARE * usual;
        let severity = match lags || ratio < FAILING_RATIO {
            false => (ratio < FLOOR).then_some(Severity::Warn),
            true if is_noisy(&index, result) => Some(Severity::Incomplete),
            true => Some(Severity::Fail),
        };
        let limit = if key == PORT { "its port's rate" } else { "its share of the GPU's link" };
        let figure = format!("{}, {} of {limit}", result.metric.show(ratio * spec), whole_percent(ratio));
        let advice = match lags {
            true => format!(
                "Other cards reach {}. The fault is in this card, its cable, or the PCIe path to its GPU.",
                whole_percent(*usual)
            ),
            false => format!(
                "Healthy cards reach {}. Check GPUDirect RDMA, ACS and the IOMMU.",
                whole_percent(FLOOR)
            ),
        };
        findings.extend(severity.map(|severity| {
            let message = format!("Network card {nic} reaches {figure}, in {LOOPBACK}. {advice}");
            let finding = Finding::new(Code::SlowNic, severity, &[], message).about(nic);
            finding.summed_up(format!("network card {nic} reaches only {figure}"))
        }));
        verdicts.push((place, key, spec, ratio, severity));
    }
    for (place, key, spec, ratio, severity) in verdicts {
        let result = &mut record.measurements[place];
        (result.spec, result.spec_key, result.ratio) = (Some(spec), Some(key.into()), Some(ratio));
        result.note = (key != PORT).then(|| "its GPU's link cannot fill the card".into());
        result.verdict = Some(MeasurementVerdict::Pass);
        result.hold_to(severity.unwrap_or(Severity::Info));
    }
    findings
}

/// The port's rate, unless its GPU cannot send that much: NCCL splits a GPU's traffic among equally near cards.
fn spec(record: &Index, result: &Measurement) -> Option<(&'static str, f64)> {
    result.rate().filter(|_| result.id() == LOOPBACK)?;
    // A port that has trained at a lower rate does not lower its own spec.
    let nics = record.hosts.iter().flat_map(|host| &host.nics).filter(|nic| nic.counted);
    let port = stats::maximum(nics.filter_map(|nic| Some(nic.rate?.0)))?;
    let supplied = || {
        let link = record.device(result.devices.first()?)?.sheet.as_ref()?.per_device("host_link")?;
        Some(link * result.work?.bytes.0 as f64 / result.case.bytes()?.0 as f64)
    };
    Some(
        supplied().filter(|rate| (1.0..port).contains(rate)).map_or((PORT, port), |rate| ("host_link", rate)),
    )
}
