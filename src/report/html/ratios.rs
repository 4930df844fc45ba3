//! Each headline result as a share of its spec, against the band that healthy chips fall in.

use std::cmp::Reverse;

use super::bars::{self, Bar, Group};
use super::blocks::{self, Badge, Block, Tile};
use super::data::{Entry, ReportData, chips, kinds};
use crate::base::grouping::{distinct, first_of, grouped};
use crate::base::stats;
use crate::base::units::{Precision, capitalised, counted, whole_percent};
use crate::domain::benchmark::collective::Collective;
use crate::domain::benchmark::{BenchmarkId, memory, transfer};
use crate::domain::record::{Device, Measurement, MeasurementVerdict, Record};
use crate::domain::spec::Basis;
use crate::report::outcome::Outcome;
use crate::report::results::{self, label, place, size};

const MOST_CHARTS: usize = 24;
const LONGEST_BAR: f64 = 1.6;
/// A spread between devices that is narrower than this share of the spec is not drawn.
const VISIBLE_SPREAD: f64 = 0.02;

/// Identical devices of one record.
struct Kind<'a> {
    entry: &'a Entry<'a>,
    siblings: Vec<&'a Device>,
}

/// One benchmark on all the devices that share a chart.
struct Row<'a> {
    /// The worst first.
    results: Vec<(&'a Kind<'a>, &'a Measurement)>,
    outcome: Outcome,
    /// How many of the results do not pass.
    bad: usize,
}

pub fn blocks(data: &ReportData) -> Vec<Block> {
    let all = data
        .entries
        .iter()
        .filter(|entry| entry.record.inference.is_none())
        .flat_map(|entry| kinds(entry.record).into_iter().map(move |siblings| Kind { entry, siblings }));
    let pools = grouped(all, |Kind { entry, siblings }| {
        let (device, own) = (siblings[0], (!data.is_crowded()).then_some(&entry.title));
        (own, &device.name, &device.backend, &device.spec, entry.record.soak.is_some())
    });
    let mut blocks: Vec<Block> = pools.iter().take(MOST_CHARTS).flat_map(|pool| chart(data, pool)).collect();
    if pools.len() > MOST_CHARTS {
        let more = counted(pools.len() - MOST_CHARTS, "more kind");
        blocks.push(blocks::note(&format!(
            "The records hold {more} of device. Report on fewer at a time to see them."
        )));
    }
    blocks
}

fn chart(data: &ReportData, pool: &[Kind]) -> Vec<Block> {
    let (rows, unsupported) = rows(pool);
    if rows.is_empty() && unsupported.is_empty() {
        return Vec::new();
    }
    let group = |rows: Vec<&Row>| Group {
        title: rows[0].first().family().title().into(),
        bars: rows.iter().map(|row| row.bar(pool.len() > 1)).collect(),
    };
    let families = grouped(&rows, |row| row.first().family().title());
    let tiles: Vec<Tile> = families.iter().filter_map(|rows| tile(rows)).collect();
    let groups: Vec<Group> = families.into_iter().map(group).collect();
    let is_only = data.is_single() && is_only_kind(pool[0].entry.record, pool[0].siblings[0]);
    let blocks = [
        (!is_only).then(|| blocks::heading(&heading(data, pool))),
        (tiles.len() > 1).then(|| blocks::tiles(&tiles)),
        (!rows.is_empty()).then(|| bars::chart(&groups, "spec", LONGEST_BAR)),
        (!unsupported.is_empty())
            .then(|| blocks::note(&format!("Not supported here: {}.", unsupported.join(", ")))),
    ];
    blocks.into_iter().flatten().collect()
}

/// Whether the record is about no other kind of device. The CPU that hosts them does not count.
fn is_only_kind(record: &Record, device: &Device) -> bool {
    !record.is_only_host(device)
        && kinds(record).iter().filter(|kind| !record.is_only_host(kind[0])).count() == 1
}

