//! Finds the NUMA node whose memory is slower than that of the host's other nodes.

use super::assessment::FAILING_SHARE;
use super::noise::is_noisy;
use super::speed::without_standard;
use crate::base::grouping::grouped;
use crate::base::stats;
use crate::base::units::whole_percent;
use crate::domain::benchmark::Metric;
use crate::domain::finding::Code;
use crate::domain::record::{Finding, Index, Measurement, MeasurementVerdict, Record, Severity};

/// Latency also depends on a core's place on the chip, and on the huge pages that the node has left.
const LEAST_LATENCY_SHARE: f64 = 0.8;

/// Judges the results that have a like one beside them. It only warns: a host may be built with unlike nodes,
/// and a virtual machine's may be made up.
pub fn judge_numa_nodes(record: &mut Record) -> Vec<Finding> {
    let indexed = Index::of(record);
    let comparable = record.measurements.iter().enumerate().filter(|(_, result)| {
        result.case.host().numa_node.is_some()
            && result.rate().is_some()
            && without_standard(result).is_none()
            && !is_noisy(&indexed, result)
    });
    let kinds = grouped(comparable, |(_, result)| {
        (result.id(), result.devices.clone(), result.case.bytes(), result.case.host().cores)
    });
    let mut judged = Vec::new();
    for alike in &kinds {
        for (index, result) in alike {
            let others =
                alike.iter().filter(|(other, _)| other != index).filter_map(|(_, other)| other.rate());
            let usual = stats::median(&others.collect::<Vec<_>>());
            judged.extend(usual.map(|usual| (*index, lag(result, usual))));
        }
    }
    for (index, lag) in &judged {
        let verdict = if lag.is_some() { MeasurementVerdict::Warn } else { MeasurementVerdict::Pass };
        record.measurements[*index].verdict = Some(verdict);
    }
    judged.into_iter().filter_map(|(_, lag)| lag).collect()
}

fn lag(result: &Measurement, usual: f64) -> Option<Finding> {
    let (id, node, rate) = (result.id(), result.case.host().numa_node?, result.rate()?);
    let least = if result.metric == Metric::Latency { LEAST_LATENCY_SHARE } else { FAILING_SHARE };
    let share = Some(result.metric.score(rate, usual)).filter(|share| *share < least)?;
    let [rate, usual] = [rate, usual].map(|value| result.metric.show(value));
    let message = format!(
        "NUMA node {node} has {rate} in {id}, against {usual} on the other nodes. Look for a missing or slower \
         DIMM with `dmidecode -t memory`, and check the memory settings of the BIOS."
    );
    let summary =
        format!("has NUMA node {node} {} slower than the others in {id}", whole_percent(1.0 - share));
    Some(Finding::new(Code::UnevenHost, Severity::Warn, &result.devices, message).summed_up(summary))
}
