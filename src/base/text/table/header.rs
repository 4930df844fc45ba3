//! Finds the header, and with it the separator, by the names that it must hold.

use std::collections::BTreeMap;

use anyhow::{anyhow, bail, ensure};

use super::lines::{self, Line, SEPARATORS};
use super::quoted;

const MOST_TITLE_ROWS: usize = 100;
const MOST_COLUMNS: usize = 1000;
/// The header must end within this much text.
const SEARCHED_BYTES: usize = 256 << 10;

/// The kind of table that a reader wants.
pub struct Layout {
    pub columns: &'static [Column],
    /// A header holds every column of at least one of these sets.
    pub required: &'static [&'static [&'static str]],
    /// A header to show when none is found.
    pub example: &'static str,
    pub most_rows: usize,
}

impl Layout {
    /// The error for a header at `place` that lacks these columns.
    pub fn lacks(&self, place: &str, columns: &[&str]) -> anyhow::Error {
        let columns = columns.join("` and no `");
        anyhow!("{place}: the header has no `{columns}` column. Name the columns as in `{}`.", self.example)
    }
}

pub struct Column {
    pub name: &'static str,
    /// Its other headings, in lower case. Where a table has several, the earliest is read.
    pub synonyms: &'static [&'static str],
    pub is_numeric: bool,
    /// Recognises headings that are too various to list.
    pub also: Option<fn(&str) -> bool>,
    is_repeated: bool,
}

