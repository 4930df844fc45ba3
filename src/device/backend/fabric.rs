//! One process's end of the collectives of a job, in which each rank is a process.

use serde::{Deserialize, Serialize};

use super::{Buffer, Kernel, Result, Session};
use crate::domain::benchmark::collective::Collective;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Traffic {
    Collective(Collective),
    /// Each of two ranks sends its buffer to the other.
    Swap,
}

impl Traffic {
    /// How many times the count of words each rank sends and receives.
    pub fn blocks(self, ranks: u32) -> (u64, u64) {
        match self {
            Self::Swap | Self::Collective(Collective::AllReduce) => (1, 1),
            Self::Collective(kind) => kind.blocks(ranks.into()),
        }
    }
}

/// A rank's place in one of the groups that are formed at the same time.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Seat {
    pub group: u32,
    pub position: u32,
    pub ranks: u32,
    /// From [`Fabric::invite`] on the group's first rank.
    pub invitation: Vec<u8>,
}

/// Any call may wait for a rank that never comes. The process's supervisor keeps the deadlines.
pub trait Fabric {
    /// Where the buffers live.
    fn memory(&mut self) -> &mut dyn Session;

    fn invite(&mut self) -> Result<Vec<u8>>;

    /// Leaves the last group. Every rank of the job calls this together, with a seat or without.
    fn join(&mut self, seat: Option<&Seat>) -> Result<()>;

    /// The kernel lines its group up before it starts the clock, and gives this rank's own time.
    /// It must be dropped before the next `join`.
    fn prepare(&mut self, traffic: Traffic, buffers: [Buffer; 2], count: u64) -> Result<Box<dyn Kernel>>;
}
