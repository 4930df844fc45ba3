//! Finds slow nodes, ranks and links from exchanges in pairs, in a bounded number of rounds.
//!
//! A rank that has once been in a sound pair is sound. One that stays slow with sound partners is to
//! blame, and two sound ranks that stay slow with each other have a slow link. Every round pairs all
//! the ranks that it can, since a rank that had its node's network to itself would look too good.
//!
//! Ranks with the same local rank are taken to share a rail. Many networks are slower from one rail to
//! another, and where sound ranks show that, such pairs are held against nobody.

mod pairing;

use std::collections::{BTreeMap, BTreeSet};

use crate::base::units::ByteRate;
use crate::domain::record::cluster::CulpritKind;

/// A pair is slow under this share of the typical rate, where all paths are alike.
pub const THRESHOLD: f64 = 0.7;
pub const MOST_ROUNDS: usize = 8;
/// So many slow exchanges, and no sound one, rule out chance.
const SLOW_READINGS: usize = 3;
const SOUND_PARTNERS: usize = 2;
/// Crossing rails is slow by design if it is for more than this share of the sound pairs that do.
const SLOW_CROSSINGS: f64 = 0.25;

/// Ranks are numbered from 0 here, node by node.
pub type Pair = [usize; 2];

#[derive(Debug, PartialEq)]
pub struct Blame {
    pub kind: CulpritKind,
    pub ranks: Vec<usize>,
    /// The best that it reached, over the typical rate.
    pub relative: f64,
}

pub struct Search {
    /// The node of each rank, and the rank's place on it.
    places: Vec<(usize, usize)>,
    /// The ranks of each node, over those of the median node.
    crowding: Vec<f64>,
    /// For each rank, its rates with each partner so far.
    history: Vec<BTreeMap<usize, Vec<f64>>>,
    best: Vec<Option<f64>>,
    typical: f64,
    is_crossing_slow: bool,
    pub threshold: f64,
    pub rounds: usize,
}

impl Search {
    /// `nodes` has the number of ranks on each.
    pub fn new(nodes: &[usize]) -> Self {
        let places =
            nodes.iter().enumerate().flat_map(|(node, ranks)| (0..*ranks).map(move |lane| (node, lane)));
        let places: Vec<_> = places.collect();
        let count = places.len();
        let mut sizes = nodes.to_vec();
        sizes.sort_unstable();
        let usual = sizes.get(sizes.len().saturating_sub(1) / 2).copied().unwrap_or(1);
        Self {
            places,
            crowding: nodes.iter().map(|ranks| *ranks as f64 / usual as f64).collect(),
            history: vec![BTreeMap::new(); count],
            best: vec![None; count],
            typical: 0.0,
            is_crossing_slow: false,
            threshold: THRESHOLD,
            rounds: 0,
        }
    }

    /// The median over the ranks of the best that each has reached.
    pub fn typical(&self) -> ByteRate {
        ByteRate(self.typical)
    }

    pub fn add_round(&mut self, pairs: &[Pair], rates: &[ByteRate]) {
        for (&[left, right], rate) in pairs.iter().zip(rates) {
            for (rank, partner) in [(left, right), (right, left)] {
                self.history[rank].entry(partner).or_default().push(rate.0);
                self.best[rank] = Some(self.best[rank].unwrap_or(0.0).max(rate.0));
            }
        }
        let mut best: Vec<f64> = self.best.iter().flatten().copied().collect();
        best.sort_by(f64::total_cmp);
        // One slow node of four slows half of the pairs, and one of three slows two thirds.
        let place = if self.nodes() == 3 { best.len() * 3 / 4 } else { best.len() / 2 };
        self.typical = best.get(place).copied().unwrap_or(0.0);
        let crossings = self.sound_links().filter(|(pair, _)| self.crosses_rails(*pair));
        let are_slow: Vec<bool> = crossings.map(|(_, rates)| self.are_slow(rates)).collect();
        self.is_crossing_slow = are_slow.iter().filter(|is_slow| **is_slow).count() as f64
            > SLOW_CROSSINGS * are_slow.len() as f64;
        self.rounds += 1;
    }

    fn ranks(&self) -> std::ops::Range<usize> {
        0..self.places.len()
    }

    fn nodes(&self) -> usize {
        self.places.last().map_or(0, |(node, _)| node + 1)
    }

    fn is_slow(&self, rate: f64) -> bool {
        rate < self.threshold * self.typical
    }

