//! A host's network cards.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::units::ByteRate;

/// One port of an InfiniBand, RoCE or EFA card.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Nic {
    /// As in `mlx5_0`, or `mlx4_0:2` on a card with several ports.
    pub name: String,
    pub model: Option<String>,
    /// The maker's id for the board, which decides the firmware that it takes.
    pub board: Option<String>,
    pub firmware: Option<String>,
    /// The PCI bus address.
    pub pci: Option<String>,
    pub link_layer: Option<String>,
    /// As in `ACTIVE`, `INIT` or `DOWN`.
    pub state: String,
    /// In one direction; `null` unless it is active.
    pub rate: Option<ByteRate>,
    /// Whether it is one of the ports for a job's traffic, and not for storage or management.
    pub counted: bool,
    /// The totals of the error counters that could be read, for a counted port.
    pub errors: BTreeMap<String, u64>,
}

/// What `--expect-nics 8x400Gb/s` states.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ExpectedNics {
    pub count: u32,
    pub rate: ByteRate,
}

impl fmt::Display for ExpectedNics {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} x {}", self.count, self.rate.in_bits())
    }
}