fn heading(data: &ReportData, pool: &[Kind]) -> String {
    let devices: Vec<&Device> = pool.iter().flat_map(|kind| kind.siblings.iter().copied()).collect();
    let Entry { title, record } = pool[0].entry;
    let backend = devices[0].backend.as_ref().map(|backend| format!(" ({backend})")).unwrap_or_default();
    match pool.len() {
        1 if data.is_single() => chips(&devices) + &backend,
        1 if record.name.is_none() && is_only_kind(record, devices[0]) => title.clone(),
        1 => format!("{title}: {}{backend}", chips(&devices)),
        count => {
            let records = counted(count, if record.soak.is_some() { "soak" } else { "record" });
            format!("{}{backend}, over {records}", chips(&devices))
        }
    }
}

/// The rows, and the ids of what the devices cannot do.
fn rows<'a>(pool: &'a [Kind<'a>]) -> (Vec<Row<'a>>, Vec<String>) {
    let (mut parts, mut unsupported) = (Vec::new(), Vec::new());
    for kind in pool {
        let (rows, cannot) = results::rows(kind.entry.record, &kind.siblings);
        parts.extend(rows.into_iter().map(|row| (kind, row)));
        unsupported.extend(cannot.into_iter().map(|measurement| measurement.id().to_string()));
    }
    let merged = |parts: Vec<(&'a Kind, Vec<&'a Measurement>)>| {
        let ranked = parts.iter().flat_map(|(kind, row)| {
            results::ranked(kind.entry.record, row)
                .into_iter()
                .map(move |(outcome, result)| (outcome, *kind, result))
        });
        let mut all = Vec::from_iter(ranked);
        all.sort_by_key(|(outcome, _, result)| (Reverse(*outcome), result.speed().map(f64::to_bits)));
        Row {
            outcome: all[0].0,
            bad: all.iter().filter(|(outcome, ..)| outcome.is_bad()).count(),
            results: all.into_iter().map(|(_, kind, result)| (kind, result)).collect(),
        }
    };
    let rows = grouped(parts, |(_, row)| (label(row[0]), row[0].case.ranks()));
    (rows.into_iter().map(merged).collect(), distinct(unsupported))
}

/// The figure of a family that is most often quoted.
fn tile(rows: &[&Row]) -> Option<Tile> {
    const QUOTED: [BenchmarkId; 6] = [
        BenchmarkId::Gemm(Precision::Bf16),
        BenchmarkId::Gemm(Precision::Fp16),
        BenchmarkId::Gemm(Precision::Fp32),
        BenchmarkId::Memory(memory::Kind::Triad),
        BenchmarkId::Transfer(transfer::Kind::H2d),
        BenchmarkId::Collective(Collective::AllReduce),
    ];
    let rated = || rows.iter().filter(|row| row.shown(Measurement::rate).is_some());
    let quoted =
        QUOTED.into_iter().find_map(|id| rated().find(|row| row.first().headline && row.first().id() == id));
    let row = quoted.or_else(|| rated().next())?;
    let share =
        row.shown(ratio).map_or("no spec".into(), |ratio| format!("{} of spec", whole_percent(ratio)));
    let culprit = row.culprit().map(|culprit| format!(" on {}", place(culprit))).unwrap_or_default();
    let verdict = if row.outcome.is_bad() { format!(" · {}{culprit}", row.outcome) } else { String::new() };
    let figure = row.first().metric.show(row.shown(Measurement::rate)?);
    Some(Tile::new(
        row.first().family().title(),
        figure,
        format!("{} · {share}{verdict}", label(row.first())),
    ))
}

fn ratio(measurement: &Measurement) -> Option<f64> {
    measurement.rate().and(measurement.ratio)
}

