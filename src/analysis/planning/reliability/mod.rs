//! How often a cluster fails, and how much of its time is left for work that is kept.

mod answer;
pub mod causes;
mod checkpoints;
pub mod estimate;
pub mod goodput;
pub mod history;
pub mod job;
pub mod scheme;
pub mod simulation;
pub mod spares;
pub mod trend;

pub use answer::{Basis, Failures, Outcome, Plan, Policy, plan};
pub use checkpoints::{Checkpoints, Transfers};
