//! TOML that people type: keys in any letter case, and errors that name the line and the key.

use std::collections::BTreeMap;

use anyhow::anyhow;
use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue, Deserializer};

/// Says what is wrong with the last of these keys, each of which is inside the one before.
pub type KeyCheck = fn(&[&str], &DeValue) -> Result<(), String>;

/// In the errors of `check` and of `T`, `{key}` stands for the key at fault.
pub fn read<T: DeserializeOwned>(name: &str, text: &str, check: KeyCheck) -> anyhow::Result<T> {
    let start = |error: &toml::de::Error| error.span().map_or(0, |span| span.start);
    let place = |offset| {
        format!("{name}, line {}", 1 + text.bytes().take(offset).filter(|byte| *byte == b'\n').count())
    };
    let mut root = DeTable::parse(text).map_err(|error| {
        let remedy = "Keep only one of each key, and write quantities in plain quotes: memory = \"192 GB\"";
        anyhow!("{}: not valid TOML: {}. {remedy}", place(start(&error)), error.message())
    })?;
    let mut keys = BTreeMap::new();
    let read = lower_case(root.get_mut(), &[], check, &mut keys).and_then(|()| {
        T::deserialize(Deserializer::from(root)).map_err(|error| (start(&error), error.message().into()))
    });
    read.map_err(|(offset, problem)| {
        let key = keys.range(..=offset).next_back().map_or("", |(_, key)| key);
        anyhow!("{}: {}", place(offset), problem.replace("{key}", &format!("{key:.40}")))
    })
}

/// `keys` gains each key by where its value starts. An error has such a place too.
fn lower_case(
    table: &mut DeTable,
    outer: &[&str],
    check: KeyCheck,
    keys: &mut BTreeMap<usize, String>,
) -> Result<(), (usize, String)> {
    let mut entries = Vec::from_iter(std::mem::take(table));
    entries.sort_by_key(|(key, _)| key.span().start);
    for (written, mut value) in entries {
        let (key, start) = (written.get_ref().trim().to_lowercase(), value.span().start);
        let path = [outer, &[&key]].concat();
        keys.insert(start, key.clone());
        check(&path, value.get_ref()).map_err(|problem| (start, problem))?;
        let items = match value.get_mut() {
            DeValue::Array(items) => &mut **items,
            _ => std::slice::from_mut(&mut value),
        };
        for item in items {
            if let DeValue::Table(inner) = item.get_mut() {
                lower_case(inner, &path, check, keys)?;
            }
        }
        if table.insert(Spanned::new(written.span(), key.into()), value).is_some() {
            return Err((
                start,
                "`{key}` is given twice, as letter case does not count. Keep only one".into(),
            ));
        }
    }
    Ok(())
}
