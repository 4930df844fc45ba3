//! The plot beside a load test: latency against throughput, a dot for each number of users.

use super::curves::{Figure, Panel};
use super::scale::extent;
use crate::analysis::inference::users;
use crate::base::units::Seconds;
use crate::domain::record::Record;
use crate::domain::record::inference::{Inference, Level};
use crate::report::inference::{conditions, subject};

type Time = fn(&Level) -> Option<Seconds>;

pub fn latency_against_throughput(record: &Record, inference: &Inference) -> String {
    let (levels, sla) = (inference.curve(), inference.sla);
    let curve = |height: &dyn Fn(&Level) -> Option<f64>| -> Vec<_> {
        levels.iter().map(|level| (level.output_rate.0, height(level))).collect()
    };
    let ends = extent(levels.iter().map(|level| level.output_rate.0))
        .map_or(Vec::new(), |(low, high)| vec![low, high]);
    let panel = |vertical: &str, tail: Time, median: Time, limit: Seconds| {
        let [tail, median] = [tail, median].map(|time| curve(&|level| Some(1e3 * time(level)?.0)));
        let limit = ends.iter().map(|end| (*end, Some(1e3 * limit.0))).collect();
        Panel { vertical: vertical.into(), curves: vec![tail, limit, median] }
    };
    let crowd = vec![Vec::new(), Vec::new(), Vec::new(), curve(&|level| Some(level.concurrency.into()))];
    let headline = inference.headline().map(|level| {
        let (most, rate) = (users(level.concurrency), level.output_rate);
        (rate.0, format!("The highest level that keeps the SLA: {most}, at {rate} per chip."))
    });
    let figure = Figure {
        title: format!(
            "Latency against throughput: {}",
            record.name.clone().unwrap_or(subject(record, inference))
        ),
        subtitle: conditions(inference),
        horizontal: "Output per chip (token/s)".into(),
        legend: vec![format!("P{}", sla.percentile), "SLA limit".into(), "median".into(), "users".into()],
        panels: vec![
            panel("First token (ms)", |level| level.sla_ttft, |level| Some(level.ttft?.p50), sla.ttft),
            panel("Per output token (ms)", |level| level.sla_tpot, |level| Some(level.tpot?.p50), sla.tpot),
            Panel { vertical: "Users".into(), curves: crowd },
        ],
        events: Vec::from_iter(headline),
    };
    figure.draw()
}
