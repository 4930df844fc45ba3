//! Forms groups, and measures an exchange in all of them at the same time.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::communicator::{Communicator, SETUP_TIMEOUTS};
use super::layout::Layout;
use super::serve::Request;
use super::timing::{Pace, Samples};
use super::watch::ClusterError;
use crate::base::stats;
use crate::base::units::Seconds;
use crate::device::backend::RankGroup;
use crate::domain::record::Finding;
use crate::measure::bench::{CollectiveCase, Workload};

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
pub struct WrongExchange {
    pub case: CollectiveCase,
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
    pub fn form(
        comm: &mut Communicator,
        layout: &Layout,
        members: Vec<Vec<usize>>,
    ) -> Result<Self, ClusterError> {
        let rank = comm.launch.rank;
        let place = (members.iter().enumerate())
            .find_map(|(group, ranks)| Some((group, ranks.iter().position(|other| *other == rank)?)));
        comm.group = place.map(|(group, _)| group as u32);
        let request = place.filter(|(_, position)| *position == 0).map(|_| Request::UniqueId);
        let unique_id: Option<Vec<u8>> = comm.work(request, comm.timeout, Seconds(0.0))?;
        let mut unique_ids: Vec<Vec<u8>> = comm.decide(unique_id, |mut all| {
            members.iter().map(|ranks| all[ranks[0]].take().unwrap_or_default()).collect()
        })?;
        let rank_group = place.map(|(group, position)| RankGroup {
            group: group as u32,
            position: position as u32,
            ranks: members[group].len() as u32,
            unique_id: unique_ids.swap_remove(group),
        });
        let takes_part = !layout.uses_gpus || layout.players().any(|player| player.rank == rank);
        let join = takes_part.then_some(Request::Join(rank_group));
        comm.work::<()>(join, comm.timeout * SETUP_TIMEOUTS, Seconds(0.0))?;
        comm.decide((), drop)?;
        Ok(Self { members, own: place.map(|(group, _)| group), uses_gpus: layout.uses_gpus })
    }

    pub fn wrong_exchanges(&self, case: CollectiveCase, outcomes: &[Outcome]) -> Vec<WrongExchange> {
        let wrong = self.members.iter().zip(outcomes).filter(|(_, outcome)| !outcome.wrong.is_empty());
        wrong
            .map(|(group, outcome)| WrongExchange {
                case,
                group: group.clone(),
                receivers: outcome.wrong.clone(),
            })
            .collect()
    }

    /// Samples for about `budget`. On rank 0, `conclude` gets each group's outcome and the devices' faults.
    pub fn measure<U: Serialize + DeserializeOwned>(
        &self,
        comm: &mut Communicator,
        case: CollectiveCase,
        budget: Seconds,
        conclude: impl FnOnce(Vec<Outcome>, Vec<Finding>) -> U,
    ) -> Result<U, ClusterError> {
        let terms = if self.uses_gpus { 0.0 } else { case.count() as f64 * f64::from(case.ranks) };
        let step_timeout =
            comm.timeout + Seconds((case.counted() / SLOWEST_LINK + terms / SLOWEST_CHECK_ON_A_CPU).round());
        // NCCL connects at the first launch of each collective.
        let connecting = comm.timeout * if self.uses_gpus { SETUP_TIMEOUTS - 1.0 } else { 0.0 };
        let trial: Option<Seconds> =
            comm.work(self.own.map(|_| Request::Try(case)), step_timeout + connecting, Seconds(0.0))?;
        let paces: Vec<Pace> = comm.decide(trial, |trials| {
            let slowest =
                |ranks: &Vec<usize>| stats::maximum(ranks.iter().filter_map(|rank| Some(trials[*rank]?.0)));
            let each = self.members.iter().map(|ranks| Seconds(slowest(ranks).unwrap_or_default()));
            each.map(|each| Pace::within(budget, each, case.is_smallest())).collect()
        })?;
        let longest = Seconds(stats::maximum(paces.iter().map(|pace| pace.duration.0)).unwrap_or_default());
        let request = self.own.map(|group| Request::Sample(paces[group]));
        let samples: Option<Samples> = comm.work(request, step_timeout + budget, longest)?;
        let faults = comm.take_faults();
        comm.decide((samples, faults), |all| {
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
