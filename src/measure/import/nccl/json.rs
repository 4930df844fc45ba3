//! The JSON report of nccl-tests. It holds what the table does, so each result is read as a row of that.

use itertools::Itertools;
use serde_json::Value;

use super::Run;
use crate::measure::import::collective_in;
use crate::measure::import::context::{Context, Reader};
use crate::measure::import::devices::{Chip, MOST_RANKS};
use crate::measure::import::words::{brief, items};

const HEADER: &str = "size count type redop root time algbw busbw #wrong time algbw busbw #wrong";

pub fn read_json(report: &Value, context: &mut Context) -> anyhow::Result<()> {
    let program = report["args"][0].as_str().and_then(|path| path.rsplit('/').next());
    let mut run = Run { has_banner: true, named: program.and_then(collective_in), ..Run::default() };
    list_ranks(&report["config"], &mut run);
    run.comment(HEADER, context)?;
    for result in items(&report["results"]) {
        run.table_line(&row(result), context)?;
    }
    run.out_of_bounds = report["out_of_bounds"]["count"].as_f64();
    run.finish(context)
}

/// The report lists only the first device of each process.
fn list_ranks(config: &Value, run: &mut Run) {
    let count =
        |value: &Value| value.as_u64().filter(|count| *count < MOST_RANKS.into()).map(|count| count as u32);
    let each = count(&config["nthreads"]).unwrap_or(1).saturating_mul(count(&config["ngpus"]).unwrap_or(1));
    let of_first_group =
        items(&config["devices"]).iter().filter(|first| count(&first["group"]).unwrap_or(0) == 0);
    let ranks = of_first_group.filter_map(|first| {
        let (rank, index) = (count(&first["rank"])?, count(&first["device"])?);
        let name = first["device_info"].as_str().unwrap_or_default();
        let chip = move |next| Chip {
            host: first["hostname"].as_str().map(brief),
            ..Chip::named(name, index + next)
        };
        Some((0..each).map(move |next| (rank + next, chip(next))))
    });
    run.ranks = ranks.flatten().take(MOST_RANKS as usize).collect();
    run.is_rccl =
        run.ranks.values().any(|chip| chip.name.as_ref().is_some_and(|name| name.starts_with("AMD")));
}

fn row(result: &Value) -> String {
    let timing = |placement: &str| {
        let figures = &result[placement];
        let time = figures.get("time").unwrap_or(&figures["cpu_time"]);
        [time, &figures["alg_bw"], &figures["bus_bw"], &figures["nwrong"]]
    };
    let opening = ["size", "count", "type", "redop", "root"].map(|key| &result[key]);
    let word = |value: &Value| match value {
        Value::Null => "N/A".into(),
        Value::String(text) => brief(text),
        number => number.to_string(),
    };
    opening.into_iter().chain(timing("out_of_place")).chain(timing("in_place")).map(word).join(" ")
}