    fn are_slow(&self, rates: &[f64]) -> bool {
        rates.iter().all(|rate| self.is_slow(*rate))
    }

    fn crosses_rails(&self, [left, right]: Pair) -> bool {
        self.nodes() > 1 && self.places[left].1 != self.places[right].1
    }

    /// Whether slowness in this pair says anything against its ranks or their link.
    fn counts(&self, pair: Pair) -> bool {
        !(self.is_crossing_slow && self.crosses_rails(pair))
    }

    fn is_sound(&self, rank: usize) -> bool {
        self.best[rank].is_some_and(|rate| !self.is_slow(rate))
    }

    fn is_proven_slow(&self, rank: usize) -> bool {
        let is_witness = |partner: usize| self.is_sound(partner) && self.counts([rank, partner]);
        let witnesses = || self.history[rank].iter().filter(|(partner, _)| is_witness(**partner));
        let nodes: BTreeSet<usize> = witnesses().map(|(partner, _)| self.places[*partner].0).collect();
        // Slowness with one node alone could be that of the link to it.
        !self.is_sound(rank)
            && witnesses().count() >= SOUND_PARTNERS
            && nodes.len() >= SOUND_PARTNERS.min(self.nodes() - 1)
            && witnesses().map(|(_, rates)| rates.len()).sum::<usize>() >= SLOW_READINGS
    }

    /// Whether it would be sound but for its node having more ranks than most, which may share one card.
    pub fn is_crowded_out(&self, rank: usize) -> bool {
        let share = self.crowding[self.places[rank].0];
        self.best[rank].is_some_and(|rate| !self.is_slow(rate * share))
    }

    /// Whether no rank in its place is sound on any node, as where that GPU is far from the network card.
    pub fn is_on_a_slow_rail(&self, rank: usize) -> bool {
        let mut rail = self.ranks().filter(|other| !self.crosses_rails([rank, *other]));
        let is_shared = rail.clone().any(|other| self.places[other].0 != self.places[rank].0);
        is_shared && rail.all(|other| !self.is_sound(other))
    }

    fn sound_links(&self) -> impl Iterator<Item = (Pair, &[f64])> {
        let links = self.history.iter().enumerate().flat_map(|(rank, met)| {
            met.range(rank..).map(move |(partner, rates)| ([rank, *partner], rates.as_slice()))
        });
        links.filter(|(pair, _)| pair.iter().all(|rank| self.is_sound(*rank)))
    }

    fn slow_links(&self) -> impl Iterator<Item = (Pair, &[f64])> {
        self.sound_links().filter(|(pair, rates)| self.counts(*pair) && self.are_slow(rates))
    }

    pub fn culprits(&self) -> Vec<Blame> {
        let mut found = BTreeMap::<(usize, usize, usize), Blame>::new();
        let mut blame = |key, kind, ranks: &[usize], rate: f64| {
            let known = found.entry(key).or_insert(Blame { kind, ranks: Vec::new(), relative: 0.0 });
            known.ranks.extend(ranks);
            known.ranks.sort_unstable();
            known.ranks.dedup();
            known.relative = known.relative.max(rate / self.typical);
        };
        let spared: BTreeSet<usize> =
            self.ranks().filter(|rank| !self.is_proven_slow(*rank)).map(|rank| self.places[rank].0).collect();
        for rank in self.ranks().filter(|rank| !self.is_sound(*rank)) {
            let (node, Some(best)) = (self.places[rank].0, self.best[rank]) else { continue };
            let is_excused = || self.is_crowded_out(rank) || self.is_on_a_slow_rail(rank);
            match (self.is_proven_slow(rank) && !is_excused(), spared.contains(&node)) {
                (true, false) => blame((0, node, 0), CulpritKind::Node, &[rank], best),
                (true, true) => blame((1, rank, 0), CulpritKind::Rank, &[rank], best),
                (false, _) => blame((3, node, 0), CulpritKind::Unresolved, &[rank], best),
            }
        }
        for (pair, rates) in self.slow_links().filter(|(_, rates)| rates.len() >= SLOW_READINGS) {
            let [left, right] = if self.nodes() == 1 { pair } else { pair.map(|rank| self.places[rank].0) };
            blame((2, left, right), CulpritKind::Link, &pair, rates.iter().copied().fold(0.0, f64::max));
        }
        found.into_values().collect()
    }
}
