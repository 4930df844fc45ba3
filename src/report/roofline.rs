//! Rooflines on the terminal.

use super::{terminal, text};
use crate::analysis::roofline::{self, Roofs, Subject};
use crate::base::units::{FlopRate, scaled};
use crate::domain::record::Record;

const UNKNOWN: &str = "-";

/// Integer arithmetic is counted in OP/s.
pub fn peak_text(precision: &str, peak: FlopRate) -> String {
    if precision.starts_with("int") { scaled(peak.0, "OP/s") } else { peak.to_string() }
}

/// A table for each subject, with its notes.
pub fn tables(subjects: &[Subject]) -> String {
    let tables: String = subjects.iter().map(|subject| table(subject) + "\n").collect();
    let has_ridges = subjects.iter().flat_map(Subject::rooflines).any(|roofline| roofline.ridge.is_some());
    let key = "Ridges are in FLOP/byte. A kernel that does fewer operations per byte waits for memory, or for \
               the network.";
    if has_ridges { tables + &text::paragraph("", key) } else { tables }
}

fn table(subject: &Subject) -> String {
    let title = format!("{}\n", console::style(text::sanitize(&subject.name)).bold());
    if subject.is_empty() {
        return title + "No spec figure, and no GEMM, memory or intensity result.\n";
    }
    let headings = ["precision", "basis", ">peak", ">memory", ">ridge", ">network", ">network ridge"];
    let rows: Vec<_> = subject.roofs.iter().flat_map(rows).collect();
    let table =
        if rows.is_empty() { "Measured kernels only.\n".into() } else { text::table(&headings, rows) };
    let notes: String = subject.notes.iter().map(|note| text::paragraph("note: ", note)).collect();
    let operators = match subject.operators.as_slice() {
        [] => String::new(),
        operators => format!("\n{}", terminal::model::operators(operators)),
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
            or_unknown(peak.map(|peak| &peak.precision)),
            roofs.basis.label(peak.is_some_and(|peak| peak.derived)).into(),
            or_unknown(peak.map(|peak| peak_text(&peak.precision, peak.rate))),
            or_unknown(roofs.bandwidth),
            or_unknown(peak.and_then(|peak| roofs.ridge(peak.rate))),
            or_unknown(roofs.network_bandwidth),
            or_unknown(peak.and_then(|peak| roofs.network_ridge(peak.rate))),
        ]
    });
    rows.collect()
}

fn or_unknown(figure: Option<impl ToString>) -> String {
    figure.map_or_else(|| UNKNOWN.into(), |figure| figure.to_string())
}

/// A line for each basis that has ridge points. Empty where none has.
pub fn ridges(record: &Record) -> String {
    let subjects = roofline::of_record(record);
    let mut lines = String::new();
    for subject in &subjects {
        let heading = if subjects.len() > 1 {
            text::paragraph("", &format!("{}:", subject.name))
        } else {
            String::new()
        };
        let own_lines: String = subject.roofs.iter().rev().filter_map(ridge_line).collect();
        if !own_lines.is_empty() {
            lines += &(heading + &own_lines);
        }
    }
    lines
}

fn ridge_line(roofs: &Roofs) -> Option<String> {
    let ridges =
        roofs.peaks.iter().rev().map(|peak| Some(format!("{} {}", peak.precision, roofs.ridge(peak.rate)?)));
    let ridges = ridges.collect::<Option<Vec<_>>>().filter(|ridges| !ridges.is_empty())?;
    let lead = format!("{:27}", format!("Ridge, {} FLOP/byte:", roofs.label()));
    Some(text::paragraph(&lead, &ridges.join(", ")))
}
