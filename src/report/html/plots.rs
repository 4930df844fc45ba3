//! The sections that show the plot which is saved beside a record.

use super::blocks::{self, Block};
use crate::analysis::roofline;
use crate::domain::record::Record;
use crate::report::svg::{self, Precisions};

pub fn roofline(record: &Record) -> Vec<Block> {
    let has_roofline =
        !record.passive && record.soak.is_none() && record.training.is_none() && record.inference.is_none();
    let mut subjects = if has_roofline { roofline::of_record(record) } else { Vec::new() };
    subjects.retain(|subject| !subject.is_empty());
    Vec::from_iter(
        (!subjects.is_empty()).then(|| blocks::wide_plot(&svg::rooflines(&subjects, Precisions::Main))),
    )
}

pub fn energy(record: &Record) -> Vec<Block> {
    record.energy.iter().map(|_| blocks::wide_plot(&svg::energy(record))).collect()
}
