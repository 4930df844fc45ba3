//! Runs the rounds of the search for culprits, of which the first is the bisection.

use super::builder::RecordBuilder;
use super::exchanges::{Groups, Outcome, WrongExchange};
use super::layout::{Layout, Player};
use super::liveness::{host_list, named, subject};
use super::scaling::budget;
use super::search::{Blame, Pair, Search};
use super::watch::ClusterError;
use super::{Commission, Job};
use crate::base::grouping::distinct;
use crate::base::stats;
use crate::base::units::{ByteRate, Bytes, capitalised};
use crate::domain::benchmark::collective::Collective;
use crate::domain::finding::Code;
use crate::domain::record::cluster::{self, Bisection, Culprit, CulpritKind};
use crate::domain::record::{Finding, Severity};
use crate::measure::bench::{CollectiveCase, Workload};

/// Ranks that lose more than this share of their CPU time may be slow for that reason alone.
const MOST_CONTENTION: f64 = 0.1;
/// Cores that share a cache can be three times as fast with each other as with those of another socket.
const THRESHOLD_BETWEEN_CORES: f64 = 0.25;
const UNEVEN_LINKS: &str = "No slow GPU was searched for by pairs, since bridges, a mesh or PCIe make some sound pairs \
                            of this node slower than others. `roofmark run transfer` measures each path.";

/// Gives the exchanges that went wrong.
pub fn measure(job: &mut Job) -> Result<Vec<WrongExchange>, ClusterError> {
    let Job { commission: Commission { options, .. }, comm, builder, layout, .. } = job;
    let size = options.bytes.unwrap_or(layout.large.min(Bytes::mib(256)));
    let case = CollectiveCase::between_processes(Collective::SendReceive, 2, size);
    let part = |layout: Layout| Part { search: Search::new(&layout.sizes()), layout, pairs: Vec::new() };
    let mut parts: Vec<Part> = layout.parts().into_iter().map(part).collect();
    let is_one_node = layout.nodes.len() == 1;
    if is_one_node && !layout.uses_gpus {
        parts[0].search.threshold = THRESHOLD_BETWEEN_CORES;
    }
    let (mut disturbed, mut round, mut wrong_exchanges) = (false, 0, Vec::new());
    // A search's first round is a bisection, but only of its own part.
    let halves = Search::new(&layout.sizes()).next_round().unwrap_or_default();
    let mut next = if parts.len() > 1 { layout.ranks_of(&halves) } else { next_round(&mut parts) };
    while !next.is_empty() {
        round += 1;
        comm.doing = format!("round {round} of the exchanges in pairs");
        let groups = Groups::form(comm, layout, next)?;
        // Twice the usual time, so that pairs which start a moment apart still overlap.
        let (following, wrong) = groups.measure(comm, case, budget(options) * 2.0, |outcomes, faults| {
            let rates: Vec<ByteRate> = outcomes.iter().map(|outcome| rate(&case, outcome)).collect();
            let waits = outcomes.iter().filter_map(|outcome| outcome.slowest.contention);
            disturbed |=
                !layout.uses_gpus && (builder.is_crowded || stats::maximum(waits) > Some(MOST_CONTENTION));
            add_round(&mut parts, &rates);
            builder.add_faults(faults);
            builder.add_findings(wrong_data(&outcomes, &builder.hosts));
            if round == 1 && outcomes.iter().all(|outcome| outcome.wrong.is_empty()) {
                builder.cluster.bisection = Some(bisection(builder, layout, &halves, &rates, case.size()));
            }
            if parts[0].search.rounds > 0 {
                let typical = parts[0].search.typical();
                builder.tell(&format!("exchanges in pairs, round {round}: typically {typical}"));
            }
            let mut next = next_round(&mut parts);
            if is_one_node && layout.has_uneven_links && layout.players().count() > 2 {
                builder.add_findings([Finding::new(Code::UnevenLinks, Severity::Info, &[], UNEVEN_LINKS)]);
                next.clear();
            } else if next.is_empty() {
                let culprits = parts.iter().flat_map(|part| culprits(builder, part, disturbed)).collect();
                let (typical, threshold) = (parts[0].search.typical(), parts[0].search.threshold);
                let (rounds, bytes) = (round, case.size());
                let search = cluster::Search { rounds, bytes, typical, threshold, disturbed, culprits };
                builder.cluster.search = Some(search);
            }
            builder.save();
            (next, groups.wrong_exchanges(case, &outcomes))
        })?;
        next = following;
        wrong_exchanges.extend(wrong);
    }
    Ok(wrong_exchanges)
}

/// Wrong data counts as no rate.
fn rate(case: &CollectiveCase, Outcome { slowest, wrong }: &Outcome) -> ByteRate {
    let rates: Vec<f64> = slowest.batched.iter().map(|time| case.counted() / f64::from(*time)).collect();
    ByteRate(stats::median(&rates).filter(|_| wrong.is_empty()).unwrap_or(0.0))
}

