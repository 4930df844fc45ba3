//! Spec sheets for the terminal and for scripts.

use std::fmt::Display;

use serde_json::{Value, json};

use super::text::{cell, paragraph, peak_text, separated, table, table_without, title};
use crate::base::units::significant;
use crate::domain::benchmark::BenchmarkId;
use crate::domain::spec::{Band, Basis, Floor, FloorBasis, Origin, PRECISIONS, Spec};

const CONVENTIONS: &str = "Figures are for one chip. Peaks are dense, and links are one direction.";

pub fn list_json(sheets: &[Spec]) -> Value {
    json!({ "specs": sheets.iter().map(sheet_json).collect::<Vec<_>>() })
}

/// The sheet as a record holds it, but with `null` for each precision that it has no peak for.
pub fn sheet_json(sheet: &Spec) -> Value {
    let mut document = json!(sheet);
    for precision in PRECISIONS {
        document["peak"][precision] = json!(sheet.peak.get(precision));
    }
    document
}

pub fn list(sheets: &[Spec]) -> String {
    let headings = ["id", "chip", ">16-bit peak  ", ">memory  ", ">bandwidth  ", ">power  "];
    let rows = sheets.iter().map(|sheet| {
        let precision = if sheet.peak.contains_key("bf16") { "bf16" } else { "fp16" };
        vec![
            sheet.id.clone().unwrap_or_default(),
            sheet.name.clone(),
            marked(sheet, &format!("peak.{precision}"), sheet.peak.get(precision)),
            marked(sheet, "memory", sheet.memory),
            marked(sheet, "memory_bandwidth", sheet.memory_bandwidth),
            marked(sheet, "power", sheet.power),
        ]
    });
    let legend = "~ derived from other figures, ? unverified, - unknown.";
    format!(
        "{}\n{legend}\n{CONVENTIONS}\n`roofmark spec show ID` gives the rest, with sources.\n",
        table_without(&["chip"], &headings, rows)
    )
}

fn marked(sheet: &Spec, key: &str, value: Option<impl Display>) -> String {
    let mark = match sheet.basis(key) {
        Some(Basis::Derived) => '~',
        Some(Basis::Unverified) => '?',
        _ => ' ',
    };
    format!("{} {mark}", cell(value))
}

fn full_name(sheet: &Spec) -> String {
    match &sheet.vendor {
        Some(vendor) if !sheet.name.starts_with(vendor) => format!("{vendor} {}", sheet.name),
        _ => sheet.name.clone(),
    }
}

pub fn sheet(sheet: &Spec) -> String {
    let id = sheet.id.as_ref().map(|id| format!(" ({id})")).unwrap_or_default();
    let figures = figures(sheet);
    separated([
        title(&(full_name(sheet) + &id)) + CONVENTIONS + "\n",
        figure_table(sheet, &figures),
        titled("Notes", notes(sheet, &figures)),
        titled("Healthy bands (test / spec)", bands(sheet)),
        titled("Floors borrowed from other chips", borrowed_floors(sheet)),
        titled(
            "Sources",
            sheet.sources.iter().map(|(key, text)| paragraph(&format!("[{key}] "), text)).collect(),
        ),
    ])
}

fn titled(heading: &str, body: String) -> String {
    if body.is_empty() { body } else { title(heading) + &body }
}

/// A figure's key in [`Spec::origins`], and its value as printed.
type Row = (String, String);

