//! What a reader should know, the gravest first.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use askama::Template;

use super::Section;
use super::blocks::{self, Badge, Block, Paper};
use super::data::ReportData;
use crate::base::grouping::distinct;
use crate::base::grouping::first_of;
use crate::base::units::counted;
use crate::domain::record::{Finding, Severity};
use crate::report::next_steps;
use crate::report::terminal::soak::clock_time;

const MOST_UNFOLDED: usize = 8;
const MOST_SHOWN: usize = 500;

pub struct Notice<'a> {
    badge: Badge,
    message: &'a str,
    /// Which records, and when.
    place: String,
}

impl<'a> Notice<'a> {
    pub fn new(severity: Severity, message: &'a str) -> Self {
        Self { badge: Badge(severity.into()), message, place: String::new() }
    }
}

#[derive(Template)]
#[template(path = "findings.html")]
struct List<'a> {
    notices: &'a [Notice<'a>],
}

pub fn section(data: &ReportData) -> Section {
    let mut blocks = list(&notices(data));
    if blocks.is_empty() && !data.entries.is_empty() {
        blocks.push(blocks::text("None."));
    }
    let steps = distinct(data.records().flat_map(next_steps::of).map(String::from));
    blocks.extend((!steps.is_empty()).then(|| blocks::callout("What to do next", &steps)));
    Section { id: "findings", title: "Findings", lead: "", blocks }
}

/// `notices` has the gravest first.
pub fn list(notices: &[Notice]) -> Vec<Block> {
    let (shown, left_out) = notices.split_at(notices.len().min(MOST_SHOWN));
    let (first, rest) = shown.split_at(shown.len().min(MOST_UNFOLDED));
    let mut blocks = Vec::from_iter((!first.is_empty()).then(|| Block::of(&List { notices: first })));
    if !rest.is_empty() {
        let summary = format!("{} more", rest.len());
        blocks.push(blocks::folded(&summary, Paper::Printed, &[Block::of(&List { notices: rest })]));
    }
    if !left_out.is_empty() {
        let more = counted(left_out.len(), "more finding");
        blocks.push(blocks::note(&format!("Left out: {more}, none more serious than these.")));
    }
    blocks
}

/// A finding that several records share is told once.
fn notices<'a>(data: &'a ReportData) -> Vec<Notice<'a>> {
    let mut alike: Vec<(&Finding, Vec<&str>)> = Vec::new();
    let mut places = BTreeMap::new();
    for entry in &data.entries {
        for finding in &entry.record.findings {
            let key = (finding.severity, &finding.message, finding.time.map(|time| time.0.to_bits()));
            let place = *places.entry(key).or_insert(alike.len());
            if place == alike.len() {
                alike.push((finding, Vec::new()));
            }
            alike[place].1.push(&entry.title);
        }
    }
    alike.sort_by_key(|(finding, _)| Reverse(finding.severity));
    let notice = |(finding, mut titles): (&'a Finding, Vec<&str>)| {
        titles.dedup();
        let time = finding
            .time
            .filter(|time| time.0 > 0.0)
            .map(|time| format!("{} after the start", clock_time(time)));
        let parts = [(!data.is_single()).then(|| first_of(&titles, 4)), time];
        let place = parts.into_iter().flatten().collect::<Vec<_>>().join(" · ");
        Notice { place, ..Notice::new(finding.severity, &finding.message) }
    };
    alike.into_iter().map(notice).collect()
}
