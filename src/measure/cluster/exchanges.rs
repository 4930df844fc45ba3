//! Forms groups, and measures an exchange in all of them at the same time.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::layout::Layout;
use super::member::Request;
use super::team::{SETUP_PATIENCE, Team};
use super::timing::{Pace, Samples};
use super::watch::Trouble;
use crate::base::stats;
use crate::base::units::Seconds;
use crate::device::backend::Seat;
use crate::domain::record::Finding;
use crate::measure::bench::RankCase;

/// Work that goes more slowly than these is taken to have hung: bytes on a link, and terms of a check.
const SLOWEST_LINK: f64 = 1e8;
const SLOWEST_CHECK_ON_A_CPU: f64 = 5e8;

/// What a group reached: each time is that of its slowest rank.
pub struct Outcome {
    pub slowest: Samples,
    /// The ranks whose output was wrong. `slowest.wrong` has the first one's account.
    pub wrong: Vec<usize>,
}

/// An exchange that gave wrong data.
#[derive(Serialize, Deserialize)]
pub struct Mishap {
    pub case: RankCase,
    pub group: Vec<usize>,
    /// The ranks whose output was wrong.
    pub receivers: Vec<usize>,
}

/// Disjoint groups of ranks, each in the order of its positions.
pub struct Groups {
    members: Vec<Vec<usize>>,
    own: Option<usize>,
    uses_gpus: bool,
}

impl Groups {
    pub fn form(team: &mut Team, layout: &Layout, members: Vec<Vec<usize>>) -> Result<Self, Trouble> {
        let rank = team.launch.rank;
        let place = (members.iter().enumerate())
            .find_map(|(group, ranks)| Some((group, ranks.iter().position(|other| *other == rank)?)));
        team.group = place.map(|(group, _)| group as u32);
        let invite = place.filter(|(_, position)| *position == 0).map(|_| Request::Invite);
        let invitation: Option<Vec<u8>> = team.work(invite, team.timeout, Seconds(0.0))?;
        let mut invitations: Vec<Vec<u8>> = team.decide(invitation, |mut all| {
            members.iter().map(|ranks| all[ranks[0]].take().unwrap_or_default()).collect()
        })?;
        let seat = place.map(|(group, position)| Seat {
            group: group as u32,
            position: position as u32,
            ranks: members[group].len() as u32,
            invitation: invitations.swap_remove(group),
        });
        let takes_part = !layout.uses_gpus || layout.players().any(|player| player.rank == rank);
        team.work::<()>(
            takes_part.then_some(Request::Join(seat)),
            team.timeout * SETUP_PATIENCE,
            Seconds(0.0),
        )?;
        team.decide((), drop)?;
        Ok(Self { members, own: place.map(|(group, _)| group), uses_gpus: layout.uses_gpus })
    }

    pub fn mishaps(&self, case: RankCase, outcomes: &[Outcome]) -> Vec<Mishap> {
        let wrong = self.members.iter().zip(outcomes).filter(|(_, outcome)| !outcome.wrong.is_empty());
        wrong
            .map(|(group, outcome)| Mishap { case, group: group.clone(), receivers: outcome.wrong.clone() })
            .collect()
    }

    /// Samples for about `budget`. On rank 0, `conclude` gets each group's outcome and the devices' faults.
    pub fn measure<U: Serialize + DeserializeOwned>(
        &self,
        team: &mut Team,
        case: RankCase,
        budget: Seconds,
        conclude: impl FnOnce(Vec<Outcome>, Vec<Finding>) -> U,
    ) -> Result<U, Trouble> {
        let terms = if self.uses_gpus { 0.0 } else { case.count as f64 * f64::from(case.ranks) };
        let patience =
            team.timeout + Seconds((case.counted() / SLOWEST_LINK + terms / SLOWEST_CHECK_ON_A_CPU).round());
        // NCCL connects at the first launch of each collective.
        let connecting = team.timeout * if self.uses_gpus { SETUP_PATIENCE - 1.0 } else { 0.0 };
        let trial: Option<Seconds> =
            team.work(self.own.map(|_| Request::Try(case)), patience + connecting, Seconds(0.0))?;
        let paces: Vec<Pace> = team.decide(trial, |trials| {
            let slowest =
                |ranks: &Vec<usize>| stats::maximum(ranks.iter().filter_map(|rank| Some(trials[*rank]?.0)));
            let each = self.members.iter().map(|ranks| Seconds(slowest(ranks).unwrap_or_default()));
            each.map(|each| Pace::within(budget, each, case.is_smallest())).collect()
        })?;
        let longest = Seconds(stats::maximum(paces.iter().map(|pace| pace.duration.0)).unwrap_or_default());
        let request = self.own.map(|group| Request::Sample(paces[group]));
        let samples: Option<Samples> = team.work(request, patience + budget, longest)?;
        let faults = team.take_faults();
        team.decide((samples, faults), |all| {
            let outcome = |ranks: &Vec<usize>| {
                slowest_of(ranks.iter().filter_map(|rank| Some((*rank, all[*rank].0.as_ref()?))))
            };
            let faults = all.iter().flat_map(|(_, faults)| faults.clone()).collect();
            conclude(self.members.iter().map(outcome).collect(), faults)
        })
    }
}

fn slowest_of<'a>(ranks: impl Iterator<Item = (usize, &'a Samples)>) -> Outcome {
    let raise = |slowest: &mut Vec<f32>, own: &[f32]| {
        slowest.resize(own.len(), 0.0);
        slowest.iter_mut().zip(own).for_each(|(slowest, own)| *slowest = slowest.max(*own));
    };
    let (mut slowest, mut wrong) = (Samples::default(), Vec::new());
    for (rank, own) in ranks {
        raise(&mut slowest.batched, &own.batched);
        raise(&mut slowest.singles, &own.singles);
        wrong.extend(own.wrong.as_ref().map(|_| rank));
        slowest.wrong = slowest.wrong.or_else(|| own.wrong.clone());
        slowest.contention = stats::maximum(slowest.contention.into_iter().chain(own.contention));
        slowest.method.clone_from(&own.method);
    }
    wrong.sort_unstable();
    Outcome { slowest, wrong }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_sample_takes_as_long_as_its_slowest_rank() {
        let samples = |batched: [f32; 3], wrong: Option<&str>| Samples {
            batched: batched.into(),
            wrong: wrong.map(String::from),
            ..Samples::default()
        };
        let (first, second) = (samples([1.0, 5.0, 2.0], None), samples([3.0, 1.0, 2.0], Some("a word")));
        let outcome = slowest_of([(4, &first), (9, &second)].into_iter());
        assert_eq!((outcome.slowest.batched, outcome.wrong), (vec![3.0, 5.0, 2.0], vec![9]));
    }
}
