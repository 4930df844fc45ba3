//! What any layer may use. Nothing here knows what a benchmark is.

pub mod grouping;
#[allow(unsafe_code)]
pub mod os;
pub mod stats;
pub mod suggest;
pub mod text;
pub mod units;
