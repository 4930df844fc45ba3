//! Load tests: what the server delivers within its SLA, and the curve that led there.

use super::blocks::{self, Block, Tile};
use crate::analysis::inference::users;
use crate::base::units::percent;
use crate::domain::record::Record;
use crate::domain::record::inference::{Inference, Level};
use crate::report::inference::{conditions, facts, featured, latencies, levels, money};
use crate::report::svg;
use crate::report::text::Table;

pub fn blocks(record: &Record) -> Vec<Block> {
    let Some(inference) = &record.inference else { return Vec::new() };
    let Some(level) = featured(inference) else { return Vec::new() };
    let table = |own: Table| (!own.rows.is_empty()).then(|| blocks::table(&own.headings, own.rows));
    let setting = [("Server", inference.url.clone()), ("Load", conditions(inference))];
    let all = setting.into_iter().chain(facts(inference, level));
    let blocks = [
        level.keeps_sla.then(|| blocks::tiles(&tiles(inference, level))),
        Some(blocks::facts(all.map(|(name, value)| (name, Some(value))))),
        Some(blocks::wide_plot(&svg::plot_of(record))),
        table(levels(inference)),
        table(latencies(level)),
    ];
    blocks.into_iter().flatten().collect()
}

fn tiles(inference: &Inference, level: &Level) -> Vec<Tile> {
    let cost = inference.price.as_ref().zip(level.cost_per_million_tokens);
    let tiles = [
        ("Per chip", Some(level.output_rate.to_string()), format!("at {}", users(level.concurrency))),
        ("Per user", level.output_rate_per_user.map(|rate| rate.to_string()), "the median".into()),
        ("Cost", cost.map(|(price, cost)| money(price, cost)), "per million output tokens".into()),
        ("Roofline", level.share_of_bound.map(percent), "of the bound".into()),
        ("Energy", level.joules_per_token.map(|joules| joules.to_string()), "per output token".into()),
    ];
    tiles.into_iter().filter_map(|(name, figure, remark)| Some(Tile::new(name, figure?, remark))).collect()
}