impl Column {
    pub const fn text(name: &'static str, synonyms: &'static [&'static str]) -> Self {
        Self { name, synonyms, is_numeric: false, also: None, is_repeated: false }
    }

    pub const fn numeric(name: &'static str, synonyms: &'static [&'static str]) -> Self {
        Self { is_numeric: true, ..Self::text(name, synonyms) }
    }

    /// Any number of columns of figures, each known by its own heading. They are read only from a table
    /// that has none of the layout's other numeric columns.
    pub const fn repeated(name: &'static str, is_one: fn(&str) -> bool) -> Self {
        Self { is_repeated: true, ..Self::text(name, &[]).or(is_one) }
    }

    pub const fn or(self, also: fn(&str) -> bool) -> Self {
        Self { also: Some(also), ..self }
    }

    /// Lower is nearer to its name.
    fn rank(&self, heading: &str) -> Option<usize> {
        let letters = |text: &str| text.to_lowercase().replace([' ', '_', '-', '.', ':', '*', '#'], "");
        let own = letters(heading);
        [&self.name].into_iter().chain(self.synonyms).position(|known| letters(known) == own)
    }
}

pub struct Header {
    pub line: Line,
    pub separator: u8,
    /// The index of each column that is there.
    pub columns: Vec<(&'static str, usize)>,
    pub repeated: BTreeMap<String, usize>,
    pub unread: Vec<String>,
}

impl Header {
    pub fn index(&self, column: &str) -> Option<usize> {
        let named = self.columns.iter().find(|(name, _)| *name == column).map(|(_, index)| index);
        named.or_else(|| self.repeated.get(column)).copied()
    }
}

/// `Result (GB/s)` is `Result` and `GB/s`.
pub fn split_heading(heading: &str) -> (&str, &str) {
    match heading.split_once(['(', '[']) {
        Some((name, rest)) => (name.trim(), rest.trim_end_matches([')', ']']).trim()),
        None => (heading, ""),
    }
}

/// A heading's column, how well it fits, and where it stands.
type Match = (&'static str, usize, usize);

fn matches(line: &Line, layout: &Layout) -> Vec<Match> {
    let recognise = |(index, heading): (usize, &str)| {
        let named = |name: &str| {
            layout.columns.iter().find_map(|column| Some((column.name, column.rank(name)?, index)))
        };
        // `Power (TDP)` is a TDP before it is a power.
        named(&heading.replace(['(', ')', '[', ']'], "")).or_else(|| named(split_heading(heading).0)).or_else(
            || {
                let column =
                    layout.columns.iter().find(|column| column.also.is_some_and(|also| also(heading)))?;
                Some((column.name, 0, index))
            },
        )
    };
    let headings = line.cells.iter().enumerate().take(MOST_COLUMNS);
    headings.filter(|(_, heading)| (1..200).contains(&heading.len())).filter_map(recognise).collect()
}

pub fn find(file: &str, text: &str, layout: &Layout) -> anyhow::Result<Header> {
    let end = (0..=SEARCHED_BYTES.min(text.len())).rev().find(|end| text.is_char_boundary(*end)).unwrap_or(0);
    let mut nearest: (usize, Vec<Match>) = (0, Vec::new());
    for separator in lines::declared_separator(text).into_iter().chain(SEPARATORS) {
        let mut lines = lines::split(&text[..end], separator);
        for _ in 0..=MOST_TITLE_ROWS {
            let Some(line) = lines.next_line() else { break };
            let matched = matches(line, layout);
            if layout.required.iter().any(|set| missing(set, &matched).is_empty()) {
                return header(file, line.clone(), separator, matched, layout);
            }
            if matched.len() > nearest.1.len() {
                nearest = (line.number, matched);
            }
        }
    }
    let example = layout.example;
    let lacking = layout.required.iter().map(|set| missing(set, &nearest.1)).min_by_key(Vec::len);
    match lacking.filter(|_| nearest.1.len() > 1) {
        Some(lacking) => Err(layout.lacks(&format!("{file}, line {}", nearest.0), &lacking)),
        None => bail!(
            "{file} has no header in its first {MOST_TITLE_ROWS} rows. Give it one such as `{example}`, with \
             commas, semicolons or tabs between the cells."
        ),
    }
}

fn missing(set: &[&'static str], matched: &[Match]) -> Vec<&'static str> {
    set.iter().copied().filter(|name| matched.iter().all(|(column, ..)| column != name)).collect()
}

fn header(
    file: &str,
    line: Line,
    separator: u8,
    mut matched: Vec<Match>,
    layout: &Layout,
) -> anyhow::Result<Header> {
    let place = format!("{file}, line {}", line.number);
    ensure!(
        line.cells.width() <= MOST_COLUMNS,
        "{place}: the header has over {MOST_COLUMNS} columns, the limit. Remove those that are not needed."
    );
    matched.sort_unstable();
    let is = |name: &str, kind: fn(&Column) -> bool| {
        layout.columns.iter().any(|column| column.name == name && kind(column))
    };
    let (mut many, matched): (Vec<Match>, Vec<Match>) =
        matched.into_iter().partition(|(name, ..)| is(name, |column| column.is_repeated));
    if matched.iter().any(|(name, ..)| is(name, |column| column.is_numeric)) {
        many.clear();
    }
    let (mut columns, mut repeated) = (Vec::new(), BTreeMap::new());
    for (_, _, index) in many {
        let heading = line.cells.at(index);
        let is_new = repeated.insert(heading.to_owned(), index).is_none();
        ensure!(is_new, "{place}: two columns are headed {}. Remove or rename one.", quoted(heading));
    }
    for rivals in matched.chunk_by(|left, right| left.0 == right.0) {
        let (name, rank, index) = rivals[0];
        if let Some((_, _, other)) = rivals.get(1).filter(|rival| rival.1 == rank) {
            let (one, other) = (quoted(line.cells.at(index)), quoted(line.cells.at(*other)));
            bail!("{place}: {one} and {other} could both be the `{name}` column. Remove or rename one.");
        }
        columns.push((name, index));
    }
    let is_unread = |(index, heading): &(usize, &str)| {
        !heading.is_empty()
            && !columns.iter().map(|(_, read)| read).chain(repeated.values()).any(|read| read == index)
    };
    let unread =
        line.cells.iter().enumerate().filter(is_unread).map(|(_, heading)| heading.to_owned()).collect();
    Ok(Header { line, separator, columns, repeated, unread })
}
