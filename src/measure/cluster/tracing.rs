//! Traces wrong data to its source, by repeating the exchange in pairs.
//!
//! One bad GPU can spoil the output of every rank of its group. The search for slow ranks finds it, if a
//! wrong result counts as no rate at all.

use super::builder::RecordBuilder;
use super::communicator::Communicator;
use super::exchanges::{Groups, WrongExchange};
use super::layout::Layout;
use super::liveness::named;
use super::scaling::budget;
use super::search::{Blame, Search};
use super::watch::ClusterError;
use crate::base::grouping::distinct;
use crate::base::units::{ByteRate, capitalised};
use crate::domain::finding::Code;
use crate::domain::record::cluster::CulpritKind;
use crate::domain::record::{Finding, Severity};
use crate::measure::bench::CollectiveCase;
use crate::measure::runner::RunOptions;

/// Each kind of exchange is repeated once at most, and not where a known source was in the group.
pub fn trace(
    comm: &mut Communicator,
    builder: &mut RecordBuilder,
    order: &RunOptions,
    layout: &Layout,
    wrong_exchanges: &[WrongExchange],
) -> Result<(), ClusterError> {
    let (mut sources, mut repeated) = (Vec::new(), Vec::new());
    for WrongExchange { case, group, receivers } in wrong_exchanges {
        let is_explained = |sources: &[usize]| group.iter().any(|rank| sources.contains(rank));
        if !is_explained(&sources) && !repeated.contains(&case.kind) && layout.players().count() > 2 {
            repeated.push(case.kind);
            let in_pairs = CollectiveCase::between_processes(case.kind, 2, case.size());
            for (ranks, is_sure) in search(comm, builder, order, layout, in_pairs)? {
                if ranks.iter().any(|rank| !sources.contains(rank)) {
                    let why = match is_sure {
                        true => "gave wrong data with every partner, and those partners did not with others",
                        false => {
                            "gave wrong data in pairs, so the fault is there or on the path between them"
                        }
                    };
                    blame(builder, &ranks, why);
                    sources.extend(ranks);
                }
            }
        }
        if !is_explained(&sources) {
            // Of two, the sender is as likely the cause as the receiver.
            let ranks = if group.len() == 2 { group } else { receivers };
            blame(
                builder,
                ranks,
                "met wrong data that could not be traced further, and so may be its source",
            );
            sources.extend(ranks);
        }
    }
    Ok(())
}

/// The ranks that were never right, and whether sound partners prove them to be the cause.
fn search(
    comm: &mut Communicator,
    builder: &mut RecordBuilder,
    order: &RunOptions,
    layout: &Layout,
    case: CollectiveCase,
) -> Result<Vec<(Vec<usize>, bool)>, ClusterError> {
    comm.doing = "the search for the source of wrong data".into();
    builder.tell("searching for the source of the wrong data");
    let mut search = Search::new(&layout.sizes());
    while let Some(pairs) = search.next_round() {
        let groups = Groups::form(comm, layout, layout.ranks_of(&pairs))?;
        let are_right: Vec<bool> = groups.measure(comm, case, budget(order), |outcomes, faults| {
            builder.add_faults(faults);
            outcomes.iter().map(|outcome| outcome.wrong.is_empty()).collect()
        })?;
        search.add_round(
            &pairs,
            &Vec::from_iter(are_right.into_iter().map(|is_right| ByteRate(is_right.into()))),
        );
    }
    let ranks: Vec<usize> = layout.players().map(|player| player.rank).collect();
    let found = |Blame { kind, ranks: places, .. }| {
        let is_sure = matches!(kind, CulpritKind::Node | CulpritKind::Rank);
        (places.into_iter().map(|place| ranks[place]).collect(), is_sure)
    };
    Ok(search.culprits().into_iter().map(found).collect())
}

fn blame(builder: &mut RecordBuilder, ranks: &[usize], why: &str) {
    let mut ranks = ranks.to_vec();
    ranks.sort_unstable();
    let devices = distinct(ranks.iter().filter_map(|rank| builder.cluster.ranks[*rank].device.clone()));
    let message = format!("{} {why}.", capitalised(&named(&ranks, &builder.hosts)));
    builder.add_findings([Finding::new(Code::WrongSource, Severity::Fail, &devices, message)]);
}
