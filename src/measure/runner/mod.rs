//! From an order to a record: finding devices, planning, and measuring in worker processes.

mod burn;
mod conformance;
mod discover;
mod interrupt;
mod link;
mod measure;
mod model_shapes;
mod pace;
mod plan;
mod process;
mod protocol;
mod results;
mod sampling;
mod shapes;
mod sizes;
mod supervisor;
mod visits;
pub mod worker;

pub use burn::{Burn, BurnNews, keep_burning};
pub use conformance::{Trial, conform};
pub use discover::{Answer, Choice, combine, discover, select};
pub use interrupt::Interrupt;
pub use link::Workers;
pub use measure::{Failure, Outcome, Phase, Timings, measure, to_measurement};
pub use model_shapes::ModelShapes;
pub use plan::{Effort, Job, RunOptions, Schedule};
pub use process::{News, how_it_ended, kill, lines};
pub use results::Results;
pub use sampling::{Checks, Sampler, Sampling, batch};
pub use sizes::Role;
pub use supervisor::{Event, supervise};
