//! What is wrong with each host in a few words: its causes, and then one symptom.

use std::collections::{BTreeMap, HashSet};

use serde::Serialize;

use super::node::{Node, Note};
use super::{Outlier, Problem};
use crate::base::grouping::distinct;
use crate::base::units::whole_percent;
use crate::domain::finding::{Code, Role, Words};
use crate::domain::record::{Finding, Severity, Verdict};

/// A host that does not pass.
#[derive(Debug, Serialize)]
pub struct Diagnosis {
    pub host: String,
    pub verdict: Verdict,
    pub cause: String,
}

/// `devices` are those of the finding's that are the host's own. `None` if it can explain nothing.
pub fn note(finding: &Finding, devices: Vec<String>) -> Option<Note> {
    let info = finding.code.info();
    if finding.severity == Severity::Info && info.role != Role::Cause {
        return None;
    }
    let subject = match &devices[..] {
        [] => None,
        [only] => Some(only.clone()),
        [first, second] => Some(format!("each of {first} and {second}")),
        all => Some(format!("each of {} devices", all.len())),
    };
    let words = match (finding.summary.as_deref(), info.words, subject) {
        (Some(words), _, Some(subject)) | (None, Words::OfDevices(words), Some(subject)) => {
            format!("{subject} {words}")
        }
        (Some(words), _, None) | (None, Words::Alone(words), _) => words.into(),
        _ => first_sentence(&finding.message),
    };
    Some(Note { code: finding.code.clone(), verdict: finding.severity.verdict(), devices, words })
}

fn first_sentence(message: &str) -> String {
    message.split(". ").next().unwrap_or(message).trim_end_matches('.').into()
}

/// All that is held against one host, over all its records.
#[derive(Default)]
struct Evidence<'a> {
    notes: Vec<&'a Note>,
    problems: Vec<&'a Problem>,
    /// The slowest first.
    outliers: Vec<&'a Outlier>,
}

/// The gravest first, and then by name.
pub fn diagnose(
    nodes: &[&Node],
    problems: &[Problem],
    outliers: &[Outlier],
    missing: &[String],
) -> Vec<Diagnosis> {
    let mut by_host: BTreeMap<&str, Evidence> = BTreeMap::new();
    for (host, problem) in problems.iter().filter_map(|problem| Some((problem.host.as_deref()?, problem))) {
        by_host.entry(host).or_default().problems.push(problem);
    }
    for outlier in outliers {
        by_host.entry(&outlier.host).or_default().outliers.push(outlier);
    }
    for node in nodes {
        by_host.entry(&node.host).and_modify(|evidence| evidence.notes.extend(&node.notes));
    }
    let reported = by_host.into_iter().map(|(host, evidence)| {
        let verdict = evidence.verdict();
        Diagnosis { host: host.into(), verdict, cause: evidence.cause(verdict) }
    });
    let silent = |host: &String| Diagnosis {
        host: host.clone(),
        verdict: Verdict::Incomplete,
        cause: "did not report".into(),
    };
    let mut all: Vec<Diagnosis> = reported.chain(missing.iter().map(silent)).collect();
    all.sort_by(|left, right| right.verdict.cmp(&left.verdict).then_with(|| left.host.cmp(&right.host)));
    all
}

impl Evidence<'_> {
    fn verdict(&self) -> Verdict {
        let own = self.problems.iter().map(|problem| problem.verdict).max().unwrap_or(Verdict::Pass);
        if self.outliers.is_empty() { own } else { Verdict::Fail }
    }

    fn cause(&self, verdict: Verdict) -> String {
        const MOST_CAUSES: usize = 3;
        let role = |note: &Note| note.code.info().role;
        let grave = || self.notes.iter().copied().filter(|note| note.verdict == verdict);
        let symptoms = || grave().filter(|note| role(note) == Role::Symptom);
        let slow: HashSet<&String> = (symptoms().flat_map(|note| &note.devices))
            .chain(self.outliers.iter().flat_map(|outlier| &outlier.devices))
            .collect();
        let explains = |note: &&Note| match &note.devices[..] {
            _ if role(note) != Role::Cause => false,
            [] => note.verdict > Verdict::Pass && !slow.is_empty(),
            devices => devices.iter().any(|id| slow.contains(id)),
        };
        // What only the fleet or a job's search found, and no finding of the host's own.
        let (culprits, others): (Vec<&Problem>, Vec<&Problem>) = (self.problems.iter().copied())
            .filter(|problem| problem.verdict == verdict && !grave().any(|note| note.code == problem.code))
            .partition(|problem| problem.code == Code::Culprit);
        let told = |problem: &&Problem| first_sentence(&problem.message);

        let faults = grave().filter(|note| !matches!(role(note), Role::Symptom | Role::Unfinished));
        let unfinished = grave().find(|note| role(note) == Role::Unfinished);
        let notes = faults.chain(self.notes.iter().copied().filter(explains)).chain(unfinished);
        let mut words = distinct(others.iter().map(told).chain(notes.map(|note| note.words.clone())));
        let hidden = words.len().saturating_sub(MOST_CAUSES);
        words.truncate(MOST_CAUSES);
        words.extend(
            (self.outliers.first().copied().map(slowness))
                .or_else(|| symptoms().next().map(|note| note.words.clone()))
                .or_else(|| culprits.first().map(told)),
        );
        words.extend((hidden > 0).then(|| format!("and {hidden} more")));
        words.join("; ")
    }
}

fn slowness(outlier: &Outlier) -> String {
    let place = outlier.device.as_ref().map(|device| format!(" on {device}")).unwrap_or_default();
    format!("{}{place} at {} of the median", outlier.benchmark, whole_percent(outlier.relative))
}
