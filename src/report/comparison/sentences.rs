//! Who won, what regressed and what to beware of, in words.

use serde::Serialize;

use crate::analysis::compare::{Aspect, Caveat, Change, Comparison, Lead, Regression};
use crate::base::grouping::{distinct, grouped};
use crate::base::units::{counted, percent, significant};
use crate::domain::record::{Severity, Verdict};

/// `severity` is `warn` for what can make the comparison unfair, and otherwise `info`.
#[derive(Serialize)]
pub struct Remark {
    pub severity: Severity,
    pub message: String,
}

/// What the comparison comes to, a sentence each.
pub fn conclusions(comparison: &Comparison) -> Vec<String> {
    if let Some(regression) = &comparison.regression {
        return vec![outcome(regression)];
    }
    let winners = &comparison.winners;
    let leads = [
        ("the best spec sheet", &winners.sheet),
        ("the best results", &winners.result),
        ("the best value per dollar", &winners.per_dollar),
        ("the best results per watt", &winners.per_watt),
    ];
    let leads: Vec<_> = leads.into_iter().filter_map(|(title, lead)| Some((title, lead.as_ref()?))).collect();
    let clear = grouped(leads.iter().filter(|(_, lead)| !lead.too_close), |(_, lead)| &lead.chip);
    let holdings = clear.iter().map(|own| {
        format!("{} has {}", own[0].1.chip, listed(own.iter().map(|(title, _)| (*title).to_owned())))
    });
    let split = (clear.len() > 1)
        .then(|| format!("The winners are different chips: {}.", holdings.collect::<Vec<_>>().join("; ")));
    split.into_iter().chain(leads.iter().map(|(title, lead)| standing(title, lead))).collect()
}

fn standing(title: &str, Lead { chip, runner_up, factor, too_close }: &Lead) -> String {
    match *factor {
        _ if *too_close => format!("{chip} and {runner_up} are too close to call for {title}."),
        2.0.. => format!("{chip} has {title}, {} times {runner_up}'s.", super::factor(*factor)),
        _ => format!("{chip} has {title}, {} ahead of {runner_up}.", percent(factor - 1.0)),
    }
}

fn outcome(regression: &Regression) -> String {
    let Regression { before, after, checked, regressed, .. } = regression;
    let threshold = significant(100.0 * regression.threshold);
    let results = counted(*checked, "result");
    match (checked, regressed.len()) {
        (0, _) => format!("No regression check was possible: {after} repeats no result of {before}."),
        (_, 0) => format!(
            "No regression from {before} to {after}: of {results}, none fell by more than {threshold}% and \
             the noise."
        ),
        (_, count) => format!(
            "Regression from {before} to {after}, in {count} of {results} (threshold {threshold}%): {}.",
            changes(regressed)
        ),
    }
}

fn changes(changes: &[Change]) -> String {
    listed(changes.iter().map(|change| {
        let how = change
            .relative
            .map_or("no longer has a result".into(), |left| format!("fell {}", percent(1.0 - left)));
        let devices = match &change.devices[..] {
            [first, others @ ..] if others.len() > 1 => format!("{first} and {} more devices", others.len()),
            few => few.join("+"),
        };
        format!("{} on {} {how}", change.benchmark, devices)
    }))
}

/// Warnings first.
pub fn remarks(comparison: &Comparison) -> Vec<Remark> {
    let mut remarks: Vec<_> = comparison.caveats.iter().map(|caveat| remark(comparison, caveat)).collect();
    if let Some(Regression { inconclusive, unchecked, after, .. }) = &comparison.regression {
        if !inconclusive.is_empty() {
            let message = format!(
                "Past the threshold, but within the noise: {}. Measure for longer on a quiet machine.",
                changes(inconclusive)
            );
            remarks.push(Remark { severity: Severity::Warn, message });
        }
        if !unchecked.is_empty() {
            let names = listed(distinct(unchecked.iter().map(|change| change.benchmark.clone())));
            let message = format!("Not checked, as {after} has no comparable result: {names}.");
            remarks.push(Remark { severity: Severity::Warn, message });
        }
    }
    remarks.sort_by_key(|remark| std::cmp::Reverse(remark.severity));
    remarks
}

