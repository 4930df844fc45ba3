//! One job's rates, from what its log says and what the user adds. Nothing is assumed.

use anyhow::{bail, ensure};

use super::Given;
use super::jobs::Job;
use super::step::Step;
use crate::base::stats::median;
use crate::base::units::{FlopRate, Flops, Seconds, TokenRate, significant};
use crate::domain::model::Convention;
use crate::domain::record::training::Run;

const MOST_SAMPLES: usize = 200;

pub struct Figures {
    pub run: Run,
    pub seq: Option<u32>,
    /// Tokens per second per chip of steady steps, evenly spread.
    pub samples: Vec<f64>,
    /// The log's own count.
    pub logged_flops_per_token: Option<Flops>,
}

/// The size of a job, as far as it is known.
struct Setup {
    chips: Option<f64>,
    /// A log counts devices, and some chips show as several.
    devices_per_chip: f64,
    seq: Option<f64>,
    batch: Option<f64>,
}

impl Setup {
    fn tokens(&self, step: &Step) -> Option<f64> {
        step.tokens.or_else(|| Some(step.batch.or(self.batch)? * self.seq?))
    }

    /// From a device's rate, or else from the amount in a whole step.
    fn per_chip(&self, step: &Step, rate: Option<f64>, amount: Option<f64>) -> Option<f64> {
        rate.map(|rate| rate * self.devices_per_chip).or_else(|| Some(amount? / step.seconds? / self.chips?))
    }
}

pub fn of(job: &Job, given: &Given, devices_per_chip: u32) -> anyhow::Result<Figures> {
    let stats = &job.history.stats;
    let cause = if job.ran_out_of_memory { "The job ran out of memory." } else { "Train for more steps." };
    ensure!(
        stats.steady.count >= stats.lines.min(2),
        "{} has no steady state: {} is past warm-up, of {} logged. {cause}",
        job.name,
        if stats.steady.count == 0 { "no step" } else { "only one step" },
        stats.lines,
    );
    let all =
        |figure: &dyn Fn(&Step) -> Option<f64>| stats.steady.items().filter_map(figure).collect::<Vec<_>>();
    let per_chip = |is_of_chips: bool| if is_of_chips { 1.0 } else { f64::from(devices_per_chip) };
    let logged_chips = job.info.devices.map(|devices| f64::from(devices) / per_chip(job.info.counts_chips));
    let setup = Setup {
        chips: agreed(job, "--chips", logged_chips, job.chips)?,
        devices_per_chip: per_chip(job.info.has_rates_of_chips),
        seq: agreed(job, "--seq", job.info.seq.map(f64::from), given.seq)?,
        batch: agreed(job, "--batch", median(&all(&|step| step.batch)), job.batch)?,
    };
    let step_seconds = median(&all(&|step| step.seconds)).map(Seconds);
    let rates = all(&|step| setup.per_chip(step, step.token_rate, setup.tokens(step)));
    let Some(rate) = median(&rates) else { bail!(lacking(job, &setup, step_seconds)) };

    let logged_flops = median(&all(&|step| setup.per_chip(step, step.flop_rate, step.flops)));
    let logged_flops_per_token = logged_flops.map(|flops| Flops(flops / rate));
    let convention = given.convention.unwrap_or(Convention::Palm);
    let counted = given.model.as_ref().zip(setup.seq).map(|(model, seq)| {
        (model.training_flops_per_token(convention, seq as u64), convention.name().to_owned())
    });
    // A log's own count may not stand in for the convention that was asked for.
    let logged = logged_flops_per_token.filter(|_| given.convention.is_none());
    let counted = counted.or(logged.map(|flops| (flops, format!("{}, as logged", job.format.convention))));
    let run = Run {
        chips: setup.chips.map(|chips| chips.ceil() as u32),
        logs: job.logs,
        global_batch: setup.batch,
        first_step: if stats.is_of_steps() { stats.first_step } else { 1 },
        last_step: stats.last_step,
        logged_steps: stats.lines,
        duplicate_lines: job.history.duplicates,
        warm_up_until: stats.warm_up_until,
        warm_up_steps: stats.warm_up_lines,
        falsely_short_steps: stats.falsely_short,
        steady_steps: stats.steady.count,
        includes_warm_up: !stats.is_of_steps(),
        step_seconds,
        tokens_per_second_per_chip: TokenRate(rate),
        flops_per_chip: counted.as_ref().map(|(flops, _)| FlopRate(flops.0 * rate)),
        flops_per_token: counted.as_ref().map(|(flops, _)| *flops),
        convention: counted.map(|(_, name)| name),
        logged_mfu: median(&all(&|step| step.mfu)).filter(|mfu| *mfu <= 1.0),
        goodput: stats.goodput(),
        restarts: stats.restarts.clone(),
        timeline: stats.timeline.points(),
        ..Run::default()
    };
    let samples = rates.iter().copied().step_by(rates.len().div_ceil(MOST_SAMPLES)).collect();
    Ok(Figures { run, seq: setup.seq.map(|seq| seq as u32), samples, logged_flops_per_token })
}

/// A flag adds to the log, and may not contradict it.
fn agreed(job: &Job, flag: &str, logged: Option<f64>, given: Option<u32>) -> anyhow::Result<Option<f64>> {
    let given = given.map(f64::from);
    if let Some((logged, given)) = logged.zip(given) {
        ensure!(
            (logged - given).abs() < 0.5,
            "{flag} is {given}, but {} says {}. Leave the flag out, or correct it.",
            job.name,
            significant(logged)
        );
    }
    Ok(logged.or(given))
}

/// What the log does give, and the flags that would make a rate of it.
fn lacking(job: &Job, setup: &Setup, step_seconds: Option<Seconds>) -> String {
    let counts_tokens = job.history.stats.steady.items().any(|step| step.tokens.is_some());
    let needs = [
        setup.chips.is_none().then_some(("the number of chips", "--chips N")),
        (setup.seq.is_none() && !counts_tokens).then_some(("the sequence length", "--seq N")),
        (setup.batch.is_none() && !counts_tokens).then_some(("the global batch in sequences", "--batch N")),
    ];
    let (figures, flags): (Vec<_>, Vec<_>) = needs.into_iter().flatten().unzip();
    let Some(step_seconds) = step_seconds.filter(|_| !flags.is_empty()) else {
        return format!(
            "{} has no step with both a time and a size. Check that its time stamps advance.",
            job.name
        );
    };
    let batch = setup.batch.map(|batch| format!(" at a global batch of {}", significant(batch)));
    format!(
        "{} gives {step_seconds} a step{}, but tokens/s per chip also need {}. Give {}.",
        job.name,
        batch.unwrap_or_default(),
        figures.join(" and "),
        flags.join(" ")
    )
}
