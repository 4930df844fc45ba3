//! What the hosts are fitted with, and which of them lack a GPU.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::Problem;
use super::node::Node;
use crate::domain::finding::Code;
use crate::domain::record::Verdict;

/// The hosts that have the same number of the same device.
#[derive(Debug, Serialize)]
pub struct Group {
    pub hardware: String,
    pub devices_per_host: usize,
    pub hosts: Vec<String>,
}

/// By the number of devices, and then by host.
type Counts<'a> = BTreeMap<usize, BTreeMap<&'a str, &'a Node>>;

pub fn census(nodes: &[&Node]) -> (Vec<Group>, Vec<Problem>) {
    let mut groups: BTreeMap<_, BTreeSet<&str>> = BTreeMap::new();
    let mut accelerators: BTreeMap<&str, Counts> = BTreeMap::new();
    let mut fitted = BTreeSet::new();
    for node in nodes {
        for (hardware, part) in &node.parts {
            groups.entry((hardware, part.count)).or_default().insert(&node.host);
            fitted.extend(part.is_accelerator.then_some(node.host.as_str()));
            if part.is_accelerator && node.is_whole {
                let counts = accelerators.entry(hardware).or_default();
                counts.entry(part.count).or_default().insert(&node.host, node);
            }
        }
    }
    // A host with none at all is held against the commonest kind.
    if let Some(counts) = accelerators.values_mut().max_by_key(|counts| population(counts)) {
        for node in nodes.iter().filter(|node| node.is_whole && !fitted.contains(node.host.as_str())) {
            counts.entry(0).or_default().insert(&node.host, node);
        }
    }
    let groups = groups.into_iter().map(|((hardware, devices_per_host), hosts)| Group {
        hardware: hardware.clone(),
        devices_per_host,
        hosts: hosts.into_iter().map(String::from).collect(),
    });
    let mut groups: Vec<Group> = groups.collect();
    groups.sort_by_key(|group| std::cmp::Reverse(group.hosts.len()));
    (groups, accelerators.iter().flat_map(|(hardware, counts)| shortages(hardware, counts)).collect())
}

fn population(counts: &Counts) -> usize {
    counts.values().map(BTreeMap::len).sum()
}

fn shortages(hardware: &str, counts: &Counts) -> Vec<Problem> {
    let mut problems = Vec::new();
    for (count, hosts) in
        counts.iter().filter(|(count, hosts)| !is_by_design(**count, hosts.len(), population(counts)))
    {
        let Some((usual, _)) = counts.range(count + 1..).max_by_key(|(_, hosts)| hosts.len()) else {
            continue;
        };
        problems.extend(hosts.values().map(|node| Problem {
            host: Some(node.host.clone()),
            verdict: Verdict::Fail,
            code: Code::MissingDevice,
            message: format!("It has {count} x {hardware}, where others have {usual}."),
            source: node.source.clone(),
        }));
    }
    problems
}

/// Hosts are built with 0, 1, 2, 4 or 8 GPUs, and are bought several at a time.
fn is_by_design(count: usize, hosts: usize, population: usize) -> bool {
    (count == 0 || count.is_power_of_two()) && hosts > 1 && 10 * hosts >= population
}
