//! A job of several processes, started by the user's own launcher. Every rank runs [`run`].

mod board;
mod exchanges;
mod folder;
mod helper;
mod launcher;
mod layout;
mod ledger;
pub mod member;
mod nodes;
mod pairs;
mod rendezvous;
mod roll_call;
mod scaling;
pub mod search;
mod team;
mod timing;
mod tracing;
mod watch;

pub use launcher::Launch;
pub use ledger::Observer;
pub use team::Meeting;

use crate::base::units::Seconds;
use crate::device::backend::{DeviceInfo, Setup, cuda};
use crate::domain::finding::Code;
use crate::domain::record::cluster::Cluster;
use crate::domain::record::{Finding, Host, Record, Severity};
use crate::measure::runner::{RunOptions, Workers};
use ledger::Ledger;
use roll_call::{Answer, RollCall, State};
use team::Team;
use watch::{Stop, poll};

const INCOMPLETE: u8 = 3;

pub type Discover<'a> = dyn Fn(&Host) -> anyhow::Result<(Vec<DeviceInfo>, Vec<Finding>)> + Sync + 'a;

pub struct Commission<'a> {
    pub launch: &'a Launch,
    pub meeting: &'a Meeting,
    pub order: &'a RunOptions,
    pub workers: &'a Workers,
    pub host: Host,
    /// The devices to measure on this node.
    pub discover: &'a Discover<'a>,
    /// Why this rank cannot go ahead. It is told once all have met, so that none is left waiting.
    pub objection: Option<String>,
}

/// How the job ends for one rank.
pub enum Ending<'a> {
    /// On rank 0: the record, not yet judged. The others wait until it is dismissed.
    Record(Box<Record>, Dismissal<'a>),
    /// On rank 0: bad input.
    Refused(String),
    /// This rank could not join, and the others may not know.
    Unfit(String),
    /// On another rank: its exit status, and what rank 0 has not been able to say.
    Follower(u8, Option<String>),
}

/// A launcher kills all ranks when one exits with an error, so none does before the record is out.
pub struct Dismissal<'a> {
    team: Box<Team<'a>>,
    is_broken: bool,
}

impl Dismissal<'_> {
    pub fn dismiss(mut self, status: u8) {
        const TIME_TO_READ: Seconds = Seconds(0.3);
        if !self.is_broken {
            return self.team.disband();
        }
        if let Some(board) = &self.team.watch.board {
            board.close(status);
            std::thread::sleep(TIME_TO_READ.duration());
            board.remove();
        }
        self.team.abandon();
    }
}

/// `observer` is rank 0's.
pub fn run<'a>(commission: &Commission<'a>, observer: Option<&dyn Observer>) -> Ending<'a> {
    let Commission { launch, workers, .. } = *commission;
    let mut team = Box::new(Team::new(launch, workers));
    let cluster = Cluster { launcher: Some(launch.launcher.name().into()), ..Cluster::default() };
    let (mut ledger, mut unsent) = (Ledger::new(observer, commission.host.clone(), cluster), None);
    let is_broken = match conduct(&mut team, &mut ledger, commission, &mut unsent) {
        Err(Stop::Unfit(why)) => return Ending::Unfit(why),
        Err(Stop::Broken(trouble)) => {
            let own = Answer { results: unsent.map(Box::new), ..team.account_of(&trouble) };
            if launch.rank > 0 {
                let ending = answer_the_roll(&team, &ledger, own);
                team.abandon();
                return ending;
            }
            call_the_roll(&team, &mut ledger, own);
            true
        }
        Ok(()) if launch.rank == 0 => false,
        ended => {
            team.disband();
            return match ended {
                Err(Stop::Refused(why)) if launch.rank == 0 => Ending::Refused(why),
                // The launcher's status is then that of rank 0.
                _ => Ending::Follower(0, None),
            };
        }
    };
    Ending::Record(Box::new(ledger.record()), Dismissal { team, is_broken })
}

