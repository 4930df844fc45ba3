//! Reads a sheet from TOML: a user's spec file, or one chip of the catalog.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;

use super::entry::{Document, Entry};
use super::figure::Figure;
use super::{Basis, Origin, PRECISIONS, Spec, band};
use crate::base::text::input::read_edited;
use crate::base::units::{Bytes, FlopRate};

const LARGEST_FILE: Bytes = Bytes::mib(1);

const KEYS: [&str; 28] = [
    "name",
    "vendor",
    "note",
    "peak",
    "memory",
    "memory_bandwidth",
    "host_link",
    "chip_link",
    "chip_link_count",
    "peer_link",
    "power",
    "devices_per_chip",
    "bands",
    "chip_link_needs_bridge",
    "host_link_kind",
    "max_domain_chips",
    "compute_units",
    "matrix_tile",
    "clock",
    "vector_clock",
    "max_clock",
    "memory_options",
    "visible_memory",
    "compute_capability",
    "gfx_target",
    "device_names",
    "pci_ids",
    "ambiguous",
];

const FIGURE_KEYS: [&str; 5] = ["value", "source", "derived", "unverified", "note"];

pub fn read(path: &Path) -> Result<Spec> {
    parse(&path.display().to_string(), &read_edited(path, "spec file", LARGEST_FILE)?)
}

/// A user's sheet. Whatever source it gives for a figure, it is the user who vouches for it.
pub fn parse(file_name: &str, text: &str) -> Result<Spec> {
    // TOML forbids no-break spaces and lone carriage returns, but an editor shows neither.
    let text = text.replace("\r\n", "\n").replace('\r', "\n").replace('\u{a0}', " ");
    let mut sheet = sheet(&Document::parse(file_name, &text)?.root())?;
    for origin in sheet.origins.values_mut() {
        origin.basis = Basis::User;
    }
    Ok(sheet)
}

pub fn sheet(table: &Entry) -> Result<Spec> {
    let mut sheet = Spec::default();
    let mut figures = Figures::default();
    for entry in &table.entries()? {
        match entry.key.as_str() {
            "name" => sheet.name = Figure::read(entry)?,
            "vendor" => sheet.vendor = Some(Figure::read(entry)?),
            "note" => sheet.note = Some(Figure::read(entry)?),
            "peak" => sheet.peak = figures.peaks(entry)?,
            "memory" => sheet.memory = figures.one(entry)?,
            "memory_bandwidth" => sheet.memory_bandwidth = figures.one(entry)?,
            "host_link" => sheet.host_link = figures.one(entry)?,
            "chip_link" => sheet.chip_link = figures.one(entry)?,
            "chip_link_count" => sheet.chip_link_count = figures.one(entry)?,
            "peer_link" => sheet.peer_link = figures.one(entry)?,
            "power" => sheet.power = figures.one(entry)?,
            "devices_per_chip" => sheet.devices_per_chip = figures.one(entry)?,
            "bands" => sheet.bands = band::read_all(entry)?,
            "chip_link_needs_bridge" => sheet.chip_link_needs_bridge = entry.flag()?,
            "host_link_kind" => sheet.host_link_kind = figures.one(entry)?,
            "max_domain_chips" => sheet.max_domain_chips = figures.one(entry)?,
            "compute_units" => sheet.compute_units = figures.one(entry)?,
            "matrix_tile" => sheet.matrix_tile = figures.one(entry)?,
            "clock" => sheet.clock = figures.one(entry)?,
            "vector_clock" => sheet.vector_clock = figures.one(entry)?,
            "max_clock" => sheet.max_clock = figures.one(entry)?,
            "memory_options" => sheet.memory_options = figures.list(entry)?,
            "visible_memory" => sheet.visible_memory = figures.one(entry)?,
            "compute_capability" => sheet.compute_capability = figures.one(entry)?,
            "gfx_target" => sheet.gfx_target = figures.one(entry)?,
            "device_names" => sheet.device_names = figures.list(entry)?,
            "pci_ids" => sheet.pci_ids = figures.list(entry)?,
            "ambiguous" => sheet.ambiguous = entry.texts()?,
            key if PRECISIONS.contains(&key) => {
                return Err(entry.invalid("is a peak. Move it under a [peak] heading"));
            }
            _ => return Err(entry.unknown("key", &KEYS)),
        }
    }
    if sheet.name.is_empty() {
        return Err(table.error("the chip has no name. Start the file with a line like name = \"Chip A\""));
    }
    Ok(Spec { origins: figures.origins, ..sheet })
}

/// Reads figures, and keeps where each comes from.
#[derive(Default)]
struct Figures {
    origins: BTreeMap<String, Origin>,
}

impl Figures {
    fn one<T: Figure>(&mut self, entry: &Entry) -> Result<Option<T>> {
        self.read(entry.key.clone(), entry).map(Some)
    }

    fn list<T: Figure>(&mut self, list: &Entry) -> Result<Vec<T>> {
        let items = list.items().into_iter().enumerate();
        items.map(|(index, item)| self.read(format!("{}.{index}", list.key), &item)).collect()
    }

    fn peaks(&mut self, table: &Entry) -> Result<BTreeMap<String, FlopRate>> {
        let read_peak = |entry: &Entry| match entry.key.as_str() {
            key if PRECISIONS.contains(&key) => {
                Ok((key.to_owned(), self.read(format!("peak.{key}"), entry)?))
            }
            key if KEYS.contains(&key) => {
                Err(entry.invalid("is no precision. Move it above the [peak] heading"))
            }
            _ => Err(entry.unknown("precision", &PRECISIONS)),
        };
        table.entries()?.iter().map(read_peak).collect()
    }

    fn read<T: Figure>(&mut self, origin_key: String, entry: &Entry) -> Result<T> {
        let (value, origin) = value_and_origin(entry)?;
        self.origins.insert(origin_key, origin);
        T::read(&value)
    }
}

/// A figure is a plain value, or a table of the value and where it comes from.
fn value_and_origin<'a>(figure: &Entry<'a>) -> Result<(Entry<'a>, Origin)> {
    let mut origin = Origin { basis: Basis::User, source: None, note: None };
    if !figure.is_table() {
        return Ok((figure.clone(), origin));
    }
    let mut value = None;
    for field in figure.entries()? {
        match field.key.as_str() {
            "value" => value = Some(field),
            "source" => (origin.basis, origin.source) = (Basis::Cited, Some(Figure::read(&field)?)),
            "derived" => (origin.basis, origin.source) = (Basis::Derived, Some(Figure::read(&field)?)),
            "unverified" if field.flag()? => origin.basis = Basis::Unverified,
            "unverified" => {}
            "note" => origin.note = Some(Figure::read(&field)?),
            _ => return Err(field.unknown(&format!("`{}` key", figure.key), &FIGURE_KEYS)),
        }
    }
    let mut value =
        value.ok_or_else(|| figure.invalid("has no `value`. Add one, or leave the figure out"))?;
    value.key.clone_from(&figure.key);
    Ok((value, origin))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;
    use crate::base::units::{ByteRate, Watts};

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