fn remark(comparison: &Comparison, caveat: &Caveat) -> Remark {
    let names = |names: &[String]| listed(names.iter().cloned());
    let baseline = &comparison.baseline;
    let message = match caveat {
        Caveat::Unlike { aspect, benchmarks, sides } => {
            let aspect = match aspect {
                Aspect::Precision => "precision",
                Aspect::Shape => "shape or size",
                Aspect::Ranks => "rank count",
                Aspect::Sla => "SLA",
                Aspect::Span => "placement of the ranks",
                Aspect::Backend => "back end",
                Aspect::Tool => "measuring tool",
            };
            let sides = listed(sides.iter().map(|(chip, own)| format!("{own} on {chip}")));
            format!("The {aspect} differs in {}: {sides}.", names(benchmarks))
        }
        Caveat::BestOf { benchmarks } => format!(
            "In {}, a source gives only its best run, so it is compared with the others' best, not their \
             sustained figure.",
            names(benchmarks)
        ),
        Caveat::BestAgainstSustained { chip, benchmarks } => format!(
            "{chip} is not compared with {baseline} in {}: one has only a best run and the other only a \
             sustained figure.",
            names(benchmarks)
        ),
        Caveat::SetAside { chip, benchmarks, kept } => {
            format!("{chip} has results of several kinds in {}. Only its {kept} count.", names(benchmarks))
        }
        Caveat::NotShared { benchmarks } => {
            format!(
                "Left out of the means, as not every chip has a comparable result: {}.",
                names(benchmarks)
            )
        }
        Caveat::NothingShared => {
            "No benchmark is shared by all chips, so there are no means and no winner.".into()
        }
        Caveat::OneChip { chip } => format!(
            "All results are of {chip}. To compare records of one chip, make them with \
             different --name values, or give two with --threshold."
        ),
        Caveat::NoResults { chip } => format!("There is no usable result of {chip}."),
        Caveat::Unsound { chip, verdict } => format!(
            "A record of {chip} {}, so its figures may not be typical. `roofmark report` shows why.",
            if *verdict == Verdict::Fail { "has the verdict fail" } else { "is incomplete" }
        ),
        Caveat::Doubted { chip, findings } => format!(
            "A record of {chip} has findings that put its figures in doubt: {}. `roofmark report` shows them.",
            names(findings)
        ),
        Caveat::WholeChip { chip, devices } => format!(
            "One {chip} is {devices} devices, so its arithmetic and memory figures are {devices} times a device's."
        ),
        Caveat::Unpriced { chips } if chips.contains(baseline) => {
            format!(
                "Nothing is per dollar, as the baseline {baseline} has no price. Give --price NAME=AMOUNT."
            )
        }
        Caveat::Unpriced { chips } => format!("No price for {}. Give --price NAME=AMOUNT.", names(chips)),
        Caveat::PricedWithoutResults { chips } => {
            format!("Priced, but no result goes by that name: {}.", names(chips))
        }
        Caveat::Unpowered { chips } => format!(
            "No mean per watt for {}: watts of the kind used are missing, and kinds are never mixed.",
            names(chips)
        ),
        Caveat::MixedWatts => format!(
            "Nothing is per watt: no other chip has watts of the same kind as {baseline}, and measured \
             power is never compared with TDP."
        ),
        Caveat::Table { message } => message.clone(),
    };
    let is_note = matches!(
        caveat,
        Caveat::BestOf { .. }
            | Caveat::SetAside { .. }
            | Caveat::NotShared { .. }
            | Caveat::OneChip { .. }
            | Caveat::WholeChip { .. }
            | Caveat::Unpriced { .. }
            | Caveat::Unpowered { .. }
            | Caveat::MixedWatts
    );
    Remark { severity: if is_note { Severity::Info } else { Severity::Warn }, message }
}

/// `a, b and c`, cut short where it is long.
fn listed(items: impl IntoIterator<Item = String>) -> String {
    const MOST_NAMED: usize = 8;
    let mut items: Vec<String> = items.into_iter().collect();
    if items.len() > MOST_NAMED {
        let rest = items.split_off(MOST_NAMED - 1);
        items.push(format!("{} more", rest.len()));
    }
    match items.split_last() {
        Some((last, others @ [_, ..])) => format!("{} and {last}", others.join(", ")),
        _ => items.concat(),
    }
}
