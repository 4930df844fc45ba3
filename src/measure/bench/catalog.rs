//! Choosing benchmarks by name.

use anyhow::bail;

use super::measured;
use crate::base::grouping::distinct;
use crate::base::suggest::did_you_mean;
use crate::domain::benchmark::BenchmarkId;

#[derive(Clone, Debug, PartialEq)]
pub struct Chosen {
    pub benchmark: BenchmarkId,
    /// Whether it was asked for by its full id, and so has to run.
    pub required: bool,
    /// Whether it or its family was asked for.
    pub named: bool,
}

/// The benchmarks that these ids and families name, each once; all of them if there are no names.
pub fn choose(names: &[String]) -> anyhow::Result<Vec<Chosen>> {
    let names: Vec<String> = names.iter().map(|name| name.trim_end_matches('/').to_lowercase()).collect();
    let ids: Vec<String> = measured().map(String::from).collect();
    let families = distinct(measured().map(|id| id.family().to_string()));
    let known = || families.iter().chain(&ids).map(String::as_str);
    if let Some(unknown) = names.iter().find(|name| !known().any(|known| known == *name)) {
        bail!(
            "unknown benchmark {unknown:?}.{} The families are {}; `roofmark run --help` lists every id",
            did_you_mean(unknown, known()),
            families.join(", ")
        );
    }
    let chosen = measured().filter_map(|benchmark| {
        let required = names.contains(&benchmark.to_string());
        let named = required || names.contains(&benchmark.family().to_string());
        (named || names.is_empty()).then_some(Chosen { benchmark, required, named })
    });
    Ok(chosen.collect())
}
