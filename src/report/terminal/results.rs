//! The table of headline results. Identical devices share a row, which shows their median, or the one that is amiss.

use crate::domain::benchmark::BenchmarkId;
use crate::domain::benchmark::Metric;
use crate::domain::benchmark::gemm::Shape;
use std::collections::HashSet;

use console::style;

use crate::base::grouping::{distinct, grouped};
use crate::base::stats;
use crate::base::units::{Bytes, whole_percent};
use crate::domain::benchmark::Family;
use crate::domain::benchmark::memory;
use crate::domain::benchmark::transfer::Direction;
use crate::domain::benchmark::transfer::HostMemory;
use crate::domain::benchmark::transfer::P2P;
use crate::domain::record::{Device, Measurement, MeasurementVerdict, Record, Statistic, Status};
use crate::domain::spec::Basis;
use crate::report::text;

/// Up to this size a message's time is latency.
const SMALL_MESSAGE: Bytes = Bytes::kib(4);
const NOTHING: &str = "-";

pub const HEADINGS: [&str; 8] =
    ["benchmark", "size", ">result", ">spec", ">ratio", "verdict", ">per watt", ""];

/// The measurements of each row, and those that are unsupported.
pub fn rows<'a>(
    record: &'a Record,
    siblings: &[&Device],
) -> (Vec<Vec<&'a Measurement>>, Vec<&'a Measurement>) {
    let own = record.led_by(siblings);
    let transfers = own.iter().filter(|result| result.headline && result.family() == Family::Transfer);
    let headlines: HashSet<_> =
        transfers.map(|result| (result.id(), &result.devices, result.case.bytes())).collect();
    // A transfer of the headline's size in the other direction, from pageable memory, or with all devices at once.
    let is_variant = |result: &Measurement| {
        result.case.conditions.variant.is_none()
            && headlines.contains(&(result.id(), &result.devices, result.case.bytes()))
    };
    let (unsupported, shown): (Vec<_>, Vec<_>) = (own.iter().copied())
        .filter(|measurement| measurement.headline || is_variant(measurement))
        .partition(|measurement| measurement.status == Status::Unsupported);
    let mut rows = grouped(shown, |measurement| (label(measurement), measurement.case.ranks()));
    // Of a collective's rank counts, the lesser ones are shown only where something is amiss.
    let on_one_node = rows.iter().filter(|row| row[0].case.collective().processes.is_none());
    let most_ranks = on_one_node.filter_map(|row| row[0].case.ranks()).max();
    let is_amiss = |row: &[&Measurement]| !matches!(verdict(row), "pass" | "unjudged");
    rows.retain(|row| {
        row[0].case.ranks().is_none()
            || row[0].case.ranks() >= most_ranks
            || row[0].case.collective().processes.is_some()
            || is_amiss(row)
    });
    let order = distinct(rows.iter().map(|row| row[0].id()));
    rows.sort_by_key(|row| order.iter().position(|id| *id == row[0].id()));
    (rows, unsupported)
}

pub fn table(record: &Record, siblings: &[&Device]) -> String {
    let (rows, unsupported) = rows(record, siblings);
    let table = if rows.is_empty() {
        String::new()
    } else {
        fitted(rows.iter().map(|row| cells(record, siblings[0], row)).collect())
    };
    table + &unsupported_line(&unsupported) + &explanations(siblings[0], &rows)
}

/// Leaves out columns that are empty, and then the least needed until the table fits the terminal.
fn fitted(rows: Vec<Vec<String>>) -> String {
    let mut columns: Vec<usize> =
        (0..HEADINGS.len()).filter(|column| rows.iter().any(|row| !row[*column].is_empty())).collect();
    let mut dispensable = ["", "size", ">per watt"].into_iter();
    loop {
        let headings: Vec<&str> = columns.iter().map(|column| HEADINGS[*column]).collect();
        let table = text::table(
            &headings,
            rows.iter().map(|row| columns.iter().map(|column| row[*column].clone()).collect()),
        );
        let is_too_wide = table.lines().any(|line| {
            text::terminal_width().is_some_and(|width| console::measure_text_width(line) > width)
        });
        match dispensable.next().filter(|_| is_too_wide) {
            Some(heading) => columns.retain(|column| HEADINGS[*column] != heading),
            None => return table.lines().map(coloured).collect(),
        }
    }
}

