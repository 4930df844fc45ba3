//! An energy record as a screen of text.

use super::{findings, heading, results};
use crate::analysis::energy::power_of;
use crate::base::grouping::{distinct, grouped};
use crate::base::stats;
use crate::base::units::{Watts, scaled};
use crate::domain::record::energy::{Energy, LimitAdvice, LimitPoint, PacedCap, Pacing, PowerSweep};
use crate::domain::record::{Device, Measurement, Record, Status};
use crate::report::energy::{change, median_cost, per_unit, recommended, trade};
use crate::report::outcome::Outcome;
use crate::report::results::median;
use crate::report::text::{cell, paragraph, spaced, table, table_without};

/// What was done, the energy that it saved, and the speed that it cost.
const PUBLISHED: [[&str; 3]; 5] = [
    ["frequency scaling, B200 (NVIDIA)", "5%", "10%"],
    ["training power profile, B200 (NVIDIA)", "5%", "1%"],
    ["inference power profile, B200 (NVIDIA)", "8%", "3%"],
    ["power profiles at their best (NVIDIA)", "up to 15%", "3%"],
    ["slowing only what is off the critical path (Perseus)", "up to 30%", "none"],
];

/// Everything but the closing line.
pub fn energy(record: &Record) -> String {
    let mut sections = Vec::new();
    if let Some(energy) = &record.energy {
        for siblings in record.siblings() {
            sections.push(paragraph("", &heading(&siblings)) + &idle(energy, &siblings));
            sections.push(costs(record, energy, &siblings));
        }
        sections.extend(energy.sweep.iter().flat_map(sweep));
    }
    sections.push(findings(&record.findings));
    spaced(sections)
}

fn idle(energy: &Energy, siblings: &[&Device]) -> String {
    let own = energy.idle.iter().filter(|idle| siblings.iter().any(|device| device.id == idle.device));
    let watts: Vec<f64> = own.map(|idle| idle.power.0).collect();
    match [0.0, 0.5, 1.0].map(|fraction| stats::quantile(&watts, fraction).map(Watts)) {
        [Some(least), Some(median), Some(most)] if watts.len() > 1 => paragraph(
            "",
            &format!("Idle: {median} ({least} to {most}). Figures are for one device, the median."),
        ),
        [_, Some(only), _] => format!("Idle: {only}.\n"),
        _ => String::new(),
    }
}

fn costs(record: &Record, energy: &Energy, siblings: &[&Device]) -> String {
    let is_own = |id: &String| siblings.iter().any(|device| device.id == *id);
    let headlines =
        record.measurements.iter().filter(|result| result.headline && result.devices.iter().any(is_own));
    let (unsupported, shown): (Vec<_>, Vec<_>) =
        headlines.partition(|result| result.status == Status::Unsupported);
    if shown.is_empty() {
        return results::unsupported_line(&unsupported);
    }
    let cells = |row: Vec<&Measurement>| {
        let median = |figure| median(&row, figure);
        let costs: Vec<_> = energy
            .costs
            .iter()
            .filter(|cost| cost.benchmark == row[0].id().to_string() && is_own(&cost.device))
            .collect();
        let unit = row[0].metric.to_string();
        let per = unit.trim_end_matches("/s");
        let cells = [
            Some(row[0].id().into()),
            median(Measurement::rate).map(|rate| row[0].metric.show(rate)),
            median(|result| Some(power_of(result)?.0)).map(|watts| Watts(watts).to_string()),
            median_cost(&costs, |cost| Some(cost.joules)).map(|joules| per_unit(joules, per)),
            median_cost(&costs, |cost| cost.joules_above_idle).map(|joules| per_unit(joules, per)),
            median(|result| result.per_watt).map(|work| scaled(work, per)),
            Some(Outcome::worst(&row).to_string()),
        ];
        cells.map(cell).to_vec()
    };
    let methods =
        distinct(shown.iter().filter_map(|result| result.telemetry.as_ref()?.energy_method.as_deref()));
    let source = if methods.is_empty() { String::new() } else { paragraph("source: ", &methods.join(", ")) };
    let headings = ["benchmark", ">result", ">power", ">energy", ">above idle", ">per joule", "verdict"];
    let table =
        table_without(&["per joule"], &headings, grouped(shown, |result| result.id()).into_iter().map(cells));
    results::coloured(&table) + &source + &results::unsupported_line(&unsupported)
}

fn sweep(sweep: &PowerSweep) -> Vec<String> {
    let mut sections: Vec<String> =
        sweep.recommendations.iter().flat_map(|advice| [points(advice), recommendations(advice)]).collect();
    if !sections.is_empty() {
        sections.extend(sweep.pacing.as_ref().map(pacing));
        sections.push(references());
    }
    sections.extend(sweep.restored.then(|| "Every power limit is as it was found.\n".into()));
    sections
}

fn points(advice: &LimitAdvice) -> String {
    let row = |point: &LimitPoint| {
        let LimitPoint { limit, rate, power } = point;
        let energy = per_unit(point.energy_per_flop(), "FLOP");
        let mut row = vec![limit.to_string(), rate.to_string(), power.to_string(), energy];
        row.extend(if *point == advice.original {
            ["original".into(), String::new()]
        } else {
            trade(advice, *point)
        });
        row
    };
    let mean = if advice.devices.len() > 1 { "the mean of " } else { "" };
    let title = format!("{} under each power limit, {mean}{}:", advice.benchmark, advice.devices.join(", "));
    let headings = [">limit", ">result", ">power", ">energy", ">speed", ">energy"];
    paragraph("", &title) + &table(&headings, advice.points.iter().map(row))
}

fn recommendations(advice: &LimitAdvice) -> String {
    let of_site = |point: LimitPoint| point.site_efficiency(advice.overhead);
    let rows = recommended(advice).map(|(aim, point)| {
        let [speed, energy] = trade(advice, point);
        vec![aim, point.limit.to_string(), speed, energy, change(of_site(point) / of_site(advice.original))]
    });
    let mut notes = format!(
        "All are measured points. A site's output assumes {} more for each GPU, for hosts, network and cooling \
         (--overhead), and as many GPUs as then fit.",
        advice.overhead
    );
    if advice.points.last() == Some(&advice.most_efficient) {
        notes +=
            " The most efficient limit is the lowest that was measured, so a lower one may be better still.";
    }
    table(&["recommended", ">limit", ">speed", ">energy", ">site's output"], rows) + &paragraph("", &notes)
}

fn pacing(Pacing { slowest, rate, caps }: &Pacing) -> String {
    let pace = format!("A job that waits for its slowest GPU goes at the {rate} of {slowest}.");
    if caps.is_empty() {
        return paragraph(
            "",
            &format!("{pace} No other is measurably faster, so none can be capped for free."),
        );
    }
    let row = |PacedCap { device, original, measured, interpolated }: &PacedCap| {
        vec![
            device.clone(),
            change(original.rate / *rate),
            measured.limit.to_string(),
            change(measured.energy_per_flop() / original.energy_per_flop()),
            cell(*interpolated),
        ]
    };
    let headings = ["device", ">lead", ">measured limit", ">energy", ">interpolated limit"];
    paragraph("", &format!("{pace} The faster ones keep up at:")) + &table(&headings, caps.iter().map(row))
}

fn references() -> String {
    let rows = PUBLISHED.map(|row| row.map(String::from).to_vec());
    let note = "NVIDIA also reports up to 13% more output from a site of fixed power. These are references, not \
                targets: they come from other work and other means than a cap on one GEMM.";
    table(&["published elsewhere", ">energy saved", ">speed lost"], rows) + &paragraph("", note)
}
