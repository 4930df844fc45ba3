//! The chips that roofmark knows, read once from the TOML files in this folder.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use toml::Spanned;

use super::band::CheckedBand;
use super::file::File;
use super::{Basis, Spec};
use crate::domain::benchmark::BenchmarkId;

macro_rules! embed {
    ($($name:literal),*) => { [$(($name, include_str!($name))),*] };
}

const FAMILIES: &[(&str, &str)] = &embed![
    "nvidia-blackwell.toml",
    "nvidia-hopper.toml",
    "nvidia-ada.toml",
    "nvidia-ampere.toml",
    "nvidia-volta.toml",
    "nvidia-rtx.toml",
    "amd.toml",
    "google.toml",
    "others.toml"
];

/// Every chip in the catalog, family by family.
pub fn catalog() -> &'static [Spec] {
    static CATALOG: LazyLock<Vec<Spec>> =
        LazyLock::new(|| read().expect("the catalog is compiled in, and tests read all of it"));
    &CATALOG
}

fn read() -> Result<Vec<Spec>> {
    let mut sheets = Vec::new();
    for (name, text) in FAMILIES {
        let chips: BTreeMap<Spanned<String>, File> = toml::from_str(text).context(*name)?;
        let mut chips = Vec::from_iter(chips);
        chips.sort_by_key(|(id, _)| id.span().start);
        sheets.extend(chips.into_iter().map(|(id, file)| Spec { id: Some(id.into_inner()), ..file.into() }));
    }
    let bands: BTreeMap<String, Vec<SharedBand>> = toml::from_str(include_str!("bands.toml"))?;
    for SharedBand { chips, benchmarks, band } in bands.into_values().flatten() {
        let CheckedBand(band) = band.try_into()?;
        for chip in &chips {
            let sheet = sheets.iter_mut().find(|sheet| sheet.id.as_ref() == Some(chip));
            let bands = &mut sheet.with_context(|| format!("a band is for an unknown chip, {chip}"))?.bands;
            for id in &benchmarks {
                ensure!(bands.insert(id.clone(), band.clone()).is_none(), "{chip} has two bands for {id}");
            }
        }
    }
    let sources = toml::from_str(include_str!("sources.toml"))?;
    for sheet in &mut sheets {
        cite(sheet, &sources);
    }
    Ok(sheets)
}

/// One body of evidence often covers several chips and benchmarks, so a band lists those it is for.
#[derive(Deserialize)]
struct SharedBand {
    chips: Vec<String>,
    benchmarks: Vec<BenchmarkId>,
    #[serde(flatten)]
    band: toml::Table,
}

/// Gives the sheet its citations in full, so that a record that holds it needs no catalog.
fn cite(sheet: &mut Spec, sources: &BTreeMap<String, String>) {
    let mut keys: Vec<String> = bracketed_keys(sheet).map(str::to_owned).collect();
    for origin in sheet.origins.values_mut().filter(|origin| origin.basis == Basis::Cited) {
        let key = origin.source.take().unwrap_or_default();
        origin.source = sources.get(&key).cloned();
        keys.push(key);
    }
    sheet.sources =
        keys.into_iter().filter_map(|key| sources.get(&key).cloned().map(|text| (key, text))).collect();
}

fn bracketed_keys(sheet: &Spec) -> impl Iterator<Item = &str> {
    let origins = sheet.origins.values().flat_map(|origin| [&origin.source, &origin.note]);
    let evidence = sheet.bands.values().map(|band| &band.evidence);
    let sentences = origins.chain(evidence).chain([&sheet.note]).flatten();
    sentences.flat_map(|text| text.split('[').skip(1)).filter_map(|rest| Some(rest.split_once(']')?.0))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::domain::spec::PRECISIONS;

    #[test]
    fn every_figure_is_cited_derived_or_marked_unverified() {
        for sheet in read().unwrap() {
            assert!(sheet.peak.keys().all(|key| PRECISIONS.contains(&key.as_str())), "{}", sheet.name);
            for (key, origin) in &sheet.origins {
                assert_ne!(origin.basis, Basis::User, "{} {key}", sheet.name);
                assert_eq!(
                    origin.source.is_none(),
                    origin.basis == Basis::Unverified,
                    "{} {key}",
                    sheet.name
                );
            }
            for key in bracketed_keys(&sheet) {
                assert!(sheet.sources.contains_key(key), "{} cites [{key}]", sheet.name);
            }
        }
    }

    #[test]
    fn no_two_chips_share_an_id_or_a_name() {
        let mut seen = BTreeSet::new();
        for sheet in catalog() {
            let reported: Vec<_> = sheet.device_names.iter().chain(&sheet.pci_ids).collect();
            assert!(sheet.ambiguous.iter().all(|label| reported.contains(&label)), "{}", sheet.name);
            assert!(reported.into_iter().chain(&sheet.id).all(|label| seen.insert(label)), "{}", sheet.name);
        }
    }

    #[test]
    fn every_band_has_evidence_and_a_figure_to_apply_to() {
        for sheet in catalog() {
            for (benchmark, band) in &sheet.bands {
                let place = format!("{} {benchmark}", sheet.name);
                assert!(sheet.has_figure_for(benchmark), "{place}");
                assert!(band.evidence.as_ref().is_some_and(|text| text.contains('[')), "{place}");
                assert_eq!(band.above_spec.is_some(), band.ceiling > 1.0, "{place}");
                assert_eq!(
                    band.ranks.is_some(),
                    benchmark.family() == crate::domain::benchmark::Family::Collective,
                    "{place}"
                );
            }
        }
    }
}
