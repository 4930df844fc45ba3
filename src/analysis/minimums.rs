//! Holds results to the floors that the user has set, whatever the device and its sheet.

use itertools::Itertools;

use super::noise::could_reach_if_quiet;
use super::settings::harmful_to;
use super::siblings::suspects;
use crate::base::grouping::{distinct, grouped};
use crate::base::units::apart;
use crate::domain::benchmark::Metric;
use crate::domain::finding::Code;
use crate::domain::record::{Finding, Index, Measurement, Minimum, Record, Severity, Status};

/// Marks the results that miss their floor, and gives the findings.
pub fn judge_minimums(record: &mut Record) -> Vec<Finding> {
    let indexed = Index::of(record);
    let (mut findings, mut misses) = (Vec::new(), Vec::new());
    for minimum in &record.minimums {
        let held = held_to(record, minimum);
        findings.extend(unmeasured(&indexed, minimum, &held));
        let short = held.into_iter().filter_map(|(place, result)| {
            let rate = result.rate().filter(|rate| result.metric.score(*rate, minimum.rate) < 1.0)?;
            let is_in_doubt = could_reach_if_quiet(&indexed, result, minimum.rate)
                || harmful_to(&indexed, result).is_some();
            let severity = if is_in_doubt { Severity::Incomplete } else { Severity::Fail };
            Some(Miss { place, rate, severity })
        });
        for alike in grouped(short, |miss| miss.severity) {
            findings.extend(missed(&indexed, minimum, &alike));
            misses.extend(alike);
        }
    }
    misses.iter().for_each(|miss| record.measurements[miss.place].hold_to(miss.severity));
    findings
}

struct Miss {
    /// Among the measurements.
    place: usize,
    rate: f64,
    severity: Severity,
}

/// The headlines, with their places. A collective's floor is for its largest group: in a job, all ranks.
fn held_to<'a>(record: &'a Record, minimum: &Minimum) -> Vec<(usize, &'a Measurement)> {
    let all = record.measurements.iter().enumerate();
    all.filter(|(_, result)| result.headline && result.id() == minimum.id)
        .max_set_by_key(|(_, result)| (result.case.collective().processes, result.case.ranks()))
}

fn unmeasured(record: &Index, minimum: &Minimum, held: &[(usize, &Measurement)]) -> Option<Finding> {
    let results = held.iter().map(|(_, result)| *result);
    let lacking: Vec<_> =
        results.filter(|result| result.rate().is_none() && result.status != Status::WrongResult).collect();
    if lacking.is_empty() && !held.is_empty() {
        return None;
    }
    let devices = distinct(lacking.iter().flat_map(|result| result.devices.clone()));
    let place =
        if devices.is_empty() { String::new() } else { format!(" on {}", record.full_names(&devices)) };
    let why = lacking.iter().find_map(|result| result.reason.as_deref()).unwrap_or("it did not run");
    let (id, floor) = (&minimum.id, minimum.metric.show(minimum.rate));
    let message = format!("{id} has no result{place} to compare with the minimum of {floor}: {why}.");
    let finding = Finding::new(Code::MinimumUnchecked, Severity::Incomplete, &devices, message);
    let subject = if devices.is_empty() { "the run " } else { "" };
    Some(finding.summed_up(format!("{subject}has no result of {id} to compare with its minimum")))
}

fn missed(record: &Index, minimum: &Minimum, misses: &[Miss]) -> Option<Finding> {
    let devices_of = |miss: &Miss| &record.measurements[miss.place].devices;
    let worst =
        misses.iter().min_by(|left, right| minimum.metric.score(left.rate, right.rate).total_cmp(&1.0))?;
    let ([rate, floor], beyond) = match &minimum.metric {
        Metric::Latency => {
            ([worst.rate, minimum.rate].map(|time| minimum.metric.show(time)), "over the limit")
        }
        metric => (apart(worst.rate, minimum.rate, &metric.to_string()), "under the minimum"),
    };
    let (id, names) = (&minimum.id, record.full_names(devices_of(worst)));
    let mut message = format!("{id} on {names} reaches {rate}, {beyond} of {floor}.");
    if misses.len() > 1 {
        message += &format!(" It is the slowest of {} results that miss it.", misses.len());
    }
    if worst.severity == Severity::Incomplete {
        let cause =
            harmful_to(record, &record.measurements[worst.place]).unwrap_or_else(|| "Other work".into());
        message += &format!(" {cause} may be the cause: measure again without it.");
    }
    let devices = suspects(&misses.iter().map(|miss| &devices_of(miss)[..]).collect::<Vec<_>>());
    let finding = Finding::new(Code::BelowMinimum, worst.severity, &devices, message);
    Some(finding.summed_up(format!("reaches {rate} in {id}, {beyond} of {floor}")))
}