/// Nodes whose pairs can be held to one standard. All parts are searched at the same time.
struct Part {
    layout: Layout,
    search: Search,
    /// Those of the round under way.
    pairs: Vec<Pair>,
}

/// The ranks of each pair, part by part.
fn next_round(parts: &mut [Part]) -> Vec<Vec<usize>> {
    parts.iter_mut().for_each(|part| part.pairs = part.search.next_round().unwrap_or_default());
    parts.iter().flat_map(|part| part.layout.ranks_of(&part.pairs)).collect()
}

fn add_round(parts: &mut [Part], mut rates: &[ByteRate]) {
    for part in parts.iter_mut().filter(|part| !part.pairs.is_empty()) {
        let own;
        (own, rates) = rates.split_at(part.pairs.len());
        part.search.add_round(&part.pairs, own);
    }
}

fn wrong_data(outcomes: &[Outcome], hosts: &[String]) -> Option<Finding> {
    let what = outcomes.iter().find_map(|outcome| outcome.slowest.wrong.as_ref())?;
    let ranks: Vec<usize> = outcomes.iter().flat_map(|outcome| outcome.wrong.clone()).collect();
    let message = format!("{} received wrong data from a partner: {what}.", subject(&ranks, hosts));
    Some(Finding::new(Code::WrongResult, Severity::Fail, &[], message))
}

fn bisection(
    builder: &RecordBuilder,
    layout: &Layout,
    pairs: &[Pair],
    rates: &[ByteRate],
    bytes: Bytes,
) -> Bisection {
    // Each rank's share of its node's network.
    let network = builder.network();
    let of_node = |ranks: usize| vec![network.map(|rate| rate.0 / ranks as f64); ranks];
    let shares: Vec<Option<f64>> = layout.sizes().into_iter().flat_map(of_node).collect();
    let spec: Option<f64> = pairs.iter().map(|[left, right]| Some(shares[*left]?.min(shares[*right]?))).sum();
    let across_nodes = layout.nodes.len() > 1;
    Bisection {
        pairs: pairs.len() as u32,
        bytes,
        across_nodes,
        bandwidth: ByteRate(rates.iter().map(|rate| rate.0).sum()),
        slowest_pair: ByteRate(rates.iter().map(|rate| rate.0).reduce(f64::min).unwrap_or(0.0)),
        spec: spec.filter(|_| across_nodes && layout.domains.is_empty()).map(ByteRate),
    }
}

/// Each gets a finding.
fn culprits(
    builder: &mut RecordBuilder,
    Part { layout, search, .. }: &Part,
    disturbed: bool,
) -> Vec<Culprit> {
    let (players, mut culprits): (Vec<&Player>, _) = (layout.players().collect(), Vec::new());
    for Blame { kind, ranks: places, relative } in search.culprits() {
        let mut ranks: Vec<usize> = places.iter().map(|place| players[*place].rank).collect();
        ranks.sort_unstable();
        let devices = distinct(places.iter().map(|place| players[*place].device.id.clone()));
        let hosts = distinct(ranks.iter().map(|rank| builder.hosts[*rank].clone()));
        let (who, nodes) = (named(&ranks, &builder.hosts), host_list(hosts.clone()));
        let (code, severity, what) = match kind {
            CulpritKind::Node => {
                (Code::SlowNode, Severity::Fail, format!("Node {nodes} is slow with every partner"))
            }
            CulpritKind::Rank => {
                let what =
                    format!("{} ({}) is slow with every partner", capitalised(&who), devices.join(", "));
                (Code::SlowRank, Severity::Fail, what)
            }
            // A network with fewer links between its switches than below them has such pairs by design.
            CulpritKind::Link => (
                Code::SlowLink,
                Severity::Warn,
                format!("The path between {who} is slow, though each is sound with others"),
            ),
            CulpritKind::Unresolved => {
                let doubt = if places.iter().all(|place| search.is_crowded_out(*place)) {
                    "but more ranks share the network there than on most nodes"
                } else if places.iter().all(|place| search.is_on_a_slow_rail(*place)) {
                    "as in that place on every node, so the cause may be elsewhere"
                } else {
                    "but too few were tried to be sure"
                };
                (Code::SlowPairs, Severity::Warn, format!("Every pair with {who} was slow, {doubt}"))
            }
        };
        let (severity, doubt) = match disturbed {
            true => (Severity::Warn, " Ranks had to wait for a CPU, which may be the cause."),
            false => (severity, ""),
        };
        let message =
            format!("{what}: at best {:.0}% of the typical {}.{doubt}", 100.0 * relative, search.typical());
        let whom = if kind == CulpritKind::Link { "on one path" } else { "with any partner" };
        let summary = format!("reaches only {:.0}% of the typical rate {whom}", 100.0 * relative);
        // One that never gave the right data is not slow, and is named when that is traced.
        builder.add_findings(
            (relative > 0.0).then(|| Finding::new(code, severity, &devices, message).summed_up(summary)),
        );
        let ranks = ranks.into_iter().map(|rank| rank as u32).collect();
        culprits.push(Culprit { kind, ranks, hosts, relative });
    }
    culprits
}
