//! Tables that fit the terminal. A heading that starts with `>` aligns its column to the right.

use comfy_table::{CellAlignment, Table, presets};
use console::{measure_text_width, style};

use super::{sanitize, width, wrapped};

const GAP: usize = 2;
/// Text is not wrapped to less.
const NARROWEST_TEXT: usize = 14;

#[derive(Clone)]
struct Column {
    heading: String,
    is_figures: bool,
    cells: Vec<String>,
    width: usize,
}

impl Column {
    fn fitted(&self, text: &str) -> String {
        if measure_text_width(text) > self.width { wrapped("", text, self.width) } else { text.into() }
    }
}

/// Empty columns are left out. Where it is too wide, text and headings wrap. If that is not enough, the last
/// columns go into a table below.
pub fn table(headings: &[impl AsRef<str>], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    table_without(&[], headings, rows)
}

/// The same, but first it leaves out as many of the `dispensable` columns as it takes to fit.
pub fn table_without(
    dispensable: &[&str],
    headings: &[impl AsRef<str>],
    rows: impl IntoIterator<Item = Vec<String>>,
) -> String {
    let rows = Vec::from_iter(rows);
    let column = |(index, heading): (usize, &str)| {
        let cells =
            Vec::from_iter(rows.iter().map(|row| row.get(index).map_or("".into(), |cell| sanitize(cell))));
        let (is_figures, heading) = (heading.starts_with('>'), sanitize(heading.trim_start_matches('>')));
        let width = widest(cells.iter().chain([&heading]));
        Column { heading, is_figures, cells, width }
    };
    let mut columns = Vec::from_iter(headings.iter().map(AsRef::as_ref).enumerate().map(column));
    columns.retain(|column| column.cells.iter().any(|cell| !cell.is_empty()));
    for heading in dispensable {
        if total_width(&columns) > width() {
            columns.retain(|column| column.heading != *heading);
        }
    }
    if let Some(narrow) = narrowed(columns.clone()) {
        return drawn(&narrow);
    }
    let mut parts: Vec<Vec<Column>> = Vec::new();
    for column in &columns[1..] {
        match parts.last_mut().filter(|part| total_width(part) + GAP + column.width <= width()) {
            Some(part) => part.push(column.clone()),
            None => parts.push(vec![columns[0].clone(), column.clone()]),
        }
    }
    Vec::from_iter(parts.into_iter().map(|part| drawn(&narrowed(part.clone()).unwrap_or(part)))).join("\n")
}

fn widest(texts: impl Iterator<Item = impl AsRef<str>>) -> usize {
    texts.map(|text| measure_text_width(text.as_ref())).max().unwrap_or(0)
}

fn total_width(columns: &[Column]) -> usize {
    columns.iter().map(|column| column.width + GAP).sum::<usize>().saturating_sub(GAP)
}

/// Takes from the widest columns until all fit. `None` if that would split a word or a figure.
fn narrowed(mut columns: Vec<Column>) -> Option<Vec<Column>> {
    let least = |(index, column): (usize, &Column)| {
        let words = column.cells.iter().chain([&column.heading]).flat_map(|text| text.split(' '));
        widest(words).max(match index {
            _ if column.is_figures => widest(column.cells.iter()),
            // It names the row.
            0 => width() / 3,
            _ => NARROWEST_TEXT,
        })
    };
    let least = Vec::from_iter(columns.iter().enumerate().map(least));
    for _ in width()..total_width(&columns) {
        let wide = columns.iter_mut().zip(&least).filter(|(column, least)| column.width > **least);
        wide.max_by_key(|(column, _)| column.width)?.0.width -= 1;
    }
    Some(columns)
}

fn drawn(columns: &[Column]) -> String {
    let Some(first) = columns.first() else { return String::new() };
    let headings = Vec::from_iter(columns.iter().map(|column| column.fitted(&column.heading)));
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(&headings);
    for row in 0..first.cells.len() {
        table.add_row(columns.iter().map(|column| column.fitted(&column.cells[row])));
    }
    for (drawn, column) in table.column_iter_mut().zip(columns) {
        drawn.set_padding((0, GAP as u16));
        drawn.set_cell_alignment(if column.is_figures { CellAlignment::Right } else { CellAlignment::Left });
    }
    let heading_lines = headings.iter().map(|heading| heading.lines().count()).max().unwrap_or(1);
    let line = |(index, line): (usize, String)| match index < heading_lines {
        true => format!("{}\n", style(line.trim_end()).bold()),
        false => format!("{}\n", line.trim_end()),
    };
    table.lines().enumerate().map(line).collect()
}
