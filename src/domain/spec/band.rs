//! Reads healthy bands, for the catalog and for users' files.

use std::collections::BTreeMap;

use anyhow::Result;

use super::Band;
use super::entry::Entry;
use super::figure::Figure;

/// The benchmarks that have a test/spec ratio.
pub const BENCHMARKS: [&str; 23] = [
    "gemm/fp64",
    "gemm/fp32",
    "gemm/tf32",
    "gemm/fp16",
    "gemm/bf16",
    "gemm/fp8",
    "gemm/fp4",
    "gemm/int8",
    "memory/read",
    "memory/write",
    "memory/copy",
    "memory/triad",
    "intensity/fp32",
    "transfer/h2d",
    "transfer/d2h",
    "transfer/bidirectional",
    "transfer/p2p",
    "collective/all-reduce",
    "collective/all-gather",
    "collective/reduce-scatter",
    "collective/all-to-all",
    "collective/send-receive",
    "training/flops-per-chip",
];

const KEYS: [&str; 6] = ["floor", "typical", "ceiling", "ranks", "above_spec", "evidence"];
pub const HIGHEST_RATIO: f64 = 2.0;

/// A table of bands by benchmark id.
pub fn read_all(table: &Entry) -> Result<BTreeMap<String, Band>> {
    let read_one = |entry: &Entry| {
        if !BENCHMARKS.contains(&entry.key.as_str()) {
            return Err(entry.unknown("benchmark", &BENCHMARKS));
        }
        Ok((entry.key.clone(), read(entry, &entry.entries()?)?))
    };
    table.entries()?.iter().map(read_one).collect()
}

/// The band that `fields` state. An error about the band as a whole points at `heading`.
pub fn read(heading: &Entry, fields: &[Entry]) -> Result<Band> {
    let (mut floor, mut ceiling, mut ranks, mut above_spec, mut evidence) = (None, None, None, None, None);
    let mut typical = None;
    for field in fields {
        match field.key.as_str() {
            "floor" => floor = Some(ratio(field)?),
            "typical" => typical = Some(ratio(field)?),
            "ceiling" => ceiling = Some(ratio(field)?),
            "ranks" => ranks = Some(Figure::read(field)?),
            "above_spec" => above_spec = Some(Figure::read(field)?),
            "evidence" => evidence = Some(Figure::read(field)?),
            _ => return Err(field.unknown("band key", &KEYS)),
        }
    }
    let floor = floor.ok_or_else(|| heading.invalid("has no floor. Add one, like floor = 0.7"))?;
    let ceiling = ceiling.unwrap_or(floor.max(1.0));
    if ceiling < floor {
        return Err(heading.invalid("has its ceiling under its floor. Swap them, or leave the ceiling out"));
    }
    if typical.is_some_and(|typical| !(floor..=ceiling).contains(&typical)) {
        return Err(heading.invalid("has its typical ratio outside its band. Correct it, or leave it out"));
    }
    Ok(Band { floor, typical, ceiling, ranks, above_spec, evidence })
}

fn ratio(entry: &Entry) -> Result<f64> {
    entry.number().filter(|ratio| *ratio > 0.0 && *ratio <= HIGHEST_RATIO).ok_or_else(|| {
        entry.invalid(format!("must be a ratio over 0 and up to {HIGHEST_RATIO}. Write 70% as 0.7"))
    })
}
