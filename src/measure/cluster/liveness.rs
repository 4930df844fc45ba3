//! Works out, from what each rank says of itself, which of them brought the job down.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::base::grouping::{distinct, first_of, grouped};
use crate::base::units::{Seconds, capitalised};
use crate::domain::finding::Code;
use crate::domain::record::{Finding, Record, Severity};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum State {
    Died(String),
    Failed(String),
    Interrupted(String),
    /// By a signal such as SIGSTOP.
    Suspended,
    /// Inside a collective, without using the CPU as one that waits for a peer does.
    Asleep,
    Working,
    /// Done with its part, and waiting for the next.
    Waiting,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Answer {
    pub state: State,
    /// How many of the job's steps it has begun.
    pub step: u64,
    /// Its group in that step, and how many batches it has begun there.
    pub group: Option<u32>,
    pub batches: u64,
    /// The deadline that it has waited out, if it has.
    pub waited: Option<Seconds>,
    /// What its node had measured, where rank 0 does not have that yet.
    pub results: Option<Box<Record>>,
}

impl Answer {
    pub fn new(state: State) -> Self {
        Self { state, step: 0, group: None, batches: 0, waited: None, results: None }
    }
}

pub struct LivenessCheck<'a> {
    /// `None` for a rank that gave none.
    pub answers: &'a [Option<Answer>],
    /// Empty before the ranks have met.
    pub hosts: &'a [String],
    /// The ranks that cannot see the job's folder, whose silence means nothing.
    pub unreachable: &'a [usize],
    /// As in `collective/all-reduce on 16 ranks`.
    pub doing: &'a str,
}

impl LivenessCheck<'_> {
    /// The finding, and the ranks that it names.
    pub fn verdict(&self) -> (Finding, Vec<usize>) {
        let (code, ranks, what) = self.cause();
        let mut message = format!("The job ended during {}: {what}.", self.doing);
        if !self.unreachable.is_empty() {
            let who = subject(self.unreachable, &[]);
            message += &format!(" {who} could not be asked. Start the job in a folder that all nodes share.");
        }
        (Finding::new(code, Severity::Incomplete, &[], message), ranks)
    }

    /// A death or a silence comes first, since it causes errors and hangs in the other ranks.
    fn cause(&self) -> (Code, Vec<usize>, String) {
        let is_silent = |rank: &usize| self.answers[*rank].is_none() && !self.unreachable.contains(rank);
        let silent: Vec<usize> = (0..self.answers.len()).filter(is_silent).collect();
        let died = self.told(|state| if let State::Died(how) = state { Some(how.clone()) } else { None });
        let failed = self
            .told(|state| if let State::Failed(why) = state { Some(format!("failed: {why}")) } else { None });
        let signalled = self.told(|state| match state {
            State::Interrupted(signal) => Some(format!("was interrupted by {signal}")),
            State::Suspended => Some("hung, suspended by a signal".into()),
            _ => None,
        });
        match (died, self.answers[0].as_ref().map(|answer| &answer.state)) {
            (Some((ranks, what)), _) => (Code::RankDied, ranks, what),
            (_, Some(State::Interrupted(signal))) if silent.is_empty() => {
                (Code::Interrupted, Vec::new(), format!("it was interrupted by {signal}"))
            }
            (_, Some(State::Interrupted(signal))) => {
                let who = self.named(&silent);
                let what =
                    format!("it was interrupted by {signal}, and {who} gave no answer in the moment left");
                (Code::Interrupted, silent, what)
            }
            _ if !silent.is_empty() => {
                let what = format!("{} died or hung, and gave no answer", self.named(&silent));
                (Code::RankDied, silent, what)
            }
            _ => match (signalled, failed) {
                (Some((ranks, what)), _) => (Code::RankHung, ranks, what),
                (_, Some((ranks, what))) => (Code::RankFailed, ranks, what),
                _ => self.hang(),
            },
        }
    }

    fn present(&self) -> impl Iterator<Item = (usize, &Answer)> {
        self.answers.iter().enumerate().filter_map(|(rank, answer)| Some((rank, answer.as_ref()?)))
    }

    /// The ranks whose state has a story, with those of one story told together.
    fn told(&self, story: impl Fn(&State) -> Option<String>) -> Option<(Vec<usize>, String)> {
        const MOST_STORIES: usize = 4;
        let stories: Vec<_> =
            self.present().filter_map(|(rank, answer)| Some((rank, story(&answer.state)?))).collect();
        let tell = |alike: Vec<&(usize, String)>| {
            let ranks: Vec<usize> = alike.iter().map(|(rank, _)| *rank).collect();
            let story =
                if ranks.len() > 1 { alike[0].1.replacen("was ", "were ", 1) } else { alike[0].1.clone() };
            format!("{} {story}", self.named(&ranks))
        };
        let text: Vec<_> =
            grouped(&stories, |(_, story)| story).into_iter().take(MOST_STORIES).map(tell).collect();
        (!stories.is_empty()).then(|| (stories.iter().map(|(rank, _)| *rank).collect(), text.join("; ")))
    }

    /// Those who hold the others up are the furthest behind.
    fn hang(&self) -> (Code, Vec<usize>, String) {
        let mut behind: Vec<_> =
            self.present().filter(|(_, answer)| answer.state != State::Waiting).collect();
        let earliest = behind.iter().map(|(_, answer)| answer.step).min();
        behind.retain(|(_, answer)| Some(answer.step) == earliest);
        let mut ranks = Vec::new();
        for mut group in grouped(behind, |(_, answer)| answer.group) {
            let fewest = group.iter().map(|(_, answer)| answer.batches).min();
            group.retain(|(_, answer)| Some(answer.batches) == fewest);
            let is_any_asleep = group.iter().any(|(_, answer)| answer.state == State::Asleep);
            group.retain(|(_, answer)| !is_any_asleep || answer.state == State::Asleep);
            ranks.extend(group.into_iter().map(|(rank, _)| rank));
        }
        ranks.sort_unstable();
        let waited = self.present().find_map(|(_, answer)| answer.waited).map(|time| format!(" for {time}"));
        let (who, waited) = (self.named(&ranks), waited.unwrap_or_default());
        let what = match ranks.len() {
            0 => format!("no message got through{waited}, though the ranks that answer are well"),
            1 => format!("{who} hung, with no progress{waited}"),
            _ => format!("{who} made no progress{waited}, so one of them, or a link between them, hung"),
        };
        (Code::RankHung, ranks, what)
    }

    fn named(&self, ranks: &[usize]) -> String {
        named(ranks, self.hosts)
    }
}

