//! The inside of the `roofmark` binary, exposed for its own tests and benches.
//!
//! This is not a public interface and may change in any release. The command line and the saved
//! formats are what stays stable.
#![doc(hidden)]

pub mod analysis;
pub mod base;
pub mod cli;
pub mod device;
pub mod domain;
pub mod measure;
pub mod report;
