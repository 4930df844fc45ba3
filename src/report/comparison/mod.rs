//! A comparison's tables and sentences as plain text, for every format to lay out and escape.

mod sentences;

pub use sentences::{Remark, conclusions, remarks};

use crate::analysis::compare::{Comparison, PowerBasis, Row, Summary};
use crate::base::units::{Seconds, percent, scaled, significant};
use crate::report::text;

const WITHIN_NOISE: &str = "~";

/// A row for each benchmark and a column for each chip.
pub struct Grid {
    pub title: String,
    /// `benchmark`, then the chips, which are marked to align to the right.
    pub headings: Vec<String>,
    /// Each starts with its benchmark. The last is the geometric mean, where there is one.
    pub rows: Vec<Vec<String>>,
}

/// Results, specs, test/spec, relative, per dollar and per watt: those that have a figure.
pub fn grids(comparison: &Comparison) -> Vec<Grid> {
    let baseline = &comparison.baseline;
    let watts = match comparison.power_basis {
        Some(PowerBasis::Measured) => "measured power",
        Some(PowerBasis::Tdp) => "TDP",
        Some(PowerBasis::Stated) | None => "power as the table states it",
    };
    let mut grids = vec![
        grid(comparison, "Results".into(), |row| Some(result(row)), |_| None),
        grid(comparison, "Specs".into(), |row| Some(quantity(row.spec?, &row.unit)), |_| None),
        grid(comparison, "Test over spec".into(), |row| row.ratio.map(percent), |all| all.ratio.map(percent)),
    ];
    if comparison.summary.len() > 1 {
        grids.extend([
            grid(
                comparison,
                format!("Relative to {baseline}"),
                |row| Some(marked(row.relative?, row.within_noise)),
                |all| Some(marked(all.relative?, all.within_noise)),
            ),
            grid(
                comparison,
                format!("Per dollar, relative to {baseline}"),
                |row| row.relative_per_dollar.map(factor),
                |all| all.relative_per_dollar.map(factor),
            ),
            grid(
                comparison,
                format!("Per watt ({watts}), relative to {baseline}"),
                |row| row.relative_per_watt.map(factor),
                |all| all.relative_per_watt.map(factor),
            ),
        ]);
    }
    grids.retain(|grid| !grid.rows.is_empty());
    grids
}

fn grid(
    comparison: &Comparison,
    title: String,
    cell: fn(&Row) -> Option<String>,
    mean: fn(&Summary) -> Option<String>,
) -> Grid {
    let line = |label: &str, cells: Vec<Option<String>>| {
        let has_figure = cells.iter().any(Option::is_some);
        has_figure
            .then(|| std::iter::once(label.to_owned()).chain(cells.into_iter().map(text::cell)).collect())
    };
    let chips = || comparison.summary.iter().map(|summary| &summary.chip);
    let benchmarks = comparison.benchmarks.iter().filter_map(|benchmark| {
        let own: Vec<&Row> = comparison.rows.iter().filter(|row| row.benchmark == *benchmark).collect();
        line(benchmark, chips().map(|chip| cell(own.iter().find(|row| row.chip == *chip)?)).collect())
    });
    let means = line("geometric mean", comparison.summary.iter().map(mean).collect());
    let headings = std::iter::once("benchmark".to_owned()).chain(chips().map(|chip| format!(">{chip}")));
    Grid { title, headings: headings.collect(), rows: benchmarks.chain(means).collect() }
}

/// What the marks in the grids mean, and the prices behind them.
pub fn legend(comparison: &Comparison) -> Vec<String> {
    let is_marked = comparison.rows.iter().any(|row| row.within_noise)
        || comparison.summary.iter().any(|summary| summary.within_noise);
    let priced = |summary: &Summary| Some(format!("{} {}", summary.chip, summary.price.as_ref()?));
    let prices: Vec<_> = comparison.summary.iter().filter_map(priced).collect();
    let lines = [
        is_marked.then(|| format!("{WITHIN_NOISE} marks a difference that is within the noise.")),
        (comparison.rows.iter().any(|row| row.count > 1))
            .then(|| "Where a chip has several devices or results, their median stands for it.".to_owned()),
        (!prices.is_empty()).then(|| format!("Prices: {}.", prices.join("; "))),
    ];
    lines.into_iter().flatten().collect()
}

fn result(row: &Row) -> String {
    format!("{}{}", if row.best_of { "best " } else { "" }, quantity(row.value, &row.unit))
}

fn quantity(value: f64, unit: &str) -> String {
    match (unit, unit.strip_prefix("s/")) {
        ("B/s" | "FLOP/s" | "OP/s", _) => scaled(value, unit),
        ("s", _) => Seconds(value).to_string(),
        (_, Some(each)) => format!("{}/{each}", Seconds(value)),
        _ => format!("{} {unit}", significant(value)).trim_end().to_owned(),
    }
}

/// Two decimals, and more only where those would hide the figure.
pub fn factor(relative: f64) -> String {
    if (0.095..1e6).contains(&relative) { format!("{relative:.2}") } else { significant(relative) }
}

fn marked(relative: f64, within_noise: bool) -> String {
    format!("{}{}", if within_noise { WITHIN_NOISE } else { "" }, factor(relative))
}
