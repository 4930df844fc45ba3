//! What to do about each kind of fault, which differ in who can mend them.

use crate::base::grouping::distinct;
use crate::domain::record::Record;

pub fn of(record: &Record) -> Vec<&'static str> {
    let steps = record
        .findings
        .iter()
        .map(|finding| finding.code.info().next_step.or_else(|| finding.cause?.next_step()));
    distinct(steps.flatten())
}
