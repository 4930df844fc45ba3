//! The checks of an inspection, as every format shows them.

use std::cmp::Reverse;

use super::outcome::Outcome;
use super::text::joined;
use crate::base::units::counted;
use crate::domain::record::{Check, CheckStatus, Finding, Record};

pub const HEADINGS: [&str; 3] = ["check", "status", "reason"];

pub fn worst_first(record: &Record) -> Vec<&Check> {
    let mut checks = Vec::from_iter(&record.checks);
    checks.sort_by_key(|check| Reverse(check.status));
    checks
}

pub fn rows(record: &Record) -> Vec<Vec<String>> {
    let row = |check: &Check| {
        vec![check.name.to_string(), Outcome::from(check.status).to_string(), check.reason.clone()]
    };
    worst_first(record).into_iter().map(row).collect()
}

/// As in `12 of 14 checks passed; not checked: kernel-log, acs`.
pub fn tally(record: &Record) -> String {
    let names = |status: CheckStatus| {
        let own = record.checks.iter().filter(|check| check.status == status);
        Vec::from_iter(own.map(|check| check.name.to_string()))
    };
    let named = |words: &str, status: CheckStatus| {
        Some(names(status))
            .filter(|names| !names.is_empty())
            .map(|own| format!("{words}: {}", own.join(", ")))
    };
    let passed = names(CheckStatus::Pass).len();
    let parts = [
        Some(format!("{passed} of {} passed", counted(record.checks.len(), "check"))),
        named("failed", CheckStatus::Fail),
        named("warned", CheckStatus::Warn),
        named("not checked", CheckStatus::NotChecked),
    ];
    joined(parts, "; ")
}

/// The findings that the table of checks does not already give as a reason.
pub fn untold_findings(record: &Record) -> Vec<Finding> {
    let is_told = |finding: &&Finding| record.checks.iter().any(|own| own.reason.contains(&finding.message));
    record.findings.iter().filter(|finding| !is_told(finding)).cloned().collect()
}
