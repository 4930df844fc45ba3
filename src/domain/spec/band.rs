//! Reads healthy bands, for the catalog and for users' files.

use serde::Deserialize;

use super::figure::{Figure, figure, number};
use super::sheet::{Band, HIGHEST_RATIO};

pub const BAND_KEYS: [&str; 6] = ["floor", "typical", "ceiling", "ranks", "above_spec", "evidence"];

#[derive(Deserialize)]
#[serde(try_from = "Stated")]
pub struct CheckedBand(pub Band);

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Stated {
    #[serde(deserialize_with = "figure")]
    floor: Option<Ratio>,
    #[serde(deserialize_with = "figure")]
    typical: Option<Ratio>,
    #[serde(deserialize_with = "figure")]
    ceiling: Option<Ratio>,
    #[serde(deserialize_with = "figure")]
    ranks: Option<u32>,
    above_spec: Option<String>,
    evidence: Option<String>,
}

impl TryFrom<Stated> for CheckedBand {
    type Error = &'static str;

    fn try_from(
        Stated { floor, typical, ceiling, ranks, above_spec, evidence }: Stated,
    ) -> Result<Self, &'static str> {
        let [floor, typical, ceiling] = [floor, typical, ceiling].map(|ratio| Some(ratio?.0));
        let floor = floor.ok_or("`{key}` has no floor. Add one, like floor = 0.7")?;
        let ceiling = ceiling.unwrap_or(floor.max(1.0));
        if ceiling < floor {
            return Err("`{key}` has its ceiling under its floor. Swap them, or leave the ceiling out");
        }
        if typical.is_some_and(|typical| !(floor..=ceiling).contains(&typical)) {
            return Err("`{key}` has its typical ratio outside its band. Correct it, or leave it out");
        }
        Ok(Self(Band { floor, typical, ceiling, ranks, above_spec, evidence }))
    }
}

struct Ratio(f64);

impl Figure for Ratio {
    fn read(value: toml::Value) -> Result<Self, String> {
        let ratio = number(&value).filter(|ratio| *ratio > 0.0 && *ratio <= HIGHEST_RATIO).map(Self);
        ratio.ok_or_else(|| format!("must be a ratio over 0 and up to {HIGHEST_RATIO}. Write 70% as 0.7"))
    }
}
