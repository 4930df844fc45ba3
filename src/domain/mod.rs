//! The types that measuring and judging share.

pub mod model;
pub mod record;
pub mod spec;
