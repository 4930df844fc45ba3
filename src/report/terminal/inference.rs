//! A load test as a screen of text.

use super::findings;
use crate::domain::record::Record;
use crate::domain::record::inference::Inference;
use crate::report::inference::{conditions, facts, featured, latencies, levels, subject};
use crate::report::text::{self, Table, paragraph, spaced, table};

/// Everything but the closing line.
pub fn screen(record: &Record, inference: &Inference) -> String {
    let drawn = |own: Table| table(&own.headings, own.rows);
    let heading = format!("{} ({}).", subject(record, inference), inference.url);
    let mut sections =
        vec![paragraph("", &heading) + &paragraph("", &conditions(inference)), drawn(levels(inference))];
    if let Some(level) = featured(inference) {
        sections.extend([drawn(latencies(level)), text::facts(10, facts(inference, level))]);
    }
    sections.push(findings(&record.findings));
    spaced(sections)
}