fn some_of(names: &[String]) -> String {
    first_of(names, 8)
}

/// `rank 3`, `ranks 0-7, 12`. They are in order.
pub fn listed(ranks: &[usize]) -> String {
    let run = |run: &[usize]| match run {
        [first, _, .., last] => vec![format!("{first}-{last}")],
        few => few.iter().map(usize::to_string).collect(),
    };
    let runs: Vec<String> = ranks.chunk_by(|left, right| left + 1 == *right).flat_map(run).collect();
    format!("rank{} {}", if ranks.len() == 1 { "" } else { "s" }, some_of(&runs))
}

/// `rank 3 on node-7`. `hosts` has that of each rank, or is empty.
pub fn named(ranks: &[usize], hosts: &[String]) -> String {
    let hosts = distinct(ranks.iter().filter_map(|rank| hosts.get(*rank).cloned()));
    if hosts.is_empty() { listed(ranks) } else { format!("{} on {}", listed(ranks), some_of(&hosts)) }
}

/// The same to open a sentence, for ranks in any order.
pub fn subject(ranks: &[usize], hosts: &[String]) -> String {
    capitalised(&named(&ranks.iter().copied().sorted().collect_vec(), hosts))
}

/// `n1, n2`, cut short where there are many.
pub fn host_list(hosts: impl IntoIterator<Item = String>) -> String {
    some_of(&distinct(hosts))
}

#[cfg(test)]
mod tests {
    use super::State::{Asleep, Died, Failed, Waiting, Working};
    use super::*;

    fn blamed(states: [Option<(State, u64)>; 4], unreachable: &[usize]) -> (Vec<usize>, String) {
        let answers =
            states.map(|state| state.map(|(state, batches)| Answer { batches, ..Answer::new(state) }));
        let hosts = ["a", "a", "b", "b"].map(String::from);
        let (finding, ranks) =
            LivenessCheck { answers: &answers, hosts: &hosts, unreachable, doing: "x" }.verdict();
        (ranks, finding.message)
    }

    #[test]
    fn a_death_or_a_silence_outranks_the_errors_that_it_causes() {
        let reset = || Some((Failed("reset".into()), 0));
        let (ranks, message) = blamed([reset(), reset(), Some((Died("was killed".into()), 0)), None], &[]);
        assert_eq!((ranks, message.as_str()), (vec![2], "The job ended during x: rank 2 on b was killed."));
        assert_eq!(blamed([reset(), reset(), None, None], &[]).0, [2, 3]);
        assert_eq!(blamed([Some((Working, 0)), reset(), None, None], &[2, 3]).0, [1]);
    }

    #[test]
    fn a_hang_is_put_down_to_those_who_are_behind_and_then_to_those_asleep() {
        let of = |states: [(State, u64); 4]| blamed(states.map(Some), &[]).0;
        assert_eq!(of([(Waiting, 0), (Working, 5), (Working, 4), (Working, 5)]), [2]);
        assert_eq!(of([(Working, 4), (Asleep, 4), (Working, 4), (Waiting, 0)]), [1]);
        assert_eq!(of([(Waiting, 0), (Working, 4), (Waiting, 0), (Working, 4)]), [1, 3]);
    }

    #[test]
    fn ranks_are_listed_in_runs() {
        assert_eq!([listed(&[3]), listed(&[0, 1, 2, 3, 7, 8])], ["rank 3", "ranks 0-3, 7, 8"]);
    }
}
