//! TOML values that know their key and their line, so that every error can name both.

use std::fmt::Display;

use anyhow::{Error, Result, anyhow};
use toml::de::{DeTable, DeValue};

use crate::base::suggest::did_you_mean;

pub struct Document<'a> {
    name: &'a str,
    text: &'a str,
    root: DeValue<'a>,
}

impl<'a> Document<'a> {
    pub fn parse(name: &'a str, text: &'a str) -> Result<Self> {
        let table = DeTable::parse(text).map_err(|error| {
            let line = line_at(text, error.span().map_or(0, |span| span.start));
            let remedy = if error.message().contains("duplicate") {
                "Keep only one"
            } else {
                "A spec file is TOML, with quantities in plain quotes: memory = \"192 GB\""
            };
            anyhow!("{name}, line {line}: {}. {remedy}", error.message())
        })?;
        Ok(Self { name, text, root: DeValue::Table(table.into_inner()) })
    }

    pub fn root(&self) -> Entry<'_> {
        Entry { key: String::new(), value: &self.root, offset: 0, document: self }
    }
}

fn line_at(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|byte| *byte == b'\n').count()
}

#[derive(Clone)]
pub struct Entry<'a> {
    /// In lower case.
    pub key: String,
    value: &'a DeValue<'a>,
    offset: usize,
    document: &'a Document<'a>,
}

impl<'a> Entry<'a> {
    pub fn error(&self, problem: impl Display) -> Error {
        anyhow!("{}, line {}: {problem}", self.document.name, line_at(self.document.text, self.offset))
    }

    /// An error that goes on from the key: "`power` must be ...".
    pub fn invalid(&self, problem: impl Display) -> Error {
        self.error(format!("`{}` {problem}", self.key))
    }

    pub fn unknown(&self, what: &str, known: &[&str]) -> Error {
        let key: String = self.key.chars().take(40).collect();
        let suggestion = did_you_mean(&key, known.iter().copied());
        let remedy =
            if suggestion.is_empty() { format!(" Use one of: {}.", known.join(", ")) } else { suggestion };
        self.error(format!("unknown {what} `{key}`.{remedy}"))
    }

    pub fn is_table(&self) -> bool {
        self.value.is_table()
    }

    /// The entries of a table, in the order of the file.
    pub fn entries(&self) -> Result<Vec<Entry<'a>>> {
        let table = self.value.as_table().ok_or_else(|| {
            self.invalid("must be a table: a heading in square brackets, with its keys on the lines below")
        })?;
        let mut entries: Vec<Entry> = table
            .iter()
            .map(|(key, value)| Entry {
                key: key.get_ref().trim().to_lowercase(),
                value: value.get_ref(),
                offset: key.span().start,
                document: self.document,
            })
            .collect();
        entries.sort_by_key(|entry| entry.offset);
        let mut seen = std::collections::BTreeSet::new();
        if let Some(repeat) = entries.iter().find(|entry| !seen.insert(&entry.key)) {
            return Err(repeat.invalid("is given twice, as letter case does not count. Keep only one"));
        }
        Ok(entries)
    }

    /// The items of a list, under the list's key. A lone value is a list of one.
    pub fn items(&self) -> Vec<Entry<'a>> {
        let Some(items) = self.value.as_array() else { return vec![self.clone()] };
        items
            .iter()
            .map(|item| Entry { value: item.get_ref(), offset: item.span().start, ..self.clone() })
            .collect()
    }

    pub fn text(&self) -> Result<&'a str> {
        let text = self.value.as_str().map(str::trim).filter(|text| !text.is_empty());
        text.ok_or_else(|| self.invalid("must be text in quotes, and not empty"))
    }

    pub fn texts(&self) -> Result<Vec<String>> {
        self.items().iter().map(|item| item.text().map(str::to_owned)).collect()
    }

    pub fn flag(&self) -> Result<bool> {
        self.value.as_bool().ok_or_else(|| self.invalid("must be true or false, without quotes"))
    }

    /// A number without a unit, in quotes or not.
    pub fn number(&self) -> Option<f64> {
        match self.value {
            DeValue::Integer(whole) => {
                i128::from_str_radix(whole.as_str(), whole.radix()).ok().map(|whole| whole as f64)
            }
            DeValue::Float(float) => float.as_str().parse().ok(),
            DeValue::String(text) => text.trim().parse().ok(),
            _ => None,
        }
    }
}