fn conduct(
    team: &mut Team,
    ledger: &mut Ledger,
    commission: &Commission,
    unsent: &mut Option<Record>,
) -> Result<(), Stop> {
    team.meet(commission.meeting)?;
    ledger.cluster.mpi.clone_from(&team.library);
    ledger.board.clone_from(&team.watch.board);
    let nodes = nodes::greet(team, ledger, commission)?;
    let (survey, layout) = nodes::survey(team, ledger, commission, &nodes)?;
    nodes::benchmark(team, ledger, commission, survey, unsent)?;
    if layout.players().count() < 2 {
        return Ok(());
    }
    if layout.uses_gpus {
        team.doing = "the opening of the GPUs".into();
        let own = layout.players().find(|player| player.rank == team.launch.rank);
        team.open_gpu(own.map(|player| Setup {
            backend: cuda::NAME.into(),
            devices: vec![player.device.clone()],
            libraries: commission.workers.libraries.clone(),
            timeout: team.timeout,
        }))?;
        team.decide((), drop)?;
    }
    // Pairs come first: a rank that hangs there holds up only its partner, and so is easier to name.
    let mut mishaps = pairs::measure(team, ledger, commission.order, &layout)?;
    mishaps.extend(scaling::measure(team, ledger, commission.order, &layout)?);
    Ok(tracing::trace(team, ledger, commission.order, &layout, &mishaps)?)
}

fn time_to_answer(team: &Team) -> Seconds {
    Seconds((team.timeout.0 / 2.0).clamp(2.0, 60.0))
}

fn call_the_roll(team: &Team, ledger: &mut Ledger, own: Answer) {
    /// Open MPI follows its SIGTERM with SIGKILL after a second.
    const AFTER_A_SIGNAL: Seconds = Seconds(0.4);
    let Some(board) = &team.watch.board else {
        return ledger.add_findings([alone(team, ledger, own)]);
    };
    board.raise_alarm();
    let mut answers = vec![None; team.launch.size];
    let patience =
        if matches!(own.state, State::Interrupted(_)) { AFTER_A_SIGNAL } else { time_to_answer(team) };
    answers[0] = Some(own);
    poll(patience, || {
        board.collect(&mut answers);
        (answers.iter().flatten().count() + team.deaf.len() >= answers.len()).then_some(())
    });
    for (rank, answer) in answers.iter_mut().enumerate() {
        answer
            .as_mut()
            .and_then(|answer| answer.results.take())
            .into_iter()
            .for_each(|own| ledger.set_local(rank, *own));
    }
    let (mut finding, ranks) =
        RollCall { answers: &answers, hosts: &ledger.hosts, deaf: &team.deaf, doing: &team.doing }.verdict();
    let devices = ranks.iter().filter_map(|rank| ledger.cluster.ranks.get(*rank)?.device.clone());
    finding.devices = crate::base::grouping::distinct(devices);
    ledger.add_findings([finding]);
}

fn answer_the_roll<'a>(team: &Team, ledger: &Ledger, own: Answer) -> Ending<'a> {
    let rank = team.launch.rank;
    let is_cause = matches!(own.state, State::Died(_) | State::Failed(_));
    let Some(board) = &team.watch.board else {
        let news = is_cause.then(|| alone(team, ledger, own).message);
        // Rank 0 may be about to save.
        std::thread::sleep(time_to_answer(team).duration());
        return Ending::Follower(INCOMPLETE, news);
    };
    board.answer(rank, &own);
    board.raise_alarm();
    let patience = time_to_answer(team) * 2.0 + Seconds(0.2 * team.launch.size as f64);
    let status = poll(patience, || board.closing_status().or((!board.is_visible()).then_some(INCOMPLETE)));
    if status.is_none() && rank == 1 {
        board.remove();
        let first = roll_call::named(&[0], &ledger.hosts);
        let news = format!(
            "The job ended during {}: {first} died or hung. Its record has what had finished.",
            team.doing
        );
        return Ending::Follower(INCOMPLETE, Some(news));
    }
    // Rank 0 clears the folder away, or else rank 1 speaks, before this exit makes the launcher end them.
    poll(Seconds(2.0), || (!board.is_visible()).then_some(()));
    Ending::Follower(status.unwrap_or(INCOMPLETE), None)
}

/// The account of a rank that cannot hear the others.
fn alone(team: &Team, ledger: &Ledger, own: Answer) -> Finding {
    let who = roll_call::named(&[team.launch.rank], &ledger.hosts);
    let (code, what) = match own.state {
        State::Died(how) => (Code::RankDied, format!("{who} {how}")),
        State::Failed(why) => (Code::RankFailed, format!("for {who}, {why}")),
        State::Interrupted(signal) => (Code::Interrupted, format!("it was interrupted by {signal}")),
        _ => (Code::RankHung, format!("{who} made no progress for {}", own.waited.unwrap_or(team.timeout))),
    };
    let stop = if what.ends_with('?') { "" } else { "." };
    Finding::new(
        code,
        Severity::Incomplete,
        &[],
        format!("The job ended during {}: {what}{stop}", team.doing),
    )
}
