//! Carries out a plan through worker processes, so that a hang or a crash costs one measurement.

use std::collections::HashMap;
use std::sync::{Arc, Barrier, mpsc};

use super::link::{Link, Workers};
use super::measure::{Outcome, Phase};
use super::plan::{Job, Lane, Schedule, Target};
use super::process::News;
use super::protocol::{Reply, Request};
use super::sizes::Role;
use crate::base::stats;
use crate::domain::record::Finding;
use crate::measure::bench::Case;

/// A number is that of a job in [`Schedule::jobs`].
pub enum Event {
    Progress(usize, Phase),
    /// With the case that was run, which for a finalist is not known in advance.
    Finished(usize, Case, Box<Outcome>),
    Fault(Finding),
}

/// A lane, the number of its first job, and where the lanes of its stage meet.
type Assignment<'a> = (&'a Lane, usize, Arc<Barrier>);

/// Runs every job, the lanes of a stage side by side. `observe` sees each job finish exactly once.
pub fn supervise(plan: &Schedule, workers: &Workers, mut observe: impl FnMut(Event)) {
    std::thread::scope(|scope| {
        // One thread for each target owns its worker from first use to last.
        let mut drivers = HashMap::new();
        let (events, news) = mpsc::channel();
        let mut next_job = 0;
        for (number, stage) in plan.stages.iter().enumerate() {
            let (first_job, meeting) = (next_job, Arc::new(Barrier::new(stage.len())));
            for lane in stage {
                let (assignments, _) = drivers.entry(&lane.target).or_insert_with(|| {
                    let (assignments, work) = mpsc::channel::<Assignment>();
                    let (mut link, events) = (Link::new(&lane.target, workers), events.clone());
                    (
                        assignments,
                        scope.spawn(move || work.iter().for_each(|lane| run_lane(&mut link, lane, &events))),
                    )
                });
                let _ = assignments.send((lane, next_job, meeting.clone()));
                next_job += lane.jobs.len();
            }
            let mut unfinished = next_job - first_job;
            while unfinished > 0
                && let Ok(event) = news.recv()
            {
                unfinished -= usize::from(matches!(event, Event::Finished(..)));
                observe(event);
            }
            // A device in exclusive mode admits the next worker only once the last one is gone.
            let is_needed = |target: &Target| {
                plan.stages[number + 1..].iter().flatten().any(|lane| lane.target == *target)
            };
            let ending: Vec<_> =
                drivers.extract_if(|target, _| !is_needed(target)).map(|(_, (_, thread))| thread).collect();
            ending.into_iter().for_each(|thread| drop(thread.join()));
            news.try_iter().for_each(&mut observe);
        }
    });
}

fn run_lane(link: &mut Link, (lane, first, meeting): Assignment, events: &mpsc::Sender<Event>) {
    let mut scouted = Vec::new();
    for (number, job) in (first..).zip(&lane.jobs) {
        let case = chosen_case(job, &mut scouted);
        let in_step = matches!(job.role, Role::InStep(_));
        let mut has_met = !in_step;
        let mut on_news = |news| match news {
            News::Progress(phase) => drop(events.send(Event::Progress(number, phase))),
            News::Fault(finding) => drop(events.send(Event::Fault(finding))),
            News::Burning(_) | News::Killed(_) => {}
            News::Ready => {
                meeting.wait();
                has_met = true;
            }
        };
        let request = Request::Measure { case, sampling: job.sampling, in_step };
        let outcome = link.ask(&request, job.patience, &mut on_news, |reply| match reply {
            Reply::Measured(outcome) => Some(*outcome),
            _ => None,
        });
        // A lane that failed early must not keep the others waiting.
        if !has_met {
            meeting.wait();
        }
        if let (Role::Scout, Ok(timings)) = (job.role, &outcome) {
            let rates: Vec<f64> = timings.sustained.iter().map(|time| case.counted() / time.0).collect();
            scouted.extend(stats::median(&rates).map(|rate| (case, rate)));
        }
        let _ = events.send(Event::Finished(number, case, Box::new(outcome)));
    }
}

/// A finalist is the fastest scout of its benchmark that has not been one yet.
fn chosen_case(job: &Job, scouted: &mut Vec<(Case, f64)>) -> Case {
    if job.role != Role::Finalist {
        return job.case;
    }
    scouted.retain(|(case, _)| case.benchmark() == job.case.benchmark());
    scouted.sort_by(|left, right| left.1.total_cmp(&right.1));
    scouted.pop().map_or(job.case, |(case, _)| case)
}