impl Row<'_> {
    fn first(&self) -> &Measurement {
        self.results[0].1
    }

    fn figures(&self, figure: fn(&Measurement) -> Option<f64>) -> Vec<f64> {
        self.results.iter().filter_map(|(_, result)| figure(result)).collect()
    }

    fn culprit(&self) -> Option<&Measurement> {
        Some(self.first())
            .filter(|worst| self.results.len() > 1 && worst.verdict > Some(MeasurementVerdict::Pass))
    }

    /// The median, unless a device does not pass: then its own.
    fn shown(&self, figure: fn(&Measurement) -> Option<f64>) -> Option<f64> {
        self.culprit().map_or_else(|| stats::median(&self.figures(figure)), figure)
    }

    fn bar(&self, names_records: bool) -> Bar {
        let (ratios, metric) = (self.figures(ratio), &self.first().metric);
        let range = stats::quantile(&ratios, 0.0).zip(stats::quantile(&ratios, 1.0));
        let basis = match (self.shown(Measurement::rate), self.shown(|result| result.spec)) {
            (Some(rate), Some(spec)) => format!("{} of {}", metric.show(rate), metric.show(spec)),
            (Some(rate), None) => metric.show(rate),
            (None, _) => "no result".into(),
        };
        let sizes = distinct(self.results.iter().map(|(_, result)| size(result)));
        Bar {
            name: label(self.first()),
            detail: if let [only] = &sizes[..] {
                only.trim_matches('-').into()
            } else {
                "several sizes".into()
            },
            value: self.shown(ratio),
            range: range.filter(|(low, high)| high - low >= VISIBLE_SPREAD),
            band: self.band(),
            figure: self.shown(ratio).map(whole_percent).unwrap_or_default(),
            basis,
            badge: Some(Badge(self.outcome)),
            remark: self.remarks(names_records).join(" "),
        }
    }

    /// Only where the result was held to it: a band is stated for a size, a rank count and a kernel.
    fn band(&self) -> Option<(f64, f64)> {
        self.results.iter().find_map(|(kind, result)| result.band_in(kind.siblings[0].sheet.as_ref()?))
    }

    /// Why the row is not a plain pass, told by its worst result, and what its spec rests on.
    fn remarks(&self, names_records: bool) -> Vec<String> {
        let worst = self.results.iter().find(|(_, result)| Outcome::of(result) == self.outcome);
        let cause = worst.filter(|_| self.outcome != Outcome::Pass).and_then(|(kind, result)| {
            let why = result.reason.as_ref().or(result.note.as_ref());
            if self.outcome == Outcome::Unjudged || self.results.len() == 1 {
                return Some(format!("{}.", capitalised(why?.trim_end_matches('.'))));
            }
            let record = if names_records { format!(" of {}", kind.entry.title) } else { String::new() };
            let share =
                ratio(result).map(|ratio| format!(" is at {}", whole_percent(ratio))).unwrap_or_default();
            // A straggler's own note tells only of its spec, which it can meet.
            let why = match result.floor.zip(ratio(result)) {
                Some((floor, ratio)) if (floor.ratio..=1.0).contains(&ratio) => {
                    ": inside the band, but slower than the other devices, or under a minimum".into()
                }
                _ => why.map(|why| format!(": {why}")).unwrap_or_default(),
            };
            Some(format!("{}{record}{share}{why}.", place(result)))
        });
        let (kind, first) = self.results[0];
        let basis = results::spec_basis(kind.siblings[0], first);
        let others = self.results[..self.bad].iter().skip(1).filter_map(|(_, result)| {
            Some(format!("{} at {}", place(result), result.metric.show(result.rate()?)))
        });
        let others = Vec::from_iter(others);
        let lacks_spec = first.rate().is_some() && first.spec.is_none();
        let remarks = [
            lacks_spec.then(|| "No spec.".into()),
            cause,
            (!others.is_empty()).then(|| format!("Also: {}.", first_of(&others, results::MOST_NAMED))),
            (self.culprit().and(stats::median(&self.figures(Measurement::rate))))
                .map(|median| format!("The median is {}.", first.metric.show(median))),
            worst.is_none().then(|| "Another size of this test went wrong; see the findings.".into()),
            first.is_held_to_vector_peak().then(|| "Compared with the vector peak.".into()),
            (basis == Some(Basis::Unverified)).then(|| "The spec figure is unverified.".into()),
        ];
        remarks.into_iter().flatten().collect()
    }
}
