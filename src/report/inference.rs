//! The words and tables that the screen, the page and Markdown share for a load test.

use super::text::Table;
use crate::analysis::inference::{misses, users};
use crate::base::units::{Seconds, counted, in_currency, percent, significant};
use crate::domain::record::inference::{HourlyPrice, Inference, Level, Ownership, Percentiles};
use crate::domain::record::{Record, Verdict};
use crate::report::text::cell;

/// As in `llama-3.1-8b on 8 × NVIDIA H100 SXM`.
pub fn subject(record: &Record, inference: &Inference) -> String {
    let model = if inference.model.is_empty() { "Inference" } else { &inference.model };
    let count = if inference.chips > 1 { format!("{} × ", inference.chips) } else { String::new() };
    format!("{model} on {count}{}", record.devices.first().map_or("a server", |device| &device.name))
}

pub fn conditions(inference: &Inference) -> String {
    let Inference { input_tokens, output_tokens, sla, chips, .. } = inference;
    let chips = counted(*chips as usize, "chip");
    format!("{input_tokens} tokens in, {output_tokens} out, on {chips}. SLA: {sla}.")
}

/// The latency-throughput curve.
pub fn levels(inference: &Inference) -> Table {
    let headline = inference.headline().map(|level| level.concurrency);
    let row = |level: &Level| {
        let outcome = match (level.keeps_sla, level.confirming) {
            (true, true) if Some(level.concurrency) == headline => "holds, confirmed",
            (true, _) => "holds",
            (false, true) => "breaks in a long run",
            (false, false) => "breaks",
        };
        vec![
            level.concurrency.to_string(),
            significant(level.output_rate.0),
            cell(level.output_rate_per_user.map(|rate| significant(rate.0))),
            cell(level.sla_ttft),
            cell(level.sla_tpot),
            level.requests.to_string(),
            level.failed().to_string(),
            outcome.into(),
        ]
    };
    let [ttft, tpot] = ["TTFT", "TPOT"].map(|name| format!(">P{} {name}", inference.sla.percentile));
    let headings = [">users", ">token/s/chip", ">token/s/user", &ttft, &tpot, ">requests", ">failed", ">SLA"];
    Table {
        headings: headings.map(String::from).into(),
        rows: inference.curve().into_iter().map(row).collect(),
    }
}

/// The level that is shown in full: the headline, or else the lowest.
pub fn featured(inference: &Inference) -> Option<&Level> {
    inference.headline().or(inference.breaking_point())
}

pub fn latencies(level: &Level) -> Table {
    let kinds = [
        ("first token (TTFT)", level.ttft),
        ("per output token (TPOT)", level.tpot),
        ("inter-token", level.inter_token),
        ("end to end", level.end_to_end),
    ];
    let row = |(name, times): (&str, Option<Percentiles>)| {
        let Percentiles { p50, p90, p99, max } = times?;
        Some([name.to_owned()].into_iter().chain([p50, p90, p99, max].map(|time| time.to_string())).collect())
    };
    let headings = [&format!("at {}", users(level.concurrency)), ">P50", ">P90", ">P99", ">max"];
    Table { headings: headings.map(String::from).into(), rows: kinds.into_iter().filter_map(row).collect() }
}

/// Those of the level's figures that are known, each after its name.
pub fn facts(inference: &Inference, level: &Level) -> Vec<(&'static str, String)> {
    let phase = |per_chip, per_user: Option<_>, tokens: Option<f64>| {
        let per_user = per_user.map(|rate| format!(", {rate} per user")).unwrap_or_default();
        Some(format!("{per_chip} per chip{per_user}, {:.0} tokens a request", tokens?))
    };
    let cached = level.cached_tokens.map(|tokens| format!(" ({tokens:.0} cached)")).unwrap_or_default();
    let cost = inference.price.as_ref().zip(level.cost_per_million_tokens).map(|(price, cost)| {
        format!("{} per million output tokens, at {}", money(price, cost), hourly(price))
    });
    let bound = level.share_of_bound.zip(level.bound).map(|(share, bound)| {
        let basis = inference.bound_basis.as_deref().unwrap_or_default();
        format!("{} of the bound of {bound} per chip ({basis})", percent(share))
    });
    let energy = level.joules_per_token.zip(level.power).map(|(joules, power)| {
        let source = inference.power_source.as_deref().unwrap_or_default();
        format!("{joules} per output token, at {power} by {source}")
    });
    let facts = [
        (
            "Prefill",
            phase(level.input_rate, level.input_rate_per_user, level.input_tokens).map(|it| it + &cached),
        ),
        ("Decode", phase(level.output_rate, level.output_rate_per_user, level.output_tokens)),
        ("Goodput", Some(format!("{} requests/s within both limits", significant(level.goodput)))),
        ("Roofline", bound),
        ("Cost", cost),
        ("Energy", energy),
    ];
    facts.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}

pub fn money(price: &HourlyPrice, amount: f64) -> String {
    in_currency(significant(amount), price.currency.as_deref())
}

fn hourly(price: &HourlyPrice) -> String {
    let owned = price.ownership.map(|Ownership { purchase, lifetime, power, electricity }| {
        let ([purchase, electricity], years) = (
            [purchase, electricity].map(|amount| money(price, amount)),
            significant(lifetime / Seconds::YEAR),
        );
        format!(" ({purchase} over {years} years, and {power} at {electricity} a kWh)")
    });
    format!("{} a chip-hour{}", money(price, price.hourly), owned.unwrap_or_default())
}

/// A level on one line, as it finishes.
pub fn progress(inference: &Inference, level: &Level) -> String {
    let run = if level.confirming { ", longer run" } else { "" };
    let outcome =
        if level.keeps_sla { "holds".into() } else { format!("breaks: {}", misses(inference.sla, level)) };
    format!("{}{run}: {} per chip; the SLA {outcome}", users(level.concurrency), level.output_rate)
}

pub fn closing_sentence(record: &Record, inference: &Inference) -> String {
    let held = inference.headline().map(|level| {
        let per_user =
            level.output_rate_per_user.map(|rate| format!(" and {rate} per user")).unwrap_or_default();
        format!("{}, with {} per chip{per_user}", users(level.concurrency), level.output_rate)
    });
    match (record.verdict, held, inference.breaking_point()) {
        (Verdict::Fail, _, Some(lowest)) => {
            format!(
                "The SLA is out of reach: at {}, {}.",
                users(lowest.concurrency),
                misses(inference.sla, lowest)
            )
        }
        (Verdict::Pass, Some(held), _) => format!("The SLA holds at {held}."),
        (Verdict::Warn, Some(held), _) => format!("The SLA holds at {held}, but see the warnings."),
        (_, Some(held), _) => format!("The load test did not finish. Until then the SLA held at {held}."),
        (_, None, _) => "The load test could not show whether the server keeps the SLA.".into(),
    }
}
