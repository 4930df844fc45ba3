//! Training results in words and rows, for the terminal, the page and Markdown alike.

use crate::base::units::{Seconds, counted, grouped, percent, scaled};
use crate::domain::record::training::{Goodput, Run, Training};
use crate::report::text::{cell, joined};

pub const SCALING_HEADINGS: [&str; 7] =
    [">chips", ">global batch", ">step", ">token/s per chip", ">MFU", ">goodput", ">scaling loss"];
pub const FIGURE_HEADINGS: [&str; 3] = ["figure", ">result", ""];
pub const TIME_HEADINGS: [&str; 3] = ["time went to", ">time", ">share"];

/// As in `llama-3.1-8b on 32 chips, sequence 8,192, global batch 512, from torchtitan`.
pub fn workload(training: &Training, run: &Run) -> String {
    let chips = run.chips.map(|chips| format!(" on {}", counted(chips as usize, "chip"))).unwrap_or_default();
    let parts = [
        Some(format!("{}{chips}", training.model.as_deref().unwrap_or("A job"))),
        training.seq.map(|seq| format!("sequence {}", grouped(seq.into()))),
        run.global_batch.map(|batch| format!("global batch {}", grouped(batch))),
        Some(format!("from {}", training.program)),
    ];
    joined(parts, ", ")
}

/// A name, a figure and how to read it.
pub fn figures(training: &Training, run: &Run) -> Vec<[String; 3]> {
    let statistic = match run.includes_warm_up {
        true => "mean of the whole run".to_owned(),
        false => format!("median of {}", counted(run.steady_steps as usize, "step")),
    };
    let rate = run.tokens_per_second_per_chip;
    let in_all = run.chips.map(|chips| rate * f64::from(chips)).filter(|all| all.0.is_finite());
    let in_all = in_all.map(|all| format!("{all} in all")).unwrap_or_default();
    let per_token = run.flops_per_token.map(|flops| scaled(flops.0, "FLOP")).unwrap_or_default();
    let convention = run.convention.as_deref().unwrap_or_default();
    let against = |peak| format!("of the dense {} peak, {peak}", training.precision);
    let mut rows = vec![
        Some(("Tokens per chip", rate.to_string(), in_all)),
        run.step_seconds.map(|time| ("Step time", time.to_string(), statistic)),
        (run.flops_per_chip).map(|flops| {
            (
                "Arithmetic per chip",
                flops.to_string(),
                format!("{per_token} a token, convention: {convention}"),
            )
        }),
        run.mfu.zip(training.peak).map(|(mfu, peak)| ("MFU", percent(mfu), against(peak))),
        (run.logged_mfu.filter(|_| run.mfu.is_none()))
            .map(|mfu| ("MFU as logged", percent(mfu), "against a peak that the program chose".into())),
        run.goodput.as_ref().map(|time| ("Goodput", goodput(time), goodput_basis(time))),
    ];
    if let Some(price) = &training.price {
        let money =
            |amount: f64| format!("{} {}", grouped(amount), price.currency.as_deref().unwrap_or("USD"));
        let name = if price.currency.as_ref().is_none_or(|code| code == "USD") {
            "Per dollar"
        } else {
            "Per unit of money"
        };
        rows.push(run.tokens_per_dollar.filter(|tokens| (1e9 / tokens).is_finite()).map(|tokens| {
            let cost =
                format!("{} a billion tokens, at {} a chip-hour", money(1e9 / tokens), money(price.amount));
            (name, format!("{} tokens", scaled(tokens, "").trim_end()), cost)
        }));
        rows.push(run.tokens_per_second_per_dollar.map(|rate| {
            (name, format!("{} token/s", grouped(rate)), format!("at {} a chip", money(price.amount)))
        }));
    }
    rows.into_iter().flatten().map(|(name, figure, remark)| [name.into(), figure, remark]).collect()
}

fn goodput(time: &Goodput) -> String {
    format!("{}{}", if time.is_upper_bound { "at most " } else { "" }, percent(time.share))
}

fn goodput_basis(time: &Goodput) -> String {
    match time.is_upper_bound {
        true => "without time stamps, time between steps does not show".into(),
        false => format!("of {} on the clock", time.wall),
    }
}

/// Which steps the figures rest on.
pub fn steps(run: &Run) -> String {
    if run.includes_warm_up {
        return format!(
            "The log times only the whole run of {} steps, so warm-up, evaluation and checkpoints are included, and \
             a run that was resumed may look faster than it was.",
            run.last_step
        );
    }
    let later = if run.restarts.is_empty() { "" } else { " and after each restart" };
    let warm_up = |until| format!("{} of warm-up (up to step {until}{later})", run.warm_up_steps);
    let left_out = [
        run.warm_up_until.map(warm_up),
        (run.falsely_short_steps > 0).then(|| format!("{} falsely short", run.falsely_short_steps)),
    ];
    let left_out = joined(left_out, ", ");
    let mut text = match run.logged_steps {
        1 => format!("Only step {} was logged.", run.last_step),
        all => format!("{all} steps were logged, from {} to {}.", run.first_step, run.last_step),
    };
    text.extend((!left_out.is_empty()).then(|| format!(" Left out: {left_out}.")));
    text.extend((run.duplicate_lines > 0).then_some(" A step that is printed several times counts once."));
    text
}

/// Empty where nothing to speak of was lost.
pub fn time_rows(run: &Run) -> Vec<Vec<String>> {
    let Some(time) = run.goodput.as_ref().filter(|time| time.restarts > 0 || time.share < 0.999) else {
        return Vec::new();
    };
    let parts = [
        ("steps that were kept".into(), time.productive),
        ("warm-up".into(), time.warm_up),
        (counted(time.repeated_steps as usize, "repeated step"), time.repeated),
        (counted(time.restarts as usize, "restart"), time.downtime),
        (counted(time.pauses as usize, "pause"), time.paused),
    ];
    let row = |(name, part): (String, Seconds)| vec![name, part.to_string(), percent(part / time.wall)];
    parts.into_iter().filter(|(_, part)| part.0 > 0.0).map(row).collect()
}

/// Empty for one size.
pub fn scaling_rows(training: &Training) -> Vec<Vec<String>> {
    let row = |run: &Run| {
        let cells = [
            run.chips.map(|chips| grouped(chips.into())),
            run.global_batch.map(grouped),
            run.step_seconds.map(|time| time.to_string()),
            Some(grouped(run.tokens_per_second_per_chip.0)),
            run.mfu.map(percent),
            run.goodput.as_ref().map(goodput),
            Some(percent(run.scaling_loss?)),
        ];
        Some(cells.map(cell).into())
    };
    training.runs.iter().filter_map(row).collect()
}

/// `None` for one size.
pub fn scaling(training: &Training) -> Option<String> {
    let [smallest, .., largest] = &training.runs[..] else { return None };
    let (few, many, loss) = (smallest.chips?, largest.chips?, largest.scaling_loss?);
    let batch = match smallest.global_batch.zip(largest.global_batch) {
        None => "The global batch is not known",
        Some((from, to)) if from == to => "The global batch was fixed (strong scaling)",
        Some((from, to)) if from * f64::from(many) == to * f64::from(few) => {
            "The global batch grew with the chips (weak scaling)"
        }
        Some(_) => "The global batch changed, but not in step with the chips",
    };
    let way = if loss < 0.0 { "gains" } else { "loses" };
    Some(format!("From {few} to {many} chips, each chip {way} {} of its rate. {batch}.", percent(loss.abs())))
}
