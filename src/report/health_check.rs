//! An inspection as the one short line that Slurm and node-problem-detector keep.

use super::outcome::Outcome;
use super::text::sanitize;
use crate::base::grouping::first_of;
use crate::domain::record::{CheckStatus, Record, Severity};

const LONGEST: usize = 80;

pub fn line(record: &Record) -> String {
    let count = |status| record.checks.iter().filter(|check| check.status == status).count();
    let words = match record.findings.first().filter(|finding| finding.severity > Severity::Info) {
        Some(finding) => match &finding.summary {
            Some(summary) => format!("{} {summary}", first_of(&finding.devices, 1)),
            None => finding.message.clone(),
        },
        None => {
            format!("{} passed, {} not checked", count(CheckStatus::Pass), count(CheckStatus::NotChecked))
        }
    };
    let mut line =
        format!("{} {}", Outcome::from(record.verdict).to_string().to_uppercase(), sanitize(words.trim()));
    // node-problem-detector counts bytes.
    while line.len() > LONGEST {
        line.pop();
    }
    line + "\n"
}
