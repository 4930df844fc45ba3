//! Who exchanges with whom in the next round.

use super::{MOST_ROUNDS, Pair, SLOW_READINGS, Search};

const FEWEST_ROUNDS: usize = 3;

impl Search {
    /// Disjoint pairs; `None` once there is no more to learn. The first round is a bisection.
    pub fn next_round(&self) -> Option<Vec<Pair>> {
        let mut free = vec![true; self.places.len()];
        let mut pairs = Vec::new();
        let mut take = |pair: Pair, free: &mut [bool]| {
            if pair.iter().all(|rank| free[*rank]) {
                pair.iter().for_each(|rank| free[*rank] = false);
                pairs.push(pair);
            }
        };
        let is_suspect =
            |rank: &usize| self.rounds > 0 && !self.is_sound(*rank) && !self.is_proven_slow(*rank);
        let mut suspects: Vec<usize> = self.ranks().filter(is_suspect).collect();
        // A slow rank that always chose first could keep two sound ones from ever meeting.
        if self.rounds.is_multiple_of(2) {
            suspects.reverse();
        }
        for suspect in suspects {
            if let Some(partner) = self.partner_for(suspect, &free) {
                take([suspect, partner], &mut free);
            }
        }
        self.slow_links()
            .filter(|(_, rates)| rates.len() < SLOW_READINGS)
            .for_each(|(pair, _)| take(pair, &mut free));
        let is_settled = pairs.is_empty() && self.rounds >= FEWEST_ROUNDS;
        pairs.extend(self.across_the_middle(&free));
        (!is_settled && self.rounds < MOST_ROUNDS).then_some(pairs)
    }

    /// Traffic inside a node and between nodes cannot be held to one standard.
    fn may_pair(&self, [left, right]: Pair) -> bool {
        left != right && (self.nodes() == 1 || self.places[left].0 != self.places[right].0)
    }

    /// On a path that counts, sound, then new to the suspect in node and in rank. Before all that, a
    /// suspect gets two tries on its own rail.
    fn partner_for(&self, suspect: usize, free: &[bool]) -> Option<usize> {
        let met = &self.history[suspect];
        let on_its_rail = met.iter().filter(|(other, _)| !self.crosses_rails([suspect, **other]));
        let has_had_its_tries = on_its_rail.map(|(_, rates)| rates.len()).sum::<usize>() >= 2;
        let merit = |rank: usize| {
            let is_on_its_rail = !self.crosses_rails([suspect, rank]);
            [
                is_on_its_rail || has_had_its_tries,
                self.counts([suspect, rank]),
                self.is_sound(rank),
                met.keys().all(|other| self.places[*other].0 != self.places[rank].0),
                !met.contains_key(&rank),
                is_on_its_rail,
            ]
        };
        let candidates =
            self.ranks().filter(|rank| free[suspect] && free[*rank] && self.may_pair([suspect, *rank]));
        let mut best: Option<usize> = None;
        for rank in candidates {
            best = best.filter(|best| merit(*best) >= merit(rank)).or(Some(rank));
            if !merit(rank).contains(&false) {
                break;
            }
        }
        best
    }

    /// Each free rank of the first half with one of the second, which moves on with each round.
    fn across_the_middle(&self, free: &[bool]) -> Vec<Pair> {
        let mut free: Vec<usize> = self.ranks().filter(|rank| free[*rank]).collect();
        let half = free.len() / 2;
        if free.len() % 2 == 1 {
            free.remove((half + self.rounds) % free.len());
        }
        let stride = if self.nodes() >= 4 { self.places.len() / self.nodes() } else { 1 };
        let pair = |place: usize| [free[place], free[half + (place + self.rounds * stride) % half]];
        (0..half).map(pair).filter(|pair| self.may_pair(*pair)).collect()
    }
}
