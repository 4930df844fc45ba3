//! A test for each parser.

mod logs;
mod machine;
mod saved;
mod tables;
mod typed;
