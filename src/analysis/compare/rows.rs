//! Each chip's figures relative to the baseline's.

use std::collections::HashMap;

use anyhow::ensure;
use clap::ValueEnum;

use super::Row;
use super::entries::{Entries, PowerBasis, advantage, is_within_noise};
use super::pooling::{Pool, median_watts};
use super::price::Prices;
use crate::base::grouping::grouped;

/// The rows by chip, and the one kind of watts that all of them use.
pub fn build(
    pools: &[Pool],
    entries: &Entries,
    chips: &[String],
    baseline: &str,
    prices: &Prices,
    wanted: Option<PowerBasis>,
) -> anyhow::Result<(Vec<Row>, Option<PowerBasis>)> {
    let on = |basis| relative_rows(pools, entries, baseline, prices, basis);
    let coverage = |rows: &[Row]| {
        rows.iter().filter(|row| row.chip != baseline && row.relative_per_watt.is_some()).count()
    };
    let candidates =
        PowerBasis::value_variants().iter().filter(|basis| wanted.is_none_or(|it| it == **basis));
    // Of equals the last is the maximum, hence the reversal.
    let widest = candidates.rev().map(|basis| (on(Some(*basis)), Some(*basis)));
    let widest = widest.max_by_key(|(rows, _)| coverage(rows)).filter(|(rows, _)| coverage(rows) > 0);
    ensure!(
        widest.is_some() || wanted.is_none(),
        "--watts: {baseline} and another chip do not both have watts of that kind. Leave the flag out, \
         or give them in a table's `measured power` or `tdp` column."
    );
    let (mut rows, basis) = widest.unwrap_or_else(|| (on(None), None));
    rows.sort_by_cached_key(|row| chips.iter().position(|chip| *chip == row.chip));
    Ok((rows, basis))
}

fn relative_rows(
    pools: &[Pool],
    entries: &Entries,
    baseline: &str,
    prices: &Prices,
    basis: Option<PowerBasis>,
) -> Vec<Row> {
    let quoted: HashMap<_, _> = grouped(&entries.quotes, |quote| &quote.chip)
        .into_iter()
        .filter_map(|own| Some((&own[0].chip, median_watts(own.iter().flat_map(|one| &one.watts), basis?)?)))
        .collect();
    let watts = |pool: &Pool| pool.watts(basis?).or_else(|| quoted.get(&pool.row.chip).copied());
    let price = |chip: &str| prices.get(chip).and_then(super::Price::per_chip);
    let mut rows = Vec::new();
    for alike in pools.chunk_by(|left, right| left.row.benchmark == right.row.benchmark) {
        let base = alike.iter().find(|pool| pool.row.chip == baseline);
        for pool in alike {
            let mut row = Row { watts: watts(pool), ..pool.row.clone() };
            if let Some(base) = base.filter(|base| base.row.best_of == row.best_of) {
                let relative = advantage(row.value, base.row.value, &row.unit);
                let per = |own: Option<f64>, base: Option<f64>| {
                    Some(relative? * (base? / own?)).filter(|figure| figure.is_normal())
                };
                row.relative = relative;
                row.relative_spec =
                    row.spec.zip(base.row.spec).and_then(|(own, base)| advantage(own, base, &row.unit));
                row.relative_per_dollar = per(price(&row.chip), price(baseline));
                row.relative_per_watt = per(row.watts.map(|own| own.0), watts(base).map(|base| base.0));
                row.within_noise = row.chip != baseline
                    && relative.is_some_and(|relative| is_within_noise(relative, row.noise, base.row.noise));
            }
            rows.push(row);
        }
    }
    rows
}
