//! What any layer may use. Nothing here knows what a benchmark is.

pub mod grouping;
#[allow(unsafe_code)]
pub mod os;
pub mod stats;
pub mod suggest;
pub mod text;
pub mod units;

/// A regular expression that is compiled once.
macro_rules! pattern {
    ($text:expr) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($text).expect("tests compile every pattern"));
        &*PATTERN
    }};
}
pub(crate) use pattern;
