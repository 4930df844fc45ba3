//! The types that measuring and judging share.

pub mod benchmark;
pub mod finding;
pub mod model;
pub mod record;
pub mod spec;
