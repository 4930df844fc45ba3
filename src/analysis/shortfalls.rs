//! The findings on results that are off their spec.

use std::collections::HashSet;

use super::allowances::allowances;
use super::links::links_down;
use super::settings::harmful_to;
use super::siblings::suspects;
use crate::base::grouping::{distinct, first_of, grouped};
use crate::base::units::{counted, whole_percent};
use crate::domain::benchmark::transfer::P2P;
use crate::domain::finding::Code;
use crate::domain::record::{Finding, Index, Measurement, Severity};

/// The results of one benchmark that are off in the same way.
struct Off<'a> {
    worst: &'a Measurement,
    ratio: f64,
    severity: Severity,
    count: usize,
    blamed: Vec<String>,
}

/// One finding for each set of devices that is off in the same way, told by its worst result.
pub fn findings(record: &Index) -> Vec<Finding> {
    let off = record
        .measurements
        .iter()
        .filter_map(|result| Some((result, result.ratio?, result.verdict?.severity()?)));
    let alike = grouped(off, |(result, ratio, severity)| (result.id(), *ratio > 1.0, *severity));
    let slow_peers: Vec<&[String]> = (alike.iter().flatten())
        .filter(|(result, ratio, _)| result.id() == P2P && *ratio < 1.0)
        .map(|(result, ..)| &result.devices[..])
        .collect();
    let slow_peers: HashSet<String> = suspects(&slow_peers).into_iter().collect();
    let distance = |ratio: f64| (ratio - 1.0).abs();
    let benchmarks = alike.iter().filter_map(|alike| {
        let (worst, ratio, severity) =
            *alike.iter().max_by(|left, right| distance(left.1).total_cmp(&distance(right.1)))?;
        let mut blamed =
            distinct(alike.iter().flat_map(|(result, ..)| to_blame(record, result, &slow_peers)));
        blamed.sort_by(|left, right| (left.len(), left).cmp(&(right.len(), right)));
        Some(Off { worst, ratio, severity, count: alike.len(), blamed })
    });
    let by_culprit = grouped(benchmarks, |off| (off.blamed.clone(), off.ratio > 1.0, off.severity));
    let findings = by_culprit.into_iter().map(|mut benchmarks| {
        benchmarks.sort_by(|left, right| distance(right.ratio).total_cmp(&distance(left.ratio)));
        finding(record, &benchmarks[0], &benchmarks[1..])
    });
    findings.collect()
}

/// A group goes at the pace of its slowest member: one that has links down, or whose peer copies are slow.
fn to_blame(record: &Index, result: &Measurement, slow_peers: &HashSet<String>) -> Vec<String> {
    let those = |is_it: &dyn Fn(&&String) -> bool| {
        Some(result.devices.iter().filter(is_it).cloned().collect::<Vec<_>>()).filter(|ids| !ids.is_empty())
    };
    those(&|id| record.device(id).and_then(|device| links_down(record, device)).is_some())
        .or_else(|| those(&|id| slow_peers.contains(*id)))
        .unwrap_or_else(|| result.devices.clone())
}

fn finding(record: &Index, off: &Off, others: &[Off]) -> Finding {
    const MOST_NAMED: usize = 3;
    let Off { worst, ratio, severity, count, blamed } = off;
    let (id, rate) = (worst.id(), worst.metric.show(worst.value.unwrap_or_default()));
    let mut message = format!(
        "{id} on {} is at {rate}, {} of spec, {}.",
        place(record, worst),
        shown(*ratio, worst),
        worst.note.as_deref().unwrap_or_default()
    );
    let others_blamed: Vec<_> = blamed.iter().filter(|id| !worst.devices.contains(id)).collect();
    let more = (*count > 1).then(|| match &others_blamed[..] {
        [] => format!("{} more", count - 1),
        ids => format!("{} more on {}", count - 1, first_of(ids, 8)),
    });
    let tests = match &others.iter().map(|other| other.worst.id().to_string()).collect::<Vec<_>>()[..] {
        [] => None,
        ids if ids.len() <= MOST_NAMED => Some(first_of(ids, MOST_NAMED)),
        ids => Some(counted(ids.len(), "other test")),
    };
    let likewise = more.into_iter().chain(tests).reduce(|more, tests| format!("{more}, and {tests}"));
    message.extend(likewise.map(|likewise| format!(" The same is true of {likewise}.")));
    let figure = format!("{rate} in {id}, {} of spec", whole_percent(*ratio));
    if *ratio > 1.0 {
        let finding = Finding::new(Code::AboveSpec, *severity, blamed, message);
        return finding.summed_up(format!("reaches {figure}, for no known reason"));
    }
    let finding = Finding::new(Code::BelowSpec, *severity, blamed, message);
    if record.training.is_some() {
        return finding.summed_up(format!("reaches an MFU of only {}", whole_percent(*ratio)));
    }
    let cause = known_cause(record, off).map(|known_cause| known_cause + ", and ").unwrap_or_default();
    finding
        .summed_up(format!("{cause}{} {figure}", if *count > 1 { "falls as low as" } else { "reaches only" }))
}

/// Why a result that is under its floor does not fail.
fn known_cause(record: &Index, off: &Off) -> Option<String> {
    if let Some(settings) = harmful_to(record, off.worst) {
        return Some(format!("is held back by {settings}"));
    }
    let device = record.device(off.worst.devices.first()?).filter(|_| off.severity == Severity::Warn)?;
    Some(allowances(record, device, off.worst).first()?.summary())
}

/// A collective's ranks are counted and not named, since most of them may be sound.
fn place(record: &Index, result: &Measurement) -> String {
    match result.devices.len() {
        count @ 3.. => counted(count, "device"),
        _ => record.full_names(&result.devices),
    }
}

/// With a digit more where it would read the same as the floor that it is under.
fn shown(ratio: f64, result: &Measurement) -> String {
    let floor = result.floor.map_or(super::assessment::FLOOR_WITHOUT_BAND, |floor| floor.ratio);
    if ratio < floor && format!("{ratio:.2}") == format!("{floor:.2}") {
        return format!("{:.3}", (1000.0 * ratio).floor() / 1000.0);
    }
    format!("{ratio:.2}")
}
