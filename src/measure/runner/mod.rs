//! From options to a record: finding devices, scheduling, and measuring in worker processes.

mod conformance;
mod discover;
mod handle;
mod loopback;
mod measure;
mod pace;
mod protocol;
mod repetitions;
mod results;
mod sampler;
mod schedule;
mod serve;
mod soak_load;
mod soak_loop;
mod supervisor;

pub use conformance::{Trial, conform};
pub use discover::{Answer, Choice, combine, discover, list, select};
pub use handle::Workers;
pub use loopback::Loopback;
pub use measure::{Outcome, Timings, measure, to_measurement};
pub use results::{Observer, Results};
pub use sampler::{Checks, Sampler, Sampling};
pub use schedule::{Job, Schedule};
pub use serve::serve;
pub use soak_load::SoakLoad;
pub use supervisor::{Event, keep_loaded, supervise};

pub use super::bench::{Effort, ModelShapes, Role, RunOptions};
pub use super::worker::{Interrupt, Phase};
