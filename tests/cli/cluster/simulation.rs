//! The search for culprits, on modelled clusters.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use roofmark::base::units::ByteRate;
use roofmark::device::backend::pattern::mix;
use roofmark::domain::record::cluster::CulpritKind::{self, Link, Node, Rank, Unresolved};
use roofmark::measure::cluster::search::{MOST_ROUNDS, Pair, Search};

/// The rounds taken and the culprits. Rates vary by 10%, and one reading in 200 is a stall.
fn search(nodes: &[usize], speed: impl Fn(Pair) -> f64) -> (usize, Vec<(CulpritKind, Vec<usize>)>) {
    let mut search = Search::new(nodes);
    while let Some(pairs) = search.next_round() {
        let mut ranks = pairs.concat();
        ranks.sort_unstable();
        assert!(ranks.windows(2).all(|two| two[0] != two[1]), "a rank is in two pairs at once");
        let rate = |pair: &Pair| {
            let chance = f64::from(mix(search.rounds as u32, pair[0] as u32)) / f64::from(u32::MAX);
            ByteRate(5e10 * speed(*pair) * if chance < 0.005 { 0.3 } else { 0.9 + 0.1 * chance })
        };
        search.add_round(&pairs, &pairs.iter().map(rate).collect::<Vec<_>>());
    }
    (search.rounds, search.culprits().into_iter().map(|blame| (blame.kind, blame.ranks)).collect())
}

fn halved(is_slow: bool) -> f64 {
    if is_slow { 0.5 } else { 1.0 }
}

#[test]
fn among_4096_nodes_a_slow_node_a_slow_rank_and_a_slow_link_are_told_apart() {
    let (rounds, culprits) = search(&[8; 4096], |pair| {
        let nodes = pair.map(|rank| rank / 8);
        halved(nodes.contains(&1234) || pair.contains(&30_001) || nodes.contains(&7) && nodes.contains(&2055))
    });
    let ranks_of = |node: usize| 8 * node..8 * node + 8;
    let link = ranks_of(7).chain(ranks_of(2055)).collect();
    assert_eq!(culprits, [(Node, ranks_of(1234).collect()), (Rank, vec![30_001]), (Link, link)]);
    assert!(rounds <= MOST_ROUNDS);
}

#[test]
fn stalls_alone_blame_nobody() {
    assert_eq!(search(&[8; 4096], |_| 1.0).1, []);
    assert_eq!(search(&[8; 2], |_| 1.0).1, []);
}

#[test]
fn two_slow_nodes_that_were_paired_with_each_other_are_both_found() {
    assert_eq!(
        search(&[1; 64], |pair| halved(pair.contains(&3) || pair.contains(&35))).1,
        [(Node, vec![3]), (Node, vec![35])]
    );
}

#[test]
fn a_slow_rank_is_found_on_one_node_and_on_two() {
    for nodes in [&[3][..], &[4], &[2, 2], &[8, 8]] {
        assert_eq!(search(nodes, |pair| halved(pair.contains(&2))).1, [(Rank, vec![2])], "{nodes:?}");
    }
}

#[test]
fn any_one_slow_node_of_three_is_found() {
    for (ranks, slow) in (1..=8).flat_map(|ranks| (0..3).map(move |slow| (ranks, slow))) {
        let (_, culprits) = search(&[ranks; 3], |pair| halved(pair.iter().any(|rank| rank / ranks == slow)));
        assert_eq!(culprits, [(Node, (ranks * slow..ranks * (slow + 1)).collect())], "{ranks} ranks a node");
    }
}

#[test]
fn a_node_whose_card_more_ranks_share_is_blamed_only_for_what_that_leaves_unexplained() {
    let nodes = [&[8][..], &[4; 10]].concat();
    for (share, kind) in [(0.5, Unresolved), (0.2, Node)] {
        let (_, culprits) =
            search(&nodes, |pair| if pair.iter().any(|rank| *rank < 8) { share } else { 1.0 });
        assert_eq!(culprits, [(kind, (0..8).collect())]);
    }
}

/// Nodes and their ranks, with a pair that crosses rails at half the speed of one that does not.
fn on_rails(nodes: usize, ranks: usize, slow: Option<usize>) -> Vec<(CulpritKind, Vec<usize>)> {
    let speed = |pair: Pair| {
        halved(pair[0] % ranks != pair[1] % ranks)
            * if slow.is_some_and(|slow| pair.contains(&slow)) { 0.2 } else { 1.0 }
    };
    search(&vec![ranks; nodes], speed).1
}

#[test]
fn pairs_that_cross_rails_get_nobody_blamed() {
    for (nodes, ranks) in (2..=17).flat_map(|nodes| [2, 3, 4, 8].map(|ranks| (nodes, ranks))) {
        assert_eq!(on_rails(nodes, ranks, None), [], "{nodes} nodes of {ranks}");
    }
}

#[test]
fn on_rails_a_slow_rank_is_the_only_one_blamed() {
    for (nodes, ranks) in (2..=9).flat_map(|nodes| [2, 3, 4, 8].map(|ranks| (nodes, ranks))) {
        for slow in 0..nodes * ranks {
            let culprits = on_rails(nodes, ranks, Some(slow));
            let case = format!("rank {slow} in {nodes} nodes of {ranks}: {culprits:?}");
            if nodes == 2 {
                // It has one partner on its rail, and either could be the cause.
                assert!(culprits.iter().any(|(_, ranks)| ranks.contains(&slow)), "{case}");
                assert!(
                    culprits.iter().all(|(kind, ranks)| *kind == Unresolved || *ranks == [slow]),
                    "{case}"
                );
            } else {
                assert_eq!(culprits, [(Rank, vec![slow])], "{case}");
            }
        }
    }
}

#[test]
fn a_place_that_is_slow_on_every_node_is_no_fault_of_its_gpus() {
    for nodes in 2..=5 {
        let (_, culprits) = search(&vec![4; nodes], |pair| halved(pair.iter().any(|rank| rank % 4 == 3)));
        assert_eq!(culprits, Vec::from_iter((0..nodes).map(|node| (Unresolved, vec![4 * node + 3]))));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), cases: 200, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_few_slow_nodes_are_found_and_no_other(
        count in 3..200usize,
        ranks in 1..=8usize,
        picks in prop::collection::vec(any::<prop::sample::Index>(), 1..20),
    ) {
        let mut slow: Vec<usize> = picks.iter().take(1 + count / 10).map(|pick| pick.index(count)).collect();
        slow.sort_unstable();
        slow.dedup();
        let (_, culprits) = search(&vec![ranks; count], |pair| halved(pair.iter().any(|rank| slow.contains(&(rank / ranks)))));
        let expected: Vec<_> = slow.iter().map(|node| (Node, (ranks * node..ranks * (node + 1)).collect())).collect();
        prop_assert_eq!(culprits, expected);
    }
}
