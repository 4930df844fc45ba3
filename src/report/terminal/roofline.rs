//! Rooflines on the terminal.

use crate::analysis::roofline::{self, RoofBasis, Roofs, Subject};
use crate::domain::record::Record;
use crate::report::text::{self, cell, peak_text};

/// A table for each subject, with its notes.
pub fn tables(subjects: &[Subject]) -> String {
    let tables: String = subjects.iter().map(|subject| table(subject) + "\n").collect();
    let has_ridges = subjects.iter().flat_map(Subject::rooflines).any(|roofline| roofline.ridge.is_some());
    let key = "Ridges are in FLOP/byte. A kernel that does fewer operations per byte waits for memory, or for \
               the network.";
    if has_ridges { tables + &text::paragraph("", key) } else { tables }
}

fn table(subject: &Subject) -> String {
    let title = text::title(&subject.name);
    if subject.is_empty() {
        return title + "No spec figure, and no GEMM, memory or intensity result.\n";
    }
    let headings = ["precision", "basis", ">peak", ">memory", ">ridge", ">network", ">network ridge"];
    let rows: Vec<_> = subject.roofs.iter().flat_map(rows).collect();
    let table =
        if rows.is_empty() { "Measured kernels only.\n".into() } else { text::table(&headings, rows) };
    let notes: String = subject.notes.iter().map(|note| text::paragraph("note: ", note.text())).collect();
    let operators = match subject.operators.as_slice() {
        [] => String::new(),
        operators => format!("\n{}", super::model::operators(operators)),
    };
    title + &table + &notes + &operators
}

/// A row for each peak; where there is none, one row for the bandwidths.
fn rows(roofs: &Roofs) -> Vec<Vec<String>> {
    let mut peaks: Vec<_> = roofs.peaks.iter().map(Some).collect();
    if peaks.is_empty() {
        peaks.push(None);
    }
    let rows = peaks.into_iter().map(|peak| {
        vec![
            cell(peak.map(|peak| &peak.precision)),
            roofs.basis.label(peak.is_some_and(|peak| peak.derived)).to_string(),
            cell(peak.map(|peak| peak_text(&peak.precision, peak.rate))),
            cell(roofs.bandwidth),
            cell(peak.and_then(|peak| roofs.ridge(peak.rate))),
            cell(roofs.network_bandwidth),
            cell(peak.and_then(|peak| roofs.network_ridge(peak.rate))),
        ]
    });
    rows.collect()
}

/// A line for each kind of device whose arithmetic and memory were both measured.
pub fn ridges(record: &Record) -> String {
    let subjects = roofline::of_record(record);
    let line = |subject: &Subject| {
        let measured = subject.rooflines().filter(|roofline| roofline.basis == RoofBasis::Measured);
        let ridges =
            measured.filter_map(|roofline| Some(format!("{} {}", roofline.precision, roofline.ridge?)));
        let ridges = ridges.reduce(|higher, lower| format!("{lower}, {higher}"))?;
        let name = if subjects.len() > 1 { format!(" ({})", subject.name) } else { String::new() };
        Some(text::paragraph("Ridge, measured FLOP/byte: ", &(ridges + &name)))
    };
    subjects.iter().filter_map(line).collect()
}
