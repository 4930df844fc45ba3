//! The hardware: back ends that launch work, and what the host and its vendors report.

mod address;
pub mod backend;
pub mod host;
pub mod telemetry;
pub mod vendor;

pub use address::Address;
