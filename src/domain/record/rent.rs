//! What the machine of a record costs to rent.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Rent {
    /// The price of an hour.
    pub hourly: f64,
    pub currency: Option<String>,
    /// Whether the price is that of a whole node, and not of one chip.
    pub per_node: bool,
}