/// Why results without a finding are not at their spec, on the slowest of their devices: the first of each
/// family that has a known cause.
fn explanations(device: &Device, rows: &[Vec<&Measurement>]) -> String {
    const ALIKE: f64 = 0.98;
    let explain = |row: &Vec<&Measurement>| {
        let healthy = row.iter().filter(|measurement| measurement.verdict == Some(MeasurementVerdict::Pass));
        let slowest = healthy.min_by_key(|measurement| measurement.rate().map(f64::to_bits))?;
        let note = slowest
            .note
            .as_ref()
            .filter(|note| note.contains(" explains ") || note.starts_with("above spec"))?;
        let stands_out = row.iter().any(|other| slowest.rate() < other.rate().map(|rate| ALIKE * rate));
        let place = if stands_out { format!(" on {}", slowest.devices.join(" to ")) } else { String::new() };
        Some(text::paragraph("", &format!("{}{place}: {note}.", slowest.id())))
    };
    let is_fp8 = |row: &&Vec<&Measurement>| row[0].lacks_fast_accumulation(device);
    let fp8 = rows.iter().filter(is_fp8).find(|row| row.iter().any(|result| result.rate().is_some()));
    let fp8 =
        fp8.map(|row| text::paragraph("", &format!("{} {}.", row[0].id(), Measurement::FAST_ACCUMULATION)));
    let families = grouped(rows.iter().filter(|row| !is_fp8(row)), |row| row[0].family().to_owned());
    families.iter().filter_map(|family| family.iter().find_map(|row| explain(row))).chain(fp8).collect()
}

/// What the points of one sweep share.
fn sweep(point: &Measurement) -> (String, &[String], Option<u32>) {
    (label(point), &point.devices, point.case.ranks())
}

/// The points of the same sweep.
fn twins<'a>(record: &'a Record, measurement: &Measurement) -> impl Iterator<Item = &'a Measurement> {
    record
        .measurements
        .iter()
        .filter(move |other| other.id() == measurement.id() && sweep(other) == sweep(measurement))
}

pub fn label(measurement: &Measurement) -> String {
    let (params, transfer) = (&measurement.case.conditions, measurement.case.transfer());
    let variant = match transfer.direction {
        Some(Direction::H2d) if params.concurrent.is_some() => " h2d all at once",
        Some(Direction::D2h) if params.concurrent.is_some() => " d2h all at once",
        Some(Direction::H2d) => " h2d",
        Some(Direction::D2h) => " d2h",
        None if transfer.host_memory == Some(HostMemory::Pageable) => " pageable",
        None if params.concurrent.is_some() && measurement.id() != P2P => " all at once",
        None if measurement.case.collective().processes.is_some() => " in the job",
        None => "",
    };
    let imported = params.variant.as_ref().map(|words| format!(" {words}")).unwrap_or_default();
    format!("{}{variant}{imported}", measurement.id())
}

pub fn size(measurement: &Measurement) -> String {
    let case = &measurement.case;
    match (case.shape(), case.intensity(), case.bytes(), case.ranks()) {
        (Some(Shape { m, n, k }), ..) if m == n && n == k => format!("{m}³"),
        (Some(shape), ..) => shape.to_string(),
        (_, Some(intensity), ..) => format!("{intensity} FLOP/B"),
        (_, _, Some(bytes), Some(ranks)) => format!("{bytes} x {ranks}"),
        (_, _, Some(bytes), None) => bytes.to_string(),
        _ => NOTHING.into(),
    }
}

pub fn cells(record: &Record, device: &Device, row: &[&Measurement]) -> Vec<String> {
    let typical = row.iter().find(|measurement| measurement.rate().is_some()).unwrap_or(&row[0]);
    let median_of = |results: &[&Measurement], figure: fn(&Measurement) -> Option<f64>| {
        stats::median(&results.iter().filter_map(|measurement| figure(measurement)).collect::<Vec<_>>())
    };
    let culprit = culprit(row);
    let median = |figure| median_of(if culprit.is_some() { culprit.as_slice() } else { row }, figure);
    let rate = |rate: Option<f64>| rate.map_or(NOTHING.into(), |rate| typical.metric.show(rate));
    // Without a unit that is the result's too, the column fits a terminal 120 wide.
    let beside_result = |other: f64| {
        let (result, other) = (rate(median(Measurement::rate)), rate(Some(other)));
        let unit = result.find(' ').map_or("", |space| &result[space..]);
        other.strip_suffix(unit).unwrap_or(&other).to_owned()
    };
    let mut remarks = Vec::new();
    if let Some(culprit) = culprit {
        let others =
            median_of(row, Measurement::rate).map(|median| format!(" (median {})", beside_result(median)));
        remarks.push(culprit.devices.join(" to ") + &others.unwrap_or_default());
    } else if typical.statistic == Some(Statistic::Best) {
        remarks.push("best run".into());
    } else if typical.family() == Family::Gemm {
        remarks.extend(
            median(|measurement| measurement.best).map(|best| format!("burst {}", beside_result(best))),
        );
    }
    // Some tools count a copy's bytes once, and so show half of this.
    remarks.extend(
        (culprit.is_none()
            && matches!(typical.id(), BenchmarkId::Memory(memory::Kind::Copy | memory::Kind::Triad)))
        .then(|| "read + written".into()),
    );
    remarks.extend(typical.note.clone().filter(|_| typical.ratio.is_none()));
    remarks.extend(typical.is_held_to_vector_peak().then(|| "against the vector peak".into()));
    remarks.extend(latency(record, typical).filter(|_| culprit.is_none()));
    remarks.extend(lowest(row, median(Measurement::rate)).filter(|_| culprit.is_none()));
    let basis =
        device.sheet.as_ref().zip(typical.spec_key.as_ref()).and_then(|(sheet, key)| sheet.basis(key));
    remarks.extend((basis == Some(Basis::Unverified)).then(|| "spec unverified".into()));
    vec![
        label(typical),
        size(typical),
        rate(median(Measurement::rate)),
        rate(typical.spec),
        median(|measurement| measurement.ratio).map_or(NOTHING.into(), |ratio| format!("{ratio:.2}")),
        verdict(&with_broken_points(record, row)).into(),
        median(|measurement| measurement.per_watt.filter(|_| measurement.metric != Metric::Bandwidth))
            .map_or(String::new(), |rate| typical.metric.show(rate)),
        remarks.join(", "),
    ]
}

