//! Users' files as text, as lines of a log, and as tables.

pub mod input;
pub mod log_lines;
pub mod table;
pub mod time;
