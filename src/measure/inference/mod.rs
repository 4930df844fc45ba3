//! Load for an OpenAI-compatible server, and the search for the most users that keep an SLA.

mod address;
pub mod answer;
mod bound;
mod client;
mod connections;
pub mod events;
mod failure;
mod level_stats;
mod load;
mod load_test;
mod percentiles;
mod power;
pub mod prompts;
pub mod search;
mod server;
mod session;

pub use address::{Address, Api};
pub use bound::Bound;
pub use failure::Failure;
pub use load::most_users;
pub use load_test::{LoadTest, empty_record};
pub use power::Meter;
pub use server::{ApiKey, Server};
pub use session::{Lengths, Session};