/// The result that a row of several owes a bad verdict to, whose own figures it then shows.
pub fn culprit<'a>(row: &[&'a Measurement]) -> Option<&'a Measurement> {
    let worst =
        row.iter().filter_map(|result| result.verdict).max().filter(|worst| worst.severity().is_some())?;
    let alike = row.iter().copied().filter(|result| result.verdict == Some(worst));
    alike.min_by_key(|result| result.rate().map(f64::to_bits)).filter(|_| row.len() > 1)
}

/// The slowest of a row, where it stands out from the median.
fn lowest(row: &[&Measurement], median: Option<f64>) -> Option<String> {
    const STANDS_OUT: f64 = 0.95;
    let rated = row.iter().filter_map(|measurement| Some((measurement, measurement.rate()?)));
    let (slowest, rate) = rated.min_by(|left, right| left.1.total_cmp(&right.1))?;
    let share = rate / median?;
    (share < STANDS_OUT).then(|| format!("{} at {}", slowest.devices.join(" to "), whole_percent(share)))
}

fn latency(record: &Record, headline: &Measurement) -> Option<String> {
    let is_small = |point: &&Measurement| point.case.bytes().is_some_and(|bytes| bytes <= SMALL_MESSAGE);
    let is_message = matches!(headline.family(), Family::Transfer | Family::Collective)
        && headline.case.transfer().direction.is_none();
    let smallest = twins(record, headline).filter(is_small).min_by_key(|point| point.case.bytes())?;
    Some(format!("latency {}", smallest.seconds.filter(|_| is_message)?))
}

/// A wrong result anywhere in a sweep must show in its row.
pub fn with_broken_points<'a>(record: &'a Record, row: &[&'a Measurement]) -> Vec<&'a Measurement> {
    let sweeps: HashSet<_> = row.iter().map(|headline| sweep(headline)).collect();
    let failed = record.measurements.iter().filter(|point| point.status != Status::Ok);
    let broken = failed.filter(|point| sweeps.contains(&sweep(point)));
    row.iter().copied().chain(broken).collect()
}

/// The worst in the row.
pub fn verdict(row: &[&Measurement]) -> &'static str {
    let ranked = |measurement: &&Measurement| match (measurement.verdict, measurement.status) {
        (Some(MeasurementVerdict::Fail), _) => (5, "fail"),
        (_, Status::Timeout) => (4, "timeout"),
        (_, Status::Error) => (4, "error"),
        (_, Status::Skipped) => (3, "skipped"),
        (Some(MeasurementVerdict::Incomplete), _) => (3, "incomplete"),
        (Some(MeasurementVerdict::Warn), _) => (2, "warn"),
        (Some(MeasurementVerdict::Pass), _) => (1, "pass"),
        _ => (0, "unjudged"),
    };
    row.iter().map(ranked).max().map_or(NOTHING, |(_, word)| word)
}

/// Colours the verdict after layout, so that escape codes do not count as width.
pub fn coloured(line: &str) -> String {
    let cells = line.split("  ").map(|cell| match cell.trim() {
        "pass" => style(cell).green().to_string(),
        "warn" | "incomplete" | "skipped" | "error" | "timeout" => style(cell).yellow().to_string(),
        "fail" => style(cell).red().bold().to_string(),
        "unjudged" => style(cell).dim().to_string(),
        _ => cell.to_owned(),
    });
    cells.collect::<Vec<_>>().join("  ") + "\n"
}

pub fn unsupported_line(unsupported: &[&Measurement]) -> String {
    let part = |alike: Vec<&&Measurement>| {
        let ids = distinct(alike.iter().map(|measurement| measurement.id().to_string()));
        format!("{} ({})", ids.join(", "), alike[0].reason.as_deref().unwrap_or_default())
    };
    let parts: Vec<String> =
        grouped(unsupported, |measurement| &measurement.reason).into_iter().map(part).collect();
    if parts.is_empty() { String::new() } else { text::paragraph("unsupported: ", &parts.join("; ")) }
}
