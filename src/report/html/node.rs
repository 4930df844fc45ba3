//! The machine part by part: the claim against it, its checks and its hardware.

use super::blocks::{self, Badge, Block, Cell, Paper};
use crate::base::units::capitalised;
use crate::domain::record::{Check, CheckStatus, Index, Record};
use crate::report::terminal::closing_sentence;
use crate::report::text::Table;
use crate::report::{checks, claim, hardware};

pub fn claim(record: &Record) -> Vec<Block> {
    Vec::from_iter(claim::text(record, &closing_sentence(record)).as_deref().map(blocks::plain_text))
}

/// Those that pass are folded away, unless the record has nothing else.
pub fn checks(record: &Record) -> Vec<Block> {
    let row = |check: &&Check| {
        let status = Cell::Badge(Badge(check.status.into()));
        vec![check.name.to_string().into(), status, check.reason.clone().into()]
    };
    let table = |own: &[&Check]| blocks::table(&checks::HEADINGS.map(capitalised), own.iter().map(row));
    let (shown, folded): (Vec<_>, Vec<_>) = checks::worst_first(record)
        .into_iter()
        .partition(|check| record.passive || check.status != CheckStatus::Pass);
    let blocks = [
        (!shown.is_empty()).then(|| table(&shown)),
        (!folded.is_empty())
            .then(|| blocks::folded(&format!("{} passed", folded.len()), Paper::Printed, &[table(&folded)])),
    ];
    blocks.into_iter().flatten().collect()
}

pub fn hardware(record: &Record) -> Vec<Block> {
    let drawn = |table: Table| blocks::table(&table.headings, table.rows);
    let readings = hardware::readings(&Index::of(record), &Vec::from_iter(&record.devices));
    let mut blocks = Vec::from_iter(readings.map(drawn));
    for (title, table) in hardware::inventory(record) {
        blocks.extend([blocks::subheading(title), drawn(table)]);
    }
    if !blocks.is_empty() {
        blocks.extend(hardware::limit(record).as_deref().map(blocks::note));
    }
    blocks
}
