//! The inside of the `roofmark` binary, exposed for its own tests and benches.
//!
//! This is not a public interface and may change in any release. The command line and the saved
//! formats are what stays stable.
#![doc(hidden)]

pub mod analysis;
pub mod backend;
pub mod bench;
pub mod cli;
pub mod cluster;
pub mod destination;
pub mod energy;
pub mod grouping;
pub mod host;
pub mod import;
pub mod input;
pub mod log_lines;
pub mod model;
#[allow(unsafe_code)]
pub mod os;
pub mod plan;
pub mod record;
pub mod report;
pub mod runner;
pub mod soak;
pub mod spec;
pub mod stats;
pub mod storage;
pub mod suggest;
pub mod table;
pub mod telemetry;
pub mod units;
pub mod workload;
