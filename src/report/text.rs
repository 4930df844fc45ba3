//! What all terminal output shares: one table style, wrapping, and sanitizing users' text.

use comfy_table::{CellAlignment, Table, presets};
use console::style;

/// The width that prose is wrapped to.
const PROSE_WIDTH: usize = 100;

/// Text from a file or a driver, without the control characters that a terminal would obey.
pub fn sanitize(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { ' ' } else { c }).collect()
}

/// A table without rules. A heading that starts with `>` aligns its column to the right.
pub fn table(headings: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table
        .load_style(presets::NOTHING)
        .set_header(headings.iter().map(|heading| heading.trim_start_matches('>')));
    for row in rows {
        table.add_row(row.iter().map(|cell| sanitize(cell)));
    }
    for (column, heading) in table.column_iter_mut().zip(headings) {
        column.set_padding((0, 2));
        if heading.starts_with('>') {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    let mut lines = table.lines().map(|line| line.trim_end().to_owned());
    let header = style(lines.next().unwrap_or_default()).bold().to_string();
    std::iter::once(header).chain(lines).map(|line| line + "\n").collect()
}

/// `None` where standard output is not a terminal.
pub fn terminal_width() -> Option<usize> {
    console::Term::stdout().size_checked().map(|(_, columns)| columns.into())
}

/// `text` after `lead`, wrapped, with later lines indented to match.
pub fn paragraph(lead: &str, text: &str) -> String {
    let indent = console::measure_text_width(lead);
    let width = terminal_width().unwrap_or(PROSE_WIDTH);
    let mut wrapped = lead.to_owned();
    let mut column = indent;
    for word in sanitize(text).split_whitespace() {
        let length = console::measure_text_width(word);
        if column > indent && column + 1 + length > width.min(PROSE_WIDTH) {
            wrapped += &format!("\n{:indent$}", "");
            column = indent;
        } else if column > indent {
            wrapped.push(' ');
            column += 1;
        }
        wrapped += word;
        column += length;
    }
    wrapped + "\n"
}

/// In a log or a pipe it stays one line, for `tail -1`.
pub fn last_line(label: impl std::fmt::Display, sentence: &str) -> String {
    match terminal_width() {
        Some(_) => paragraph(&format!("{label}  "), sentence),
        None => format!("{label}  {}\n", sanitize(sentence)),
    }
}

/// A status, verdict or other word of the record, as it is saved.
pub fn word(value: &impl serde::Serialize) -> String {
    serde_json::json!(value).as_str().unwrap_or_default().to_owned()
}

/// The sections that have something to say, with an empty line after each.
pub fn spaced(sections: impl IntoIterator<Item = String>) -> String {
    sections.into_iter().filter(|section| !section.is_empty()).map(|section| section + "\n").collect()
}

/// A dash where there is no figure.
pub fn cell(figure: Option<impl ToString>) -> String {
    figure.map_or("-".into(), |figure| figure.to_string())
}
