//! Reads healthy bands, for the catalog and for users' files.

use std::collections::BTreeMap;

use anyhow::Result;

use super::Band;
use super::entry::Entry;
use super::figure::Figure;
use crate::domain::benchmark::BenchmarkId;

const KEYS: [&str; 6] = ["floor", "typical", "ceiling", "ranks", "above_spec", "evidence"];
pub const HIGHEST_RATIO: f64 = 2.0;

/// A table of bands by benchmark id.
pub fn read_all(table: &Entry) -> Result<BTreeMap<BenchmarkId, Band>> {
    let read_one = |entry: &Entry| {
        let Some(id) = BenchmarkId::known(&entry.key).filter(|id| id.spec_key().is_some()) else {
            let ids: Vec<String> =
                BenchmarkId::all().filter(|id| id.spec_key().is_some()).map(String::from).collect();
            return Err(entry.unknown("benchmark", &Vec::from_iter(ids.iter().map(String::as_str))));
        };
        Ok((id, read(entry, &entry.entries()?)?))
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
