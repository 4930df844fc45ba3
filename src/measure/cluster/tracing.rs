//! Traces wrong data to its source, by repeating the exchange in pairs.
//!
//! One bad GPU can spoil the output of every rank of its group. The search for slow ranks finds it, if a
//! wrong result counts as no rate at all.

use itertools::Itertools;

use super::Job;
use super::builder::RecordBuilder;
use super::exchanges::{Groups, WrongExchange};
use super::liveness::subject;
use super::scaling::budget;
use super::search::{Blame, Search};
use super::watch::ClusterError;
use crate::base::grouping::distinct;
use crate::base::units::ByteRate;
use crate::domain::finding::Code;
use crate::domain::record::cluster::CulpritKind;
use crate::domain::record::{Finding, Severity};
use crate::measure::bench::CollectiveCase;

/// Each kind of exchange is repeated once at most, and not where a known source was in the group.
pub fn trace(job: &mut Job, wrong_exchanges: &[WrongExchange]) -> Result<(), ClusterError> {
    let (mut sources, mut repeated) = (Vec::new(), Vec::new());
    for WrongExchange { case, group, receivers } in wrong_exchanges {
        let is_explained = |sources: &[usize]| group.iter().any(|rank| sources.contains(rank));
        if !is_explained(&sources) && !repeated.contains(&case.kind) && job.layout.players().count() > 2 {
            repeated.push(case.kind);
            let in_pairs = CollectiveCase::between_processes(case.kind, 2, case.size());
            for (ranks, is_sure) in search(job, in_pairs)? {
                if ranks.iter().any(|rank| !sources.contains(rank)) {
                    let why = match is_sure {
                        true => "gave wrong data with every partner, and those partners did not with others",
                        false => {
                            "gave wrong data in pairs, so the fault is there or on the path between them"
                        }
                    };
                    blame(&mut job.builder, &ranks, why);
                    sources.extend(ranks);
                }
            }
        }
        if !is_explained(&sources) {
            // Of two, the sender is as likely the cause as the receiver.
            let ranks = if group.len() == 2 { group } else { receivers };
            let why = "met wrong data that could not be traced further, and so may be its source";
            blame(&mut job.builder, ranks, why);
            sources.extend(ranks);
        }
    }
    Ok(())
}

/// The ranks that were never right, and whether sound partners prove them to be the cause.
fn search(job: &mut Job, case: CollectiveCase) -> Result<Vec<(Vec<usize>, bool)>, ClusterError> {
    let Job { commission, comm, builder, layout, .. } = job;
    comm.doing = "the search for the source of wrong data".into();
    builder.tell("searching for the source of the wrong data");
    let mut search = Search::new(&layout.sizes());
    while let Some(pairs) = search.next_round() {
        let groups = Groups::form(comm, layout, layout.ranks_of(&pairs))?;
        let rates: Vec<ByteRate> =
            groups.measure(comm, case, budget(commission.options), |outcomes, faults| {
                builder.add_faults(faults);
                outcomes.iter().map(|outcome| ByteRate(outcome.wrong.is_empty().into())).collect()
            })?;
        search.add_round(&pairs, &rates);
    }
    let ranks: Vec<usize> = layout.players().map(|player| player.rank).collect();
    let found = |Blame { kind, ranks: places, .. }| {
        let is_sure = matches!(kind, CulpritKind::Node | CulpritKind::Rank);
        (places.into_iter().map(|place| ranks[place]).collect(), is_sure)
    };
    Ok(search.culprits().into_iter().map(found).collect())
}

fn blame(builder: &mut RecordBuilder, ranks: &[usize], why: &str) {
    let devices =
        distinct(ranks.iter().sorted().filter_map(|rank| builder.cluster.ranks[*rank].device.clone()));
    let message = format!("{} {why}.", subject(ranks, &builder.hosts));
    builder.add_findings([Finding::new(Code::WrongSource, Severity::Fail, &devices, message)]);
}
