//! Geometric means over the benchmarks that all chips share, and who leads in each.

use std::collections::HashSet;

use itertools::Itertools;
use serde::Serialize;

use super::entries::is_within_noise;
use super::price::Prices;
use super::{Row, Summary};
use crate::base::stats::mean;

/// A lead needs two chips that have the figure.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Winners {
    pub sheet: Option<Lead>,
    pub result: Option<Lead>,
    pub per_dollar: Option<Lead>,
    pub per_watt: Option<Lead>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Lead {
    pub chip: String,
    pub runner_up: String,
    /// The leader's mean over the runner-up's.
    pub factor: f64,
    /// Whether the two are level, or nearer than their noise.
    pub too_close: bool,
}

/// Those benchmarks for which every chip has the figure.
pub fn held_by_all(
    among: &[String],
    rows: &[Row],
    chips: usize,
    figure: fn(&Row) -> Option<f64>,
) -> Vec<String> {
    let holders = rows.iter().filter(|row| figure(row).is_some()).counts_by(|row| &row.benchmark);
    among.iter().filter(|name| holders.get(name) == Some(&chips)).cloned().collect()
}

/// `None` if any figure is missing, since a mean over fewer benchmarks would not be comparable.
fn geometric_mean(figures: impl Iterator<Item = Option<f64>>) -> Option<f64> {
    let logarithms: Vec<f64> = figures.map(|figure| figure.map(f64::ln)).collect::<Option<_>>()?;
    mean(&logarithms).map(f64::exp)
}

pub fn summaries(
    rows: &[Row],
    shared: &[String],
    chips: &[String],
    baseline: &str,
    prices: &Prices,
) -> Vec<Summary> {
    let specified = held_by_all(shared, rows, chips.len(), |row| row.relative_spec);
    let own = |chip: &str, benchmarks: &[String]| -> Vec<&Row> {
        let benchmarks: HashSet<_> = benchmarks.iter().collect();
        rows.iter().filter(|row| row.chip == chip && benchmarks.contains(&row.benchmark)).collect()
    };
    let noise = |rows: &[&Row]| mean(&rows.iter().filter_map(|row| row.noise).collect::<Vec<_>>());
    let baseline_noise = noise(&own(baseline, shared));
    let summary = |chip: &String| {
        let (shared, specified) = (own(chip, shared), own(chip, &specified));
        let relative = geometric_mean(shared.iter().map(|row| row.relative));
        Summary {
            chip: chip.clone(),
            price: prices.get(chip).cloned(),
            ratio: geometric_mean(specified.iter().map(|row| row.ratio)),
            relative_spec: geometric_mean(specified.iter().map(|row| row.relative_spec)),
            relative,
            relative_per_dollar: geometric_mean(shared.iter().map(|row| row.relative_per_dollar)),
            relative_per_watt: geometric_mean(shared.iter().map(|row| row.relative_per_watt)),
            noise: noise(&shared),
            within_noise: chip != baseline
                && relative.is_some_and(|mean| is_within_noise(mean, noise(&shared), baseline_noise)),
        }
    };
    chips.iter().map(summary).collect()
}

pub fn winners(summaries: &[Summary]) -> Winners {
    Winners {
        sheet: lead(summaries, |summary| Some((summary.relative_spec?, None))),
        result: lead(summaries, |summary| Some((summary.relative?, summary.noise))),
        per_dollar: lead(summaries, |summary| Some((summary.relative_per_dollar?, summary.noise))),
        per_watt: lead(summaries, |summary| Some((summary.relative_per_watt?, summary.noise))),
    }
}

type MeanAndNoise = (f64, Option<f64>);

fn lead(summaries: &[Summary], figure: fn(&Summary) -> Option<MeanAndNoise>) -> Option<Lead> {
    /// Less than this does not show in two decimals.
    const LEVEL: f64 = 1.005;
    let mut ranked: Vec<_> = summaries.iter().filter_map(|one| Some((figure(one)?, &one.chip))).collect();
    ranked.sort_by(|(left, _), (right, _)| right.0.total_cmp(&left.0));
    let [((first, first_noise), chip), ((second, second_noise), runner_up), ..] = ranked[..] else {
        return None;
    };
    let factor = first / second;
    let too_close = factor < LEVEL || is_within_noise(factor, first_noise, second_noise);
    Some(Lead { chip: chip.clone(), runner_up: runner_up.clone(), factor, too_close })
}
