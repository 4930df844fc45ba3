//! A job of several processes, started by the user's own launcher. Every rank runs [`run`].

mod builder;
mod communicator;
mod exchanges;
mod folder;
mod handle;
mod job_dir;
mod launcher;
mod layout;
mod liveness;
mod nodes;
mod pairs;
mod rendezvous;
mod scaling;
pub mod search;
mod serve;
mod timing;
mod tracing;
mod watch;

pub use communicator::Bootstrap;
pub use launcher::Launch;
pub use serve::serve;

use crate::base::units::Seconds;
use crate::device::backend::DeviceInfo;
use crate::domain::finding::Code;
use crate::domain::record::cluster::Cluster;
use crate::domain::record::{Finding, Host, Record, Severity};
use crate::measure::runner::{Observer, RunOptions, Workers};
use builder::RecordBuilder;
use communicator::Communicator;
use layout::Layout;
use liveness::{Answer, LivenessCheck, State};
use watch::{Stop, poll};

const INCOMPLETE: u8 = 3;

pub type Discover<'a> = dyn Fn(&Host) -> anyhow::Result<(Vec<DeviceInfo>, Vec<Finding>)> + Sync + 'a;

pub struct Commission<'a> {
    pub launch: &'a Launch,
    pub bootstrap: &'a Bootstrap,
    pub options: &'a RunOptions,
    pub workers: &'a Workers,
    pub host: Host,
    /// The devices to measure on this node.
    pub discover: &'a Discover<'a>,
    /// Why this rank cannot go ahead. It is told once all have met, so that none is left waiting.
    pub objection: Option<String>,
}

/// One rank's part in the job, which each step works on.
struct Job<'a, 'b> {
    commission: &'b Commission<'a>,
    comm: Box<Communicator<'a>>,
    builder: RecordBuilder<'b>,
    layout: Layout,
    /// What this node has measured, and rank 0 does not have yet.
    unsent: Option<Record>,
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
    comm: Box<Communicator<'a>>,
    is_broken: bool,
}

impl Dismissal<'_> {
    pub fn dismiss(mut self, status: u8) {
        const TIME_TO_READ: Seconds = Seconds(0.3);
        if !self.is_broken {
            return self.comm.disband();
        }
        if let Some(job_dir) = &self.comm.watch.job_dir {
            job_dir.close(status);
            std::thread::sleep(TIME_TO_READ.duration());
            job_dir.remove();
        }
        self.comm.abandon();
    }
}

/// `observer` is rank 0's.
pub fn run<'a>(commission: &Commission<'a>, observer: Option<&dyn Observer>) -> Ending<'a> {
    let Commission { launch, workers, .. } = *commission;
    let comm = Box::new(Communicator::new(launch, workers));
    let cluster = Cluster { launcher: Some(launch.launcher.to_string()), ..Cluster::default() };
    let builder = RecordBuilder::new(observer, commission.host.clone(), cluster);
    let mut job = Job { commission, comm, builder, layout: Layout::default(), unsent: None };
    let outcome = conduct(&mut job);
    let Job { mut comm, mut builder, unsent, .. } = job;
    let is_broken = match outcome {
        Err(Stop::Unfit(why)) => return Ending::Unfit(why),
        Err(Stop::Broken(error)) => {
            let own = Answer { results: unsent.map(Box::new), ..comm.account_of(&error) };
            if launch.rank > 0 {
                let ending = report_liveness(&comm, &builder, own);
                comm.abandon();
                return ending;
            }
            check_liveness(&comm, &mut builder, own);
            true
        }
        Ok(()) if launch.rank == 0 => false,
        ended => {
            comm.disband();
            return match ended {
                Err(Stop::Refused(why)) if launch.rank == 0 => Ending::Refused(why),
                // The launcher's status is then that of rank 0.
                _ => Ending::Follower(0, None),
            };
        }
    };
    Ending::Record(Box::new(builder.record()), Dismissal { comm, is_broken })
}

