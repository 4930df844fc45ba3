//! Ratios, verdicts, causes and rooflines: pure functions of records and sheets.

mod allowances;
mod assessment;
mod causes;
mod cluster;
pub mod compare;
mod denominator;
pub mod energy;
mod expectation;
pub mod fleet;
mod health;
pub mod inference;
pub mod inspection;
mod judge;
mod links;
mod minimums;
mod network_cards;
mod noise;
mod numa;
pub mod planning;
pub mod roofline;
mod settings;
mod shortfalls;
mod siblings;
pub mod soak;
mod speed;
pub mod suitability;

pub use causes::known_losses;
pub use expectation::Expectation;
pub use judge::judge;
