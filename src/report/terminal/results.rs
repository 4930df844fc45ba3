//! The table of headline results, and the lines below it.

use std::collections::HashSet;

use super::Detail;
use crate::analysis::known_losses;
use crate::base::grouping::{distinct, grouped};
use crate::domain::finding::Code;
use crate::domain::record::{Device, Index, Measurement, Severity};
use crate::report::outcome::Outcome;
use crate::report::results::{self, HEADINGS};
use crate::report::text;

pub fn table(record: &Index, siblings: &[&Device], detail: Detail) -> String {
    let (rows, unsupported) = results::rows(record, siblings);
    let lines = rows.iter().flat_map(|row| results::lines(record, row));
    let table = coloured(&match detail {
        Detail::Brief => text::table_without(&["per watt", "also", "size"], &HEADINGS, lines),
        // With the size last, the verdict stays beside the result where the table has to be split.
        Detail::Full => text::table(&size_last(HEADINGS.into()), lines.map(size_last)),
    });
    let notes = results::footnotes(siblings[0], &rows).into_iter().chain(losses(record, &rows, detail));
    table
        + &notes.map(|note| text::paragraph("- ", &note)).collect::<String>()
        + &unsupported_line(&unsupported)
}

fn size_last<T>(mut cells: Vec<T>) -> Vec<T> {
    cells[1..].rotate_left(1);
    cells
}

/// Why the slowest passing result of a family is under its spec. One that does not pass has a finding for that.
fn losses(record: &Index, rows: &[Vec<&Measurement>], detail: Detail) -> Vec<String> {
    let causes =
        record.findings.iter().filter(|finding| matches!(finding.code, Code::Throttling | Code::PowerLimit));
    let faulty: HashSet<&String> = causes
        .filter(|finding| finding.severity > Severity::Info)
        .flat_map(|finding| &finding.devices)
        .collect();
    let is_wanted = |result: &&&Measurement| {
        Outcome::of(result) == Outcome::Pass
            && (detail == Detail::Full || result.devices.iter().any(|id| faulty.contains(id)))
    };
    let explain = |row: &Vec<&Measurement>| {
        let slowest = row.iter().filter(is_wanted).min_by_key(|result| result.speed().map(f64::to_bits))?;
        let place = if row.len() > 1 { format!(" on {}", results::place(slowest)) } else { String::new() };
        Some(format!("{}{place}: {}.", slowest.id(), known_losses(record, slowest)?))
    };
    let is_slower_by_choice = |result: &&Measurement| {
        let device = result.devices.first().and_then(|id| record.device(id));
        result.rate().is_some() && device.is_some_and(|device| result.lacks_fast_accumulation(device))
    };
    let fp8 = rows.iter().map(|row| row[0]).find(is_slower_by_choice).filter(|_| detail == Detail::Full);
    let fp8 = fp8.map(|result| format!("{} {}.", result.id(), Measurement::FAST_ACCUMULATION));
    let families = grouped(rows, |row| row[0].family());
    families.iter().filter_map(|family| family.iter().find_map(|row| explain(row))).chain(fp8).collect()
}

/// Colours the verdicts after layout, so that escape codes do not count as width.
pub fn coloured(table: &str) -> String {
    let cell = |cell: &str| match cell.trim().parse::<Outcome>() {
        Ok(outcome) => outcome.style().apply_to(cell).to_string(),
        Err(_) => cell.to_owned(),
    };
    table.lines().map(|line| Vec::from_iter(line.split("  ").map(cell)).join("  ") + "\n").collect()
}

pub fn unsupported_line(unsupported: &[&Measurement]) -> String {
    let part = |alike: Vec<&&Measurement>| {
        let ids = distinct(alike.iter().map(|measurement| measurement.id().to_string()));
        format!("{} ({})", ids.join(", "), alike[0].reason.as_deref().unwrap_or_default())
    };
    let parts: Vec<String> =
        grouped(unsupported, |measurement| &measurement.reason).into_iter().map(part).collect();
    if parts.is_empty() { String::new() } else { text::paragraph("unsupported: ", &parts.join("; ")) }
}