fn figures(sheet: &Spec) -> Vec<Row> {
    fn one(key: &str, value: Option<impl Display>) -> Vec<Row> {
        value.map(|value| (key.to_owned(), value.to_string())).into_iter().collect()
    }
    fn several(key: &str, values: &[impl Display]) -> Vec<Row> {
        (0..).zip(values).map(|(index, value)| (format!("{key}.{index}"), value.to_string())).collect()
    }
    let peaks = PRECISIONS.iter().filter_map(|precision| {
        Some((format!("peak.{precision}"), peak_text(precision, *sheet.peak.get(*precision)?)))
    });
    let bridge = if sheet.chip_link_needs_bridge { " with a bridge" } else { "" };
    [
        peaks.collect(),
        one("memory", sheet.memory),
        several("memory_options", &sheet.memory_options),
        one("visible_memory", sheet.visible_memory),
        one("memory_bandwidth", sheet.memory_bandwidth),
        one("host_link", sheet.host_link),
        one("host_link_kind", sheet.host_link_kind.as_ref()),
        one("chip_link", sheet.chip_link.map(|rate| format!("{rate}{bridge}"))),
        one("chip_link_count", sheet.chip_link_count),
        one("peer_link", sheet.peer_link),
        one("max_domain_chips", sheet.max_domain_chips),
        one("power", sheet.power),
        one("devices_per_chip", sheet.devices_per_chip),
        one("compute_units", sheet.compute_units),
        one("matrix_tile", sheet.matrix_tile),
        one("clock", sheet.clock),
        one("vector_clock", sheet.vector_clock),
        one("max_clock", sheet.max_clock),
        one("compute_capability", sheet.compute_capability.as_ref()),
        one("gfx_target", sheet.gfx_target.as_ref()),
        several("device_names", &sheet.device_names),
        several("pci_ids", &sheet.pci_ids),
    ]
    .concat()
}

/// The key as a spec file has it, without an item's place in its list.
fn label(key: &str) -> &str {
    key.rsplit_once('.').filter(|(_, last)| last.parse::<usize>().is_ok()).map_or(key, |(list, _)| list)
}

fn figure_table(sheet: &Spec, figures: &[Row]) -> String {
    if figures.is_empty() {
        return "It states no figures, so nothing can be judged against it.\n".to_owned();
    }
    let rows = figures.iter().map(|(key, value)| {
        let source = sheet.origins.get(key).map(|origin| source(sheet, origin));
        vec![label(key).to_owned(), value.clone(), source.unwrap_or_default()]
    });
    table(&["figure", "value", "source"], rows)
}

fn source(sheet: &Spec, origin: &Origin) -> String {
    let text = origin.source.as_deref().unwrap_or_default();
    match origin.basis {
        Basis::Cited => {
            let listed = sheet.sources.iter().find(|(_, citation)| *citation == text);
            listed.map_or(text.to_owned(), |(key, _)| format!("[{key}]"))
        }
        Basis::Derived => format!("derived: {text}"),
        Basis::Unverified => "unverified".to_owned(),
        Basis::User if text.is_empty() => "your file".to_owned(),
        Basis::User => format!("your file: {text}"),
    }
}

fn notes(sheet: &Spec, figures: &[Row]) -> String {
    let on_figures = figures
        .iter()
        .filter_map(|(key, _)| Some(format!("{}: {}", label(key), sheet.origins.get(key)?.note.as_ref()?)));
    sheet.note.iter().cloned().chain(on_figures).map(|note| paragraph("- ", &note)).collect()
}

/// Benchmarks with the same band are shown together.
fn bands(sheet: &Spec) -> String {
    let mut groups: Vec<(&Band, Vec<String>)> = Vec::new();
    for (benchmark, band) in &sheet.bands {
        match groups.iter_mut().find(|(other, _)| *other == band) {
            Some((_, sharing)) => sharing.push(benchmark.to_string()),
            None => groups.push((band, vec![benchmark.to_string()])),
        }
    }
    groups.iter().map(|(band, sharing)| band_text(band, &sharing.join(", "))).collect()
}

fn borrowed_floors(sheet: &Spec) -> String {
    let line = |(benchmark, floor): (BenchmarkId, Floor)| {
        paragraph("", &format!("{benchmark}: {}{}", significant(floor.ratio), floor.basis.borrowed()))
    };
    sheet.floors().filter(|(_, floor)| floor.basis != FloorBasis::Own).map(line).collect()
}

fn band_text(band: &Band, benchmarks: &str) -> String {
    let ranks = band.ranks.map(|ranks| format!(" on {ranks} ranks")).unwrap_or_default();
    let heading = paragraph(
        "",
        &format!("{benchmarks}{ranks}: {} to {}", significant(band.floor), significant(band.ceiling)),
    );
    let above_spec = band.above_spec.as_ref().map(|why| format!("Over 1 is normal: {why}."));
    let details = band.evidence.iter().chain(&above_spec).map(|text| paragraph("    ", text));
    std::iter::once(heading).chain(details).collect()
}
