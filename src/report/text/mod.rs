//! What all terminal output shares: its width, one table style, wrapping, and sanitizing users' text.

mod table;

use console::{measure_text_width, style};
use textwrap::{Options, WordSplitter};

pub use table::{table, table_without};

use crate::base::units::{FlopRate, scaled};

/// Of prose, and of tables in a log or a pipe.
const USUAL_WIDTH: usize = 80;

/// A heading that starts with `>` aligns its column to the right.
pub struct Table {
    pub headings: Vec<String>,
    pub rows: Vec<Vec<String>>,
}

/// Text from a file or a driver, without the control characters that a terminal would obey.
pub fn sanitize(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { ' ' } else { c }).collect()
}

/// `None` where standard output is not a terminal.
fn terminal_width() -> Option<usize> {
    console::Term::stdout().size_checked().map(|(_, columns)| columns.into())
}

fn width() -> usize {
    terminal_width().unwrap_or(USUAL_WIDTH)
}

/// `text` after `lead`, with later lines indented to match. Lines break only at spaces, so paths stay whole.
pub fn wrapped(lead: &str, text: &str, width: usize) -> String {
    let indent = " ".repeat(measure_text_width(lead));
    let options = Options::new(width).break_words(false).word_splitter(WordSplitter::NoHyphenation);
    textwrap::fill(text, options.initial_indent(lead).subsequent_indent(&indent))
}

pub fn paragraph(lead: &str, text: &str) -> String {
    wrapped(lead, sanitize(text).trim(), width().min(USUAL_WIDTH)) + "\n"
}

pub fn title(text: &str) -> String {
    format!("{}\n", style(paragraph("", text).trim_end()).bold())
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

/// The same with an empty line only between them.
pub fn separated(sections: impl IntoIterator<Item = String>) -> String {
    joined(sections.into_iter().map(Some), "\n")
}

/// The parts that have something to say.
pub fn joined(parts: impl IntoIterator<Item = Option<String>>, separator: &str) -> String {
    parts.into_iter().flatten().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(separator)
}

/// Each known fact after its name, which is padded to `width`.
pub fn facts<'a>(
    width: usize,
    facts: impl IntoIterator<Item = (&'a str, impl Into<Option<String>>)>,
) -> String {
    facts
        .into_iter()
        .filter_map(|(name, fact)| Some(paragraph(&format!("{name:width$}"), &fact.into()?)))
        .collect()
}

/// A dash where there is no figure.
pub fn cell(figure: Option<impl ToString>) -> String {
    figure.map_or("-".into(), |figure| figure.to_string())
}

/// A time as people write it; one that cannot be read, as it is.
pub fn moment(time: &str) -> String {
    time.parse::<jiff::Timestamp>()
        .map_or_else(|_| time.to_owned(), |time| time.strftime("%Y-%m-%d %H:%M UTC").to_string())
}

/// Integer arithmetic is counted in OP/s.
pub fn peak_text(precision: &str, peak: FlopRate) -> String {
    if precision.starts_with("int") { scaled(peak.0, "OP/s") } else { peak.to_string() }
}
