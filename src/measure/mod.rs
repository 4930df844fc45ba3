//! Everything that produces a record.

pub mod bench;
pub mod cluster;
pub mod energy;
pub mod import;
pub mod inference;
pub mod runner;
pub mod soak;
pub mod storage;
