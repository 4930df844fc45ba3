//! The machine part by part: a row for each accelerator, and the checks of an inspection.

use super::{Detail, findings, heading, results, steps};
use crate::domain::record::{Device, Index, Record};
use crate::report::{checks, hardware, text};

/// All of the screen of `roofmark inspect` but the closing line.
pub fn inspection(record: &Record) -> String {
    let kinds = record.siblings().iter().map(|siblings| text::paragraph("", &heading(siblings))).collect();
    let untold = findings(&checks::untold_findings(record));
    text::spaced([kinds, check_table(record), untold, steps(&Index::of(record))])
}

/// Empty where it would only repeat the table of results, or be as long as a job has ranks.
pub fn devices(record: &Index, siblings: &[&Device], detail: Detail) -> String {
    let table = match detail {
        Detail::Brief if record.hosts.len() > 1 || !hardware::has_sensors(record, siblings) => None,
        Detail::Brief => hardware::readings(record, siblings)
            .map(|table| text::table_without(&hardware::DISPENSABLE, &table.headings, table.rows)),
        Detail::Full => hardware::readings(record, siblings).map(|own| text::table(&own.headings, own.rows)),
    };
    table.map(|table| format!("\n{table}")).unwrap_or_default()
}

pub fn checked(record: &Record, detail: Detail) -> String {
    match detail {
        _ if record.checks.is_empty() => String::new(),
        Detail::Brief => text::paragraph("", &format!("{}.", checks::tally(record))),
        Detail::Full => check_table(record),
    }
}

fn check_table(record: &Record) -> String {
    results::coloured(&text::table(&checks::HEADINGS, checks::rows(record)))
}
