//! The heat map of copies from each device to each other.

use askama::Template;

use super::blocks::{self, Badge, Block};
use crate::base::grouping::{distinct, grouped};
use crate::base::stats;
use crate::base::units::{ByteRate, significant};
use crate::domain::benchmark::transfer::P2P;
use crate::domain::record::{Index, Measurement, Record, Status};
use crate::report::outcome::Outcome;

const MOST_MAPS: usize = 4;

struct Square {
    text: String,
    /// Of the fastest pair's rate.
    share: f64,
    /// Only where something is amiss.
    badge: Option<Badge>,
}

#[derive(Template)]
#[template(path = "peers.html")]
struct Map<'a> {
    names: Vec<&'a str>,
    /// `None` where nothing was copied.
    rows: Vec<Vec<Option<Square>>>,
    fastest: ByteRate,
}

/// One for each host, those with something amiss first.
pub fn maps(record: &Record) -> Vec<Block> {
    let copies = record
        .measurements
        .iter()
        .filter(|copy| copy.id() == P2P && copy.devices.len() == 2 && copy.status != Status::Unsupported);
    let index = Index::of(record);
    let host = |copy: &&Measurement| index.device(&copy.devices[0]).and_then(|device| device.host.as_deref());
    let mut hosts = grouped(copies, host);
    hosts.sort_by_cached_key(|copies| amiss(copies).is_none());
    let mut blocks = Vec::new();
    for copies in hosts.iter().take(MOST_MAPS) {
        blocks.extend(host(&copies[0]).filter(|_| hosts.len() > 1).map(blocks::subheading));
        blocks.push(map(copies, host(&copies[0])));
    }
    if hosts.len() > MOST_MAPS {
        blocks.push(blocks::note(&format!(
            "These are {MOST_MAPS} of {} hosts, any with a fault first.",
            hosts.len()
        )));
    }
    blocks
}

fn amiss(copies: &[&Measurement]) -> Option<Badge> {
    Some(Outcome::worst(copies)).filter(|outcome| outcome.is_bad()).map(Badge)
}

fn map(copies: &[&Measurement], host: Option<&str>) -> Block {
    let ids = distinct(copies.iter().flat_map(|copy| &copy.devices).map(String::as_str));
    let rate =
        |pair: &[&Measurement]| pair.iter().max_by_key(|copy| (copy.headline, copy.case.bytes()))?.rate();
    let pairs = grouped(copies.iter().copied(), |copy| &copy.devices);
    let fastest = stats::maximum(pairs.iter().filter_map(|pair| rate(pair))).unwrap_or_default();
    let square = |from: &str, to: &str| {
        let pair = pairs.iter().find(|pair| pair[0].devices == [from, to])?;
        let text = |rate: f64| {
            if rate >= 100e9 {
                format!("{:.0}", rate / 1e9)
            } else {
                significant((rate / 1e8).round() / 10.0)
            }
        };
        Some(Square {
            text: rate(pair).map(text).unwrap_or_default(),
            share: rate(pair).map_or(0.0, |rate| rate / fastest),
            badge: amiss(pair),
        })
    };
    let rows = ids.iter().map(|from| ids.iter().map(|to| square(from, to)).collect()).collect();
    let prefix = format!("{}/", host.unwrap_or_default());
    let names = ids.iter().map(|id| id.strip_prefix(&prefix).unwrap_or(id)).collect();
    Block::of(&Map { names, rows, fastest: ByteRate(fastest) })
}
