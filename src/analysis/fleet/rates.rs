//! Each result against the median of its class.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use itertools::Itertools;
use serde::Serialize;

use super::node::{Class, Node, Reading};
use crate::analysis::assessment::FAILING_SHARE;
use crate::base::stats;
use crate::domain::benchmark::Metric;

/// One normal result in a billion lies this many standard deviations low.
const DEVIATIONS: f64 = 6.0;
/// With fewer hosts, one fast one could pass for a wide spread and hide a slow one.
const HOSTS_FOR_A_SPREAD: usize = 16;
const LOWEST_LIMIT_OF_FEW: f64 = 0.8;
const LOWEST_LIMIT: f64 = 0.5;

#[derive(Debug, Serialize)]
pub struct Outlier {
    pub host: String,
    /// `null` for a result of several devices.
    pub device: Option<String>,
    pub devices: Vec<String>,
    pub benchmark: String,
    pub soak: bool,
    /// `value` over `median`.
    pub relative: f64,
    pub value: f64,
    pub median: f64,
    pub unit: Metric,
    /// Whether other work may have disturbed it.
    pub noisy: bool,
    pub source: String,
}

/// One benchmark on one kind of hardware, over all its classes.
#[derive(Debug, Serialize)]
pub struct Distribution {
    pub hardware: String,
    pub benchmark: String,
    pub soak: bool,
    pub unit: Metric,
    pub hosts: usize,
    pub results: usize,
    pub median: f64,
    /// A robust standard deviation of the results, each over the median of its class.
    pub spread: f64,
    pub slowest_host: String,
    pub slowest_relative: f64,
    /// Each result over the median of its class, and whether it is an outlier.
    #[serde(skip)]
    pub shares: Vec<(f64, bool)>,
}

#[derive(Default)]
pub struct Rates<'a> {
    pub distributions: Vec<Distribution>,
    pub outliers: Vec<Outlier>,
    pub compared: BTreeSet<&'a str>,
    pub ahead: BTreeSet<&'a str>,
}

#[derive(Clone, Copy)]
struct Entry<'a> {
    node: &'a Node,
    reading: &'a Reading,
}

struct Placed<'a> {
    entry: Entry<'a>,
    median: f64,
    relative: f64,
    is_outlier: bool,
}

pub fn compare<'a>(nodes: &[&'a Node]) -> Rates<'a> {
    let mut rates = Rates::default();
    let mut by_benchmark: BTreeMap<_, Vec<Placed>> = BTreeMap::new();
    for (class, entries) in classes(nodes) {
        let hosts = hosts(entries.iter().copied());
        if hosts.len() < 2 {
            continue;
        }
        let (median, limit) = standard(entries.iter().map(|entry| entry.reading.rate).collect(), hosts.len());
        rates.compared.extend(hosts);
        let benchmark = (&class.hardware, class.is_soak, &class.benchmark, &class.metric);
        let pool = by_benchmark.entry(benchmark).or_default();
        for entry in entries {
            let relative = entry.reading.slowest() / median;
            let is_outlier = relative < if entry.reading.is_loose { LOWEST_LIMIT } else { limit };
            rates.outliers.extend(is_outlier.then(|| outlier(entry, median)));
            if relative * limit > 1.0 && !entry.reading.is_loose {
                rates.ahead.insert(&entry.node.host);
            }
            pool.push(Placed { entry, median, relative, is_outlier });
        }
    }
    rates.distributions = by_benchmark.values().filter_map(|pool| distribution(pool)).collect();
    rates.outliers.sort_by(|left, right| {
        let order = left.relative.total_cmp(&right.relative);
        order.then_with(|| left.place().cmp(&right.place()))
    });
    rates
}

impl Outlier {
    fn place(&self) -> impl Ord {
        (&self.host, &self.benchmark, &self.devices, self.soak, &self.source)
    }
}

/// A device that was measured more than once counts once, with its slowest result.
fn classes<'a>(nodes: &[&'a Node]) -> HashMap<&'a Class, Vec<Entry<'a>>> {
    let entries =
        nodes.iter().flat_map(|&node| node.readings.iter().map(move |reading| Entry { node, reading }));
    let mut classes = entries.into_group_map_by(|entry| &entry.reading.class);
    let place = |entry: &Entry<'a>| (&entry.node.host, &entry.reading.devices);
    for entries in classes.values_mut() {
        entries.sort_by(|left, right| {
            place(left).cmp(&place(right)).then(left.reading.slowest().total_cmp(&right.reading.slowest()))
        });
        entries.dedup_by_key(|entry| place(entry));
    }
    classes
}

fn hosts<'a>(entries: impl Iterator<Item = Entry<'a>>) -> BTreeSet<&'a str> {
    entries.map(|entry| entry.node.host.as_str()).collect()
}

/// The median, and the share of it under which a result is an outlier.
///
/// Faults only slow a device down. So of two middle rates the median is the higher, and the spread is
/// that of the faster half: both hold while up to half of the results are bad.
fn standard(mut rates: Vec<f64>, hosts: usize) -> (f64, f64) {
    const NORMAL_UPPER_QUARTILE: f64 = 0.6745;
    rates.sort_by(f64::total_cmp);
    let faster = &rates[rates.len() / 2..];
    let median = faster[0];
    let spread = (stats::median(faster).unwrap_or(median) / median - 1.0) / NORMAL_UPPER_QUARTILE;
    let lowest = if hosts < HOSTS_FOR_A_SPREAD { LOWEST_LIMIT_OF_FEW } else { LOWEST_LIMIT };
    (median, (1.0 - DEVIATIONS * spread).clamp(lowest, FAILING_SHARE))
}

fn outlier(Entry { node, reading }: Entry, median: f64) -> Outlier {
    Outlier {
        host: node.host.clone(),
        device: reading.devices.first().filter(|_| reading.devices.len() == 1).cloned(),
        devices: reading.devices.clone(),
        benchmark: reading.class.benchmark.clone(),
        soak: reading.class.is_soak,
        relative: reading.slowest() / median,
        value: reading.class.metric.speed(reading.slowest()),
        median: reading.class.metric.speed(median),
        unit: reading.class.metric.clone(),
        noisy: reading.is_noisy,
        source: node.source.clone(),
    }
}

fn distribution(pool: &[Placed]) -> Option<Distribution> {
    let slowest = pool.iter().min_by(|left, right| {
        left.relative
            .total_cmp(&right.relative)
            .then_with(|| left.entry.node.host.cmp(&right.entry.node.host))
    })?;
    let class = &slowest.entry.reading.class;
    let all = |figure: fn(&Placed) -> f64| pool.iter().map(figure).collect::<Vec<_>>();
    Some(Distribution {
        hardware: class.hardware.clone(),
        benchmark: class.benchmark.clone(),
        soak: class.is_soak,
        unit: class.metric.clone(),
        hosts: hosts(pool.iter().map(|placed| placed.entry)).len(),
        results: pool.len(),
        median: class.metric.speed(stats::median(&all(|placed| placed.median))?),
        spread: stats::noise(&all(|placed| placed.entry.reading.rate / placed.median))?,
        slowest_host: slowest.entry.node.host.clone(),
        slowest_relative: slowest.relative,
        shares: pool.iter().map(|placed| (placed.relative, placed.is_outlier)).collect(),
    })
}
