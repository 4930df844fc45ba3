//! The sections that show the plot which is saved beside a record.

use super::Section;
use super::blocks;
use super::data::ReportData;
use crate::analysis::roofline;
use crate::report::svg::{self, Precisions};

pub fn rooflines(data: &ReportData) -> Section {
    let blocks = data.each(|record| {
        let has_roofline = record.soak.is_none() && record.training.is_none() && record.inference.is_none();
        let mut subjects = if has_roofline { roofline::of_record(record) } else { Vec::new() };
        subjects.retain(|subject| !subject.is_empty());
        let plot = |subjects| blocks::wide_plot(&svg::rooflines(subjects, Precisions::Main));
        Vec::from_iter((!subjects.is_empty()).then(|| plot(&subjects)))
    });
    Section {
        id: "rooflines",
        title: "Rooflines",
        lead: "The most that any program can get from the chip. Work that does little with each byte is held back by \
               memory, on the slope; work that does much is held back by arithmetic, under the flat roof.",
        blocks,
    }
}

pub fn energy(data: &ReportData) -> Section {
    let blocks =
        data.each(|record| record.energy.iter().map(|_| blocks::wide_plot(&svg::energy(record))).collect());
    Section { id: "energy", title: "Energy", lead: "What a unit of work costs in electricity.", blocks }
}
