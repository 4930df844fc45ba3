//! Finds the caveats of a comparison.

use itertools::Itertools;
use strum::IntoEnumIterator;

use super::caveat::{Aspect, Caveat};
use super::entries::{Conditions, key};
use super::pooling::Pool;
use super::{Comparison, Summary};
use crate::base::grouping::{distinct, grouped};
use crate::base::units::Precision;
use crate::domain::benchmark::{BenchmarkId, Family};

impl Aspect {
    fn of(self, conditions: &Conditions) -> Option<String> {
        match self {
            Self::Precision => conditions.precision.clone(),
            Self::Shape => conditions.shape.clone(),
            Self::Ranks => conditions.ranks.map(|ranks| ranks.to_string()),
            Self::Sla => conditions.sla.clone(),
            Self::Span => conditions
                .across_nodes
                .map(|across| if across { "across nodes" } else { "in one node" }.into()),
            Self::Backend => conditions.backend.clone(),
            Self::Tool => conditions.tool.clone(),
        }
    }
}

pub fn caveats(comparison: &Comparison, pools: &[Pool]) -> Vec<Caveat> {
    if let [only] = &comparison.summary[..] {
        return set_aside(pools).chain([Caveat::OneChip { chip: only.chip.clone() }]).collect();
    }
    let by_benchmark: Vec<_> =
        pools.chunk_by(|left, right| left.row.benchmark == right.row.benchmark).collect();
    let mut caveats: Vec<_> = Aspect::iter().flat_map(|aspect| unlike(aspect, &by_benchmark)).collect();
    caveats.extend(unlike_precisions(comparison));
    caveats.extend(statistics(comparison, &by_benchmark));
    caveats.extend(set_aside(pools));

    let benchmarks: Vec<_> =
        comparison.benchmarks.iter().filter(|name| !comparison.shared.contains(name)).cloned().collect();
    if comparison.shared.is_empty() {
        caveats.push(Caveat::NothingShared);
    } else if !benchmarks.is_empty() {
        caveats.push(Caveat::NotShared { benchmarks });
    }
    let lacking = |lacks: fn(&Summary) -> bool| {
        let lacking = comparison.summary.iter().filter(|summary| lacks(summary));
        Some(lacking.map(|summary| summary.chip.clone()).collect::<Vec<_>>())
            .filter(|chips| !chips.is_empty())
    };
    let unpriced = lacking(|summary| summary.price.is_none());
    if let Some(chips) = unpriced.filter(|chips| chips.len() < comparison.summary.len()) {
        caveats.push(Caveat::Unpriced { chips });
    }
    if comparison.power_basis.is_some() {
        let unpowered = lacking(|summary| summary.relative.is_some() && summary.relative_per_watt.is_none());
        caveats.extend(unpowered.map(|chips| Caveat::Unpowered { chips }));
    } else if pools.iter().flat_map(|pool| &pool.members).any(|member| !member.watts.is_empty()) {
        caveats.push(Caveat::MixedWatts);
    }
    caveats
}

/// Benchmarks that differ in the same way share a caveat.
fn unlike(aspect: Aspect, by_benchmark: &[&[Pool]]) -> Vec<Caveat> {
    let differing = by_benchmark.iter().filter_map(|pools| {
        let side = |pool: &Pool| Some((pool.row.chip.clone(), aspect.of(&pool.row.conditions)?));
        let sides: Vec<_> = pools.iter().filter_map(side).collect();
        let differs = !sides.iter().map(|(_, own)| key(own)).all_equal();
        differs.then(|| (pools[0].row.benchmark.clone(), sides))
    });
    let alike = grouped(differing, |(_, sides)| sides.clone());
    let caveat = |alike: Vec<(String, Vec<_>)>| Caveat::Unlike {
        aspect,
        sides: alike[0].1.clone(),
        benchmarks: alike.into_iter().map(|(benchmark, _)| benchmark).collect(),
    };
    alike.into_iter().map(caveat).collect()
}

fn set_aside(pools: &[Pool]) -> impl Iterator<Item = Caveat> {
    let kept = |pool: &Pool| {
        let conditions = &pool.row.conditions;
        let parts = [
            Some(if pool.row.best_of { "best runs" } else { "sustained figures" }.to_owned()),
            conditions.shape.as_ref().map(|shape| format!("at {shape}")),
            conditions.ranks.map(|ranks| format!("on {ranks} ranks")),
            Aspect::Span.of(conditions),
        ];
        parts.into_iter().flatten().join(" ")
    };
    let alike = grouped(pools.iter().filter(|pool| pool.has_others), |pool| (&pool.row.chip, kept(pool)));
    alike.into_iter().map(move |alike| Caveat::SetAside {
        chip: alike[0].row.chip.clone(),
        benchmarks: alike.iter().map(|pool| pool.row.benchmark.clone()).collect(),
        kept: kept(alike[0]),
    })
}

/// Chips that all ran GEMMs, but in no precision that they have in common.
fn unlike_precisions(comparison: &Comparison) -> Option<Caveat> {
    let gemms = comparison.rows.iter().filter_map(|row| {
        // A variant's words follow its id.
        match BenchmarkId::known(row.benchmark.split(' ').next()?)? {
            BenchmarkId::Gemm(precision) => Some((&row.chip, precision)),
            _ => None,
        }
    });
    let chips = grouped(gemms, |(chip, _)| *chip);
    let is_common = |precision| chips.iter().all(|own| own.iter().any(|(_, other)| *other == precision));
    if chips.first()?.iter().any(|(_, precision)| is_common(*precision)) {
        return None;
    }
    let side = |own: &Vec<(&String, Precision)>| {
        (own[0].0.clone(), own.iter().map(|(_, precision)| precision).unique().join(" and "))
    };
    let sides = chips.iter().map(side).collect();
    Some(Caveat::Unlike { aspect: Aspect::Precision, benchmarks: vec![Family::Gemm.to_string()], sides })
}

fn statistics(comparison: &Comparison, by_benchmark: &[&[Pool]]) -> Vec<Caveat> {
    let is_raised = |pool: &Pool| pool.row.best_of && pool.members.iter().any(|one| one.sustained.is_some());
    let raised = by_benchmark.iter().copied().flatten().filter(|pool| is_raised(pool));
    let benchmarks = distinct(raised.map(|pool| pool.row.benchmark.clone()));
    let apart = by_benchmark.iter().flat_map(|pools| {
        let base = pools.iter().find(|pool| pool.row.chip == comparison.baseline);
        pools.iter().filter(move |pool| base.is_some_and(|base| base.row.best_of != pool.row.best_of))
    });
    let apart = grouped(apart, |pool| &pool.row.chip).into_iter().map(|own| Caveat::BestAgainstSustained {
        chip: own[0].row.chip.clone(),
        benchmarks: own.iter().map(|pool| pool.row.benchmark.clone()).collect(),
    });
    apart.chain((!benchmarks.is_empty()).then_some(Caveat::BestOf { benchmarks })).collect()
}