fn conduct(job: &mut Job) -> Result<(), Stop> {
    job.comm.meet(job.commission.bootstrap)?;
    job.builder.cluster.mpi.clone_from(&job.comm.library);
    job.builder.job_dir.clone_from(&job.comm.watch.job_dir);
    let nodes = nodes::greet(job)?;
    let survey = nodes::survey(job, &nodes)?;
    nodes::benchmark(job, survey)?;
    let Job { commission, comm, layout, .. } = job;
    if layout.players().count() < 2 {
        return Ok(());
    }
    if layout.uses_gpus {
        comm.doing = "the opening of the GPUs".into();
        let own = layout.players().find(|player| player.rank == comm.launch.rank);
        let own = own.map(|player| std::slice::from_ref(&player.device));
        comm.open_gpu(own.map(|device| commission.workers.setup(&layout.backend, device)))?;
        comm.decide((), drop)?;
    }
    // Pairs come first: a rank that hangs there holds up only its partner, and so is easier to name.
    let mut wrong_exchanges = pairs::measure(job)?;
    wrong_exchanges.extend(scaling::measure(job)?);
    Ok(tracing::trace(job, &wrong_exchanges)?)
}

fn time_to_answer(comm: &Communicator) -> Seconds {
    Seconds((comm.timeout.0 / 2.0).clamp(2.0, 60.0))
}

fn check_liveness(comm: &Communicator, builder: &mut RecordBuilder, own: Answer) {
    /// Open MPI follows its SIGTERM with SIGKILL after a second.
    const AFTER_A_SIGNAL: Seconds = Seconds(0.4);
    let Some(job_dir) = &comm.watch.job_dir else {
        return builder.add_findings([alone(comm, builder, own)]);
    };
    job_dir.raise_alarm();
    let mut answers = vec![None; comm.launch.size];
    let timeout =
        if matches!(own.state, State::Interrupted(_)) { AFTER_A_SIGNAL } else { time_to_answer(comm) };
    answers[0] = Some(own);
    poll(timeout, || {
        job_dir.collect(&mut answers);
        (answers.iter().flatten().count() + comm.unreachable.len() >= answers.len()).then_some(())
    });
    for (rank, answer) in answers.iter_mut().enumerate() {
        if let Some(results) = answer.as_mut().and_then(|answer| answer.results.take()) {
            builder.set_local(rank, *results);
        }
    }
    let Communicator { unreachable, doing, .. } = comm;
    let check = LivenessCheck { answers: &answers, hosts: &builder.hosts, unreachable, doing };
    let (mut finding, ranks) = check.verdict();
    let devices = ranks.iter().filter_map(|rank| builder.cluster.ranks.get(*rank)?.device.clone());
    finding.devices = crate::base::grouping::distinct(devices);
    builder.add_findings([finding]);
}

fn report_liveness<'a>(comm: &Communicator, builder: &RecordBuilder, own: Answer) -> Ending<'a> {
    let rank = comm.launch.rank;
    let is_cause = matches!(own.state, State::Died(_) | State::Failed(_));
    let Some(job_dir) = &comm.watch.job_dir else {
        let news = is_cause.then(|| alone(comm, builder, own).message);
        // Rank 0 may be about to save.
        std::thread::sleep(time_to_answer(comm).duration());
        return Ending::Follower(INCOMPLETE, news);
    };
    job_dir.answer(rank, &own);
    job_dir.raise_alarm();
    let timeout = time_to_answer(comm) * 2.0 + Seconds(0.2 * comm.launch.size as f64);
    let status = poll(timeout, || job_dir.closing_status().or((!job_dir.is_visible()).then_some(INCOMPLETE)));
    if status.is_none() && rank == 1 {
        job_dir.remove();
        let first = liveness::named(&[0], &builder.hosts);
        let news = format!(
            "The job ended during {}: {first} died or hung. Its record has what had finished.",
            comm.doing
        );
        return Ending::Follower(INCOMPLETE, Some(news));
    }
    // Rank 0 clears the folder away, or else rank 1 speaks, before this exit makes the launcher end them.
    poll(Seconds(2.0), || (!job_dir.is_visible()).then_some(()));
    Ending::Follower(status.unwrap_or(INCOMPLETE), None)
}

/// The account of a rank that cannot hear the others.
fn alone(comm: &Communicator, builder: &RecordBuilder, own: Answer) -> Finding {
    let who = liveness::named(&[comm.launch.rank], &builder.hosts);
    let (code, what) = match own.state {
        State::Died(how) => (Code::RankDied, format!("{who} {how}")),
        State::Failed(why) => (Code::RankFailed, format!("for {who}, {why}")),
        State::Interrupted(signal) => (Code::Interrupted, format!("it was interrupted by {signal}")),
        _ => (Code::RankHung, format!("{who} made no progress for {}", own.waited.unwrap_or(comm.timeout))),
    };
    let stop = if what.ends_with('?') { "" } else { "." };
    let message = format!("The job ended during {}: {what}{stop}", comm.doing);
    Finding::new(code, Severity::Incomplete, &[], message)
}
