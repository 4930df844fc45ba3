//! The whole answer, from how a cluster fails and how its job is run.

use anyhow::ensure;
use serde::Serialize;
use strum::VariantArray;

use super::estimate::Estimate;
use super::goodput::{chip_hours, daly, young};
use super::history::History;
use super::job::{Job, Shares};
use super::scheme::{Costs, Mode, Scheme};
use super::simulation;
use super::spares::Pool;
use crate::analysis::planning::assumptions::Assumptions;
use crate::base::units::Seconds;

const POINT: f64 = 0.01;
/// With an MTBF of this many checkpoint times or fewer, goodput is the simulation's.
const NEAR: f64 = 5.0;

/// How often a cluster of one size fails.
pub struct Failures {
    pub estimate: Estimate,
    pub confidence: f64,
    pub chips: Option<u64>,
    pub chips_per_node: u64,
    pub history: Option<History>,
    pub notes: Vec<String>,
}

/// How the job is run.
pub struct Policy {
    pub scale_to: Option<u64>,
    pub mode: Mode,
    pub costs: Costs,
    /// From the start of one checkpoint to the start of the next.
    pub every: Option<Seconds>,
    pub stragglers: f64,
    pub spares: Option<u64>,
    pub repair: Option<Seconds>,
    pub price_per_chip_hour: Option<f64>,
    pub seed: u64,
}

