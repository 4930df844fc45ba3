//! Holds each network card's loopback rate to its port's rate, and to the other cards'.

use super::assessment::FAILING_SHARE;
use super::noise::is_noisy;
use crate::base::stats;
use crate::base::units::whole_percent;
use crate::domain::benchmark::network::{FLOOR, LOOPBACK};
use crate::domain::finding::Code;
use crate::domain::record::{Finding, Index, Measurement, MeasurementVerdict, Record, Severity};

/// NCCL's share of a sound card's rate depends on its version and settings, so only far less fails by itself.
const FAILING_RATIO: f64 = 1.0 / 3.0;

pub fn judge(record: &mut Record) -> Vec<Finding> {
    let nics = || record.hosts.iter().flat_map(|host| &host.nics).filter(|nic| nic.counted);
    // A port that has trained at a lower rate does not lower its own spec.
    let Some(spec) = stats::maximum(nics().filter_map(|nic| Some(nic.rate?.0))) else { return Vec::new() };
    let is_rated = |result: &Measurement| result.id() == LOOPBACK && result.rate().is_some();
    let (index, mut findings, mut verdicts) = (Index::of(record), Vec::new(), Vec::new());
    let mut rates =
        Vec::from_iter(record.measurements.iter().filter(|own| is_rated(own)).filter_map(Measurement::rate));
    rates.sort_by(f64::total_cmp);
    for (place, result) in record.measurements.iter().enumerate().filter(|(_, own)| is_rated(own)) {
        // Faults only slow a card down, so of two middle rates the higher counts.
        let (rate, usual, nic) =
            (result.value.unwrap_or_default(), rates[rates.len() / 2], result.case.nic().unwrap_or("?"));
        let severity = match rate / spec {
            ratio if ratio >= FAILING_RATIO && rate >= FAILING_SHARE * usual => {
                (ratio < FLOOR).then_some(Severity::Warn)
            }
            _ if is_noisy(&index, result) => Some(Severity::Incomplete),
            _ => Some(Severity::Fail),
        };
        let figure =
            format!("{}, {} of its port's rate", result.metric.show(rate), whole_percent(rate / spec));
        let others = match rate < FAILING_SHARE * usual {
            true => format!(
                "The other cards reach {}. The fault is in this card, its cable, or the PCIe path to its GPU.",
                result.metric.show(usual)
            ),
            false => format!(
                "Healthy cards reach {}. Check GPUDirect RDMA, ACS and the IOMMU.",
                whole_percent(FLOOR)
            ),
        };
        findings.extend(severity.map(|severity| {
            let message = format!("Network card {nic} reaches {figure}, in {LOOPBACK}. {others}");
            let finding = Finding::new(Code::SlowNic, severity, &[], message).about(nic);
            finding.summed_up(format!("network card {nic} reaches only {figure}"))
        }));
        verdicts.push((place, rate / spec, severity));
    }
    for (place, ratio, severity) in verdicts {
        let result = &mut record.measurements[place];
        (result.spec, result.spec_key, result.ratio) = (Some(spec), Some("nic".into()), Some(ratio));
        result.verdict = Some(MeasurementVerdict::Pass);
        result.hold_to(severity.unwrap_or(Severity::Info));
    }
    findings
}
