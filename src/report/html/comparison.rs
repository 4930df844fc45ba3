//! Chips side by side: what it comes to, the overall standings as bars, and the tables behind them.

use super::bars::{self, Bar, Group};
use super::blocks::{self, Block, Paper};
use super::findings::{self, Notice};
use crate::analysis::compare::{Comparison, Summary};
use crate::base::units::counted;
use crate::domain::record::Severity;
use crate::report::comparison::{Grid, conclusions, factor, grids, legend, remarks};

/// More chips than this are no bake-off, and their tables fit no page.
const MOST_UNFOLDED: usize = 8;

/// For the top of the page. It never goes without a word on what makes the comparison unfair.
pub fn outcome(comparison: &Comparison) -> Option<Block> {
    let mut sentences = conclusions(comparison);
    let warnings = remarks(comparison).iter().filter(|remark| remark.severity > Severity::Info).count();
    if warnings > 0 {
        let warnings = counted(warnings, "warning");
        sentences.push(format!("Before you rely on this, read the {warnings} under Comparison."));
    }
    (!sentences.is_empty()).then(|| blocks::callout("The comparison", &sentences))
}

pub fn blocks(comparison: &Comparison) -> Vec<Block> {
    let remarks = remarks(comparison);
    let notices: Vec<_> =
        remarks.iter().map(|remark| Notice::new(remark.severity, &remark.message)).collect();
    let standings = standings(comparison);
    let mut figures =
        Vec::from_iter((!standings.is_empty()).then(|| bars::chart(&standings, "baseline", f64::MAX)));
    let table = |grid: Grid| [blocks::heading(&grid.title), blocks::table(&grid.headings, grid.rows)];
    figures.extend(grids(comparison).into_iter().flat_map(table));
    figures.extend(legend(comparison).iter().map(|line| blocks::note(line)));
    let count = comparison.summary.len();
    if count > MOST_UNFOLDED {
        figures = vec![blocks::folded(&format!("The figures of all {count}"), Paper::Omitted, &figures)];
    }
    findings::list(&notices).into_iter().chain(figures).collect()
}

fn standings(comparison: &Comparison) -> Vec<Group> {
    let group = |title: &str, figure: fn(&Summary) -> Option<f64>, basis: fn(&Summary) -> Option<String>| {
        let bar = |summary: &Summary| Bar {
            name: summary.chip.clone(),
            detail: if summary.chip == comparison.baseline { "baseline".into() } else { String::new() },
            value: figure(summary),
            figure: figure(summary).map(factor).unwrap_or_default(),
            basis: basis(summary).unwrap_or_default(),
            remark: if figure(summary).is_none() { "Unknown.".into() } else { String::new() },
            ..Bar::default()
        };
        Group { title: title.into(), bars: comparison.summary.iter().map(bar).collect() }
    };
    let mut groups = vec![
        group("Spec sheets, overall", |all| all.relative_spec, |_| None),
        group(
            "Results, overall",
            |all| all.relative,
            |all| all.within_noise.then(|| "within the noise".into()),
        ),
        group(
            "Per dollar, overall",
            |all| all.relative_per_dollar,
            |all| Some(all.price.as_ref()?.to_string()),
        ),
        group("Per watt, overall", |all| all.relative_per_watt, |_| None),
    ];
    groups.retain(|group| group.bars.iter().filter(|bar| bar.value.is_some()).count() > 1);
    groups
}