#[derive(Debug, Serialize)]
pub struct Plan {
    pub chips: Option<u64>,
    pub mtbf_seconds: Seconds,
    pub mtbf_chip_hours: Option<f64>,
    /// Nothing failed, so the MTBF and the goodput are the least that the data allow.
    pub mtbf_is_lower_bound: bool,
    pub mtbf_interval: Option<Interval>,
    pub scaled_from: Option<Observed>,
    pub young_seconds: Seconds,
    pub daly_seconds: Seconds,
    /// On a day without failures.
    pub checkpoint_seconds_per_day: Seconds,
    pub checkpoint_chip_hours_per_day: Option<f64>,
    pub mode: Mode,
    pub goodput: f64,
    pub goodput_basis: Basis,
    /// By the formula, at the interval that would have been chosen in place of a given one.
    pub goodput_at_best_interval: Option<f64>,
    /// With the trace's own times between failures.
    pub replayed_goodput: Option<f64>,
    /// As a share of all chips that are paid for, spares included.
    pub paid_goodput: Option<f64>,
    pub modes: Vec<Outcome>,
    pub best_spares: Option<Spares>,
    pub point_chip_hours_per_day: Option<f64>,
    pub point_cost_per_day: Option<f64>,
    pub history: Option<History>,
    pub assumptions: Assumptions,
    pub notes: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Interval {
    pub confidence: f64,
    pub low_seconds: Seconds,
    pub high_seconds: Option<Seconds>,
    pub low_chip_hours: Option<f64>,
    pub high_chip_hours: Option<f64>,
}

#[derive(Debug, Serialize)]
pub struct Observed {
    pub chips: u64,
    pub mtbf_seconds: Seconds,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Basis {
    Formula,
    Simulation,
}

#[derive(Debug, Serialize)]
pub struct Outcome {
    pub mode: Mode,
    /// The work between two checkpoints.
    pub interval_seconds: Seconds,
    pub stall_seconds: Seconds,
    #[serde(flatten)]
    pub shares: Shares,
    pub formula_goodput: f64,
    pub simulated_goodput: f64,
    #[serde(skip)]
    pub job: Job,
}

#[derive(Debug, Serialize)]
pub struct Spares {
    pub nodes: u64,
    pub paid_goodput: f64,
}

pub fn plan(failures: Failures, policy: &Policy, assumptions: Assumptions) -> anyhow::Result<Plan> {
    let Failures { estimate: observed, confidence, chips_per_node, history, notes, .. } = failures;
    let projection = failures.chips.zip(policy.scale_to);
    let estimate = projection.map_or(observed, |(from, to)| observed.projected(from, to));
    let (mtbf, chips) = (estimate.mtbf, policy.scale_to.or(failures.chips));
    let in_chip_hours = |time: Seconds| chips.map(|chips| chip_hours(time, chips));

    let basis = if mtbf <= policy.costs.checkpoint * NEAR { Basis::Simulation } else { Basis::Formula };
    let job = policy.chosen_job(mtbf)?;
    let job_in = |mode| if mode == policy.mode { job } else { policy.best_job(mode, mtbf) };
    let outcome = |&mode| outcome(mode, job_in(mode), basis, policy.seed);
    let modes: Vec<Outcome> = Mode::VARIANTS.iter().map(outcome).collect();
    let goodput = modes[policy.mode as usize].shares.goodput;

    let paid_chips = |spares: u64| chips.map(|chips| chips + spares * chips_per_node);
    let working_share = |spares: u64| Some(chips? as f64 / paid_chips(spares)? as f64);
    let best_spares = policy.repair.zip(chips).and_then(|(repair, chips)| {
        let pool = Pool::best(mtbf, repair, chips as f64 / chips_per_node as f64);
        let goodput = Job { pool: Some(pool), ..job }.by_formula().goodput;
        Some(Spares { nodes: pool.spares, paid_goodput: goodput * working_share(pool.spares)? })
    });
    let point = paid_chips(policy.spares.unwrap_or(0)).map(|chips| chip_hours(Seconds::DAY * POINT, chips));
    let saving = Seconds::DAY * (job.scheme.stall / job.scheme.cycle());
    // Bursts belong to the fleet that had them, and do not scale.
    let gaps =
        history.as_ref().map(|history| &history.gaps).filter(|gaps| gaps.len() > 1 && projection.is_none());
    Ok(Plan {
        chips,
        mtbf_seconds: mtbf,
        mtbf_chip_hours: in_chip_hours(mtbf),
        mtbf_is_lower_bound: estimate.is_lower_bound(),
        mtbf_interval: estimate.low.map(|low| Interval {
            confidence,
            low_seconds: low,
            high_seconds: estimate.high,
            low_chip_hours: in_chip_hours(low),
            high_chip_hours: estimate.high.and_then(in_chip_hours),
        }),
        scaled_from: projection.map(|(chips, _)| Observed { chips, mtbf_seconds: observed.mtbf }),
        young_seconds: young(mtbf, job.scheme.stall),
        daly_seconds: daly(mtbf, job.scheme.stall),
        checkpoint_seconds_per_day: saving,
        checkpoint_chip_hours_per_day: in_chip_hours(saving),
        mode: policy.mode,
        goodput,
        goodput_basis: basis,
        goodput_at_best_interval: policy
            .every
            .map(|_| policy.best_job(policy.mode, mtbf).by_formula().goodput),
        replayed_goodput: gaps.map(|gaps| simulation::replayed(&job, policy.seed, gaps).goodput),
        paid_goodput: policy.spares.and_then(working_share).map(|share| goodput * share),
        modes,
        best_spares,
        point_chip_hours_per_day: point,
        point_cost_per_day: point.zip(policy.price_per_chip_hour).map(|(hours, price)| hours * price),
        history,
        assumptions,
        notes,
    })
}

impl Policy {
    fn best_job(&self, mode: Mode, mtbf: Seconds) -> Job {
        let pool = self.spares.zip(self.repair).map(|(spares, repair)| Pool { spares, repair });
        Job { mtbf, scheme: Scheme::best(mode, &self.costs, mtbf), pool, stragglers: self.stragglers }
    }

    fn chosen_job(&self, mtbf: Seconds) -> anyhow::Result<Job> {
        let job = self.best_job(self.mode, mtbf);
        let (Some(every), stall) = (self.every, job.scheme.stall) else { return Ok(job) };
        ensure!(
            every > stall,
            "a checkpoint that stops training for {stall} every {every} leaves no time for work. Raise --every."
        );
        Ok(job.with_interval(Seconds(every.0 - stall.0)))
    }
}

fn outcome(mode: Mode, job: Job, basis: Basis, seed: u64) -> Outcome {
    let (by_formula, simulated) = (job.by_formula(), simulation::at_random(&job, seed));
    Outcome {
        mode,
        interval_seconds: job.scheme.interval,
        stall_seconds: job.scheme.stall,
        shares: if basis == Basis::Simulation { simulated } else { by_formula },
        formula_goodput: by_formula.goodput,
        simulated_goodput: simulated.goodput,
        job,
    }
}
