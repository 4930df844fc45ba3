//! Traces wrong data to its source, by repeating the exchange in pairs.
//!
//! One bad GPU can spoil the output of every rank of its group. The search for slow ranks finds it, if a
//! wrong result counts as no rate at all.

use super::exchanges::{Groups, Mishap};
use super::layout::Layout;
use super::ledger::Ledger;
use super::roll_call::named;
use super::scaling::budget;
use super::search::{Blame, Search};
use super::team::Team;
use super::watch::Trouble;
use crate::base::grouping::distinct;
use crate::base::units::{ByteRate, capitalised};
use crate::domain::finding::Code;
use crate::domain::record::cluster::CulpritKind;
use crate::domain::record::{Finding, Severity};
use crate::measure::bench::RankCase;
use crate::measure::runner::RunOptions;

/// Each kind of exchange is repeated once at most, and not where a known source was in the group.
pub fn trace(
    team: &mut Team,
    ledger: &mut Ledger,
    order: &RunOptions,
    layout: &Layout,
    mishaps: &[Mishap],
) -> Result<(), Trouble> {
    let (mut sources, mut repeated) = (Vec::new(), Vec::new());
    for Mishap { case, group, receivers } in mishaps {
        let is_explained = |sources: &[usize]| group.iter().any(|rank| sources.contains(rank));
        if !is_explained(&sources) && !repeated.contains(&case.traffic) && layout.players().count() > 2 {
            repeated.push(case.traffic);
            let in_pairs = RankCase::sized(case.traffic, 2, case.size());
            for (ranks, is_sure) in search(team, ledger, order, layout, in_pairs)? {
                if ranks.iter().any(|rank| !sources.contains(rank)) {
                    let why = match is_sure {
                        true => "gave wrong data with every partner, and those partners did not with others",
                        false => {
                            "gave wrong data in pairs, so the fault is there or on the path between them"
                        }
                    };
                    blame(ledger, &ranks, why);
                    sources.extend(ranks);
                }
            }
        }
        if !is_explained(&sources) {
            // Of two, the sender is as likely the cause as the receiver.
            let ranks = if group.len() == 2 { group } else { receivers };
            blame(ledger, ranks, "met wrong data that could not be traced further, and so may be its source");
            sources.extend(ranks);
        }
    }
    Ok(())
}

/// The ranks that were never right, and whether sound partners prove them to be the cause.
fn search(
    team: &mut Team,
    ledger: &mut Ledger,
    order: &RunOptions,
    layout: &Layout,
    case: RankCase,
) -> Result<Vec<(Vec<usize>, bool)>, Trouble> {
    team.doing = "the search for the source of wrong data".into();
    ledger.tell("searching for the source of the wrong data");
    let mut search = Search::new(&layout.sizes());
    while let Some(pairs) = search.next_round() {
        let groups = Groups::form(team, layout, layout.ranks_of(&pairs))?;
        let are_right: Vec<bool> = groups.measure(team, case, budget(order), |outcomes, faults| {
            ledger.add_faults(faults);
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

fn blame(ledger: &mut Ledger, ranks: &[usize], why: &str) {
    let mut ranks = ranks.to_vec();
    ranks.sort_unstable();
    let devices = distinct(ranks.iter().filter_map(|rank| ledger.cluster.ranks[*rank].device.clone()));
    let message = format!("{} {why}.", capitalised(&named(&ranks, &ledger.hosts)));
    ledger.add_findings([Finding::new(Code::WrongSource, Severity::Fail, &devices, message)]);
}
