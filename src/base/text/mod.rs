//! Users' files as text, as lines of a log, and as tables.

pub mod input;
pub mod log_lines;
pub mod table;
pub mod time;

/// A regular expression that is compiled once.
macro_rules! pattern {
    ($text:expr) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($text).expect("tests compile every pattern"));
        &*PATTERN
    }};
}
pub(crate) use pattern;
