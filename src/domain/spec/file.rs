//! Reads a sheet from TOML: a user's spec file, or one chip of the catalog.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, ensure};
use serde::Deserialize;
use toml::de::DeValue;

use super::band::{BAND_KEYS, CheckedBand};
use super::document;
use super::figure::{SOURCED_KEYS, Sourced, figure};
use super::sheet::{Basis, Origin, PRECISIONS, Spec};
use crate::base::suggest::nearest;
use crate::base::text::input::read_edited;
use crate::base::units::{ByteRate, Bytes, FlopRate, Hertz, Watts};
use crate::domain::benchmark::BenchmarkId;

const LARGEST_FILE: Bytes = Bytes::mib(1);

/// Lists the keys once, for the file's type, for suggestions, and for the way into a [`Spec`].
macro_rules! spec_file {
    (
        plain { $($plain:ident: $plain_type:ty,)* }
        sourced { $($one:ident: $one_type:ty,)* }
        sourced_lists { $($list:ident: $item_type:ty,)* }
    ) => {
        const KEYS: &[&str] = &[$(stringify!($plain),)* $(stringify!($one),)* $(stringify!($list),)* "peak", "bands"];

        #[derive(Default, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct File {
            $(#[serde(deserialize_with = "figure")] $plain: $plain_type,)*
            $($one: Option<Sourced<$one_type>>,)*
            $(#[serde(deserialize_with = "figure")] $list: Vec<($item_type, Origin)>,)*
            peak: BTreeMap<String, Sourced<FlopRate>>,
            bands: BTreeMap<BenchmarkId, CheckedBand>,
        }

        impl From<File> for Spec {
            fn from(file: File) -> Self {
                let mut spec = Self { $($plain: file.$plain,)* ..Self::default() };
                $(if let Some(Sourced((value, origin))) = file.$one {
                    spec.$one = Some(value);
                    spec.origins.insert(stringify!($one).into(), origin);
                })*
                $(for (value, origin) in file.$list {
                    spec.origins.insert(format!("{}.{}", stringify!($list), spec.$list.len()), origin);
                    spec.$list.push(value);
                })*
                for (precision, Sourced((value, origin))) in file.peak {
                    spec.origins.insert(format!("peak.{precision}"), origin);
                    spec.peak.insert(precision, value);
                }
                spec.bands = file.bands.into_iter().map(|(id, band)| (id, band.0)).collect();
                spec
            }
        }
    };
}

spec_file! {
    plain {
        name: String,
        vendor: Option<String>,
        note: Option<String>,
        preliminary: bool,
        chip_link_needs_bridge: bool,
        ambiguous: Vec<String>,
    }
    sourced {
        memory: Bytes,
        memory_bandwidth: ByteRate,
        host_link: ByteRate,
        chip_link: ByteRate,
        chip_link_count: u32,
        peer_link: ByteRate,
        power: Watts,
        devices_per_chip: u32,
        host_link_kind: String,
        max_domain_chips: u32,
        compute_units: u32,
        matrix_tile: u32,
        clock: Hertz,
        vector_clock: Hertz,
        max_clock: Hertz,
        visible_memory: Bytes,
        compute_capability: String,
        gfx_target: String,
    }
    sourced_lists {
        memory_options: Bytes,
        device_names: String,
        pci_ids: String,
    }
}

pub fn read(path: &Path) -> Result<Spec> {
    let (text, encoding_note) = read_edited(path, "spec file", LARGEST_FILE)?;
    let spec = parse(&path.display().to_string(), &text)?;
    Ok(Spec {
        note: spec.note.into_iter().chain(encoding_note).reduce(|own, added| own + " " + &added),
        ..spec
    })
}

/// A user's sheet. Whatever source it gives for a figure, it is the user who vouches for it.
pub fn parse(file_name: &str, text: &str) -> Result<Spec> {
    // TOML forbids no-break spaces and lone carriage returns, but an editor shows neither.
    let text = text.replace("\r\n", "\n").replace('\r', "\n").replace('\u{a0}', " ");
    let mut sheet = Spec::from(document::read::<File>(file_name, &text, check_key)?);
    ensure!(
        !sheet.name.is_empty(),
        "{file_name}, line 1: the chip has no name. Start the file with a line like name = \"Chip A\""
    );
    for origin in sheet.origins.values_mut() {
        origin.basis = Basis::User;
    }
    Ok(sheet)
}

/// serde would refuse the same keys, but with no remedy.
fn check_key(path: &[&str], value: &DeValue) -> Result<(), String> {
    let among = |what: &str, key: &str, known: &[&str]| match nearest(key, known.iter().copied()) {
        _ if known.contains(&key) => Ok(()),
        Some(near) => Err(format!("unknown {what} `{{key}}`. Did you mean `{near}`?")),
        None => Err(format!("unknown {what} `{{key}}`. Use one of: {}.", known.join(", "))),
    };
    match *path {
        [key] if PRECISIONS.contains(&key) => Err("`{key}` is a peak. Move it under a [peak] heading".into()),
        [key] => among("key", key, KEYS),
        ["peak", key] if KEYS.contains(&key) => {
            Err("`{key}` is no precision. Move it above the [peak] heading".into())
        }
        ["peak", key] => among("precision", key, &PRECISIONS),
        ["bands", key] => {
            let ids =
                Vec::from_iter(BenchmarkId::all().filter(|id| id.spec_key().is_some()).map(String::from));
            among("benchmark", key, &Vec::from_iter(ids.iter().map(String::as_str)))
        }
        ["bands", _, key] => among("band key", key, &BAND_KEYS),
        [.., figure, key] => among(&format!("`{figure}` key"), key, &SOURCED_KEYS),
        [] => Ok(()),
    }?;
    if matches!(path, ["peak" | "bands"] | ["bands", _]) && !value.is_table() {
        return Err(
            "`{key}` must be a table: a heading in square brackets, with its keys on the lines below".into(),
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn after_a_name(lines: &str) -> Result<Spec> {
        parse("chip.toml", &format!("name = 'A'\n{lines}"))
    }

    #[test]
    fn bare_numbers_are_base_units() {
        let sheet = after_a_name("power = 700\nhost_link = 64_000_000_000\npeak.bf16 = 9.89e14").unwrap();
        assert_eq!(sheet.power, Some(Watts(700.0)));
        assert_eq!(sheet.host_link, Some(ByteRate(64e9)));
        assert_eq!(sheet.peak["bf16"], FlopRate(989e12));
    }

    #[test]
    fn invisible_characters_from_a_paste_do_no_harm() {
        let pasted = after_a_name("power\u{a0}=\u{a0}'700\u{a0}W'\rmemory = '8 GB'").unwrap();
        assert_eq!((pasted.power, pasted.memory), (Some(Watts(700.0)), Some(Bytes(8_000_000_000))));
    }

    #[test]
    fn a_mistake_is_reported_with_its_line_and_a_remedy() {
        for (lines, remedy) in [
            ("memory_bandwith = '1 TB/s'", "Did you mean `memory_bandwidth`?"),
            ("tdp = '700 W'", "Use one of: name, "),
            ("peak.bf61 = '1 PFLOP/s'", "Did you mean `bf16`?"),
            ("bf16 = '1 PFLOP/s'", "under a [peak] heading"),
            ("[peak]\npower = '700 W'", "above the [peak] heading"),
            ("peak = '1 PFLOP/s'", "must be a table"),
            ("[peak]\nbf16 = 989", "Write it like bf16 = \"989 TFLOP/s\""),
            ("memory = '192'", "Write it like memory = \"192 GB\""),
            ("memory = 192 GB", "in plain quotes"),
            ("memory = '8 TB/s'", "is not a size"),
            ("memory = true", "must be a quantity"),
            ("power = '0 W'", "more than zero"),
            ("power = -700", "more than zero"),
            ("power = nan", "must be a quantity"),
            ("peak.fp8 = '1e9 PFLOP/s'", "Check the number"),
            ("devices_per_chip = 0", "whole number from 1"),
            ("devices_per_chip = 1.5", "whole number from 1"),
            ("name = 'B'", "Keep only one"),
            ("NAME = 'B'", "Keep only one"),
            ("power = { source = 'a brochure' }", "has no `value`"),
            ("power = { valeu = '1 W' }", "Did you mean `value`?"),
            ("[bands.'gemm/bf61']", "Did you mean `gemm/bf16`?"),
            ("[bands.'gemm/bf16']", "has no floor"),
            ("[bands.'gemm/bf16']\nfloor = 70", "Write 70% as 0.7"),
            ("[bands]\n'gemm/bf16' = { floor = 0.8, ceiling = 0.7 }", "ceiling under its floor"),
        ] {
            let error = after_a_name(lines).unwrap_err().to_string();
            let place = format!("chip.toml, line {}: ", 1 + lines.lines().count());
            assert!(error.starts_with(&place) && error.contains(remedy), "{lines}: {error}");
        }
    }

    #[test]
    fn a_name_is_required_and_is_enough() {
        assert_eq!(after_a_name("").unwrap(), Spec { name: "A".into(), ..Spec::default() });
        assert!(parse("chip.toml", "power = '1 W'").unwrap_err().to_string().contains("has no name"));
    }

    #[test]
    fn every_key_that_is_suggested_is_read() {
        for key in KEYS {
            let error = parse("chip.toml", &format!("{key} = 1979-05-27")).unwrap_err().to_string();
            assert!(error.contains(&format!("`{key}` must be")), "{error}");
        }
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), ..Config::default() })]

        #[test]
        fn any_value_gives_a_positive_figure_or_an_error_with_a_line(
            key in select(&["memory_bandwidth", "host_link", "peak.bf16"]),
            value in "'-?[0-9.,e]{1,5} ?[GTé]?(B/s|FLOPS)?'|-?[0-9]{1,45}|[-0-9einfa.{}\\[\\]\"é]{0,6}",
        ) {
            match after_a_name(&format!("{key} = {value}")) {
                Ok(sheet) => prop_assert!((1e7..=1e20).contains(&sheet.per_device(key).unwrap())),
                Err(error) => prop_assert!(error.to_string().starts_with("chip.toml, line 2: ")),
            }
        }
    }
}
