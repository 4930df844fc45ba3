//! Each benchmark, once for all back ends: what it launches, what that counts as, and its check.

mod audit;
mod catalog;
mod check;
mod collective;
pub mod conformance;
mod gemm;
mod intensity;
mod memory;
mod peer;
mod product_check;
mod rank;
mod transfer;

use serde::{Deserialize, Serialize};

pub use audit::{Audit, Tally};
pub use catalog::{Chosen, choose, measured};
pub use collective::CollectiveCase;
pub use gemm::GemmCase;
pub use intensity::IntensityCase;
pub use memory::MemoryCase;
pub use peer::PeerCase;
pub use rank::{RankCase, StagedRank};
pub use transfer::TransferCase;

use crate::base::units::Bytes;
use crate::device::backend::pattern::Fill;
use crate::device::backend::{Buffer, Operation, Place, Result, Session};
use crate::domain::benchmark::{self, BenchmarkId, Params};
use crate::domain::record::Work;
use audit::{Check, Output, Writing};

/// The size of the `f32` that arrays and messages are made of.
pub const WORD: Bytes = Bytes(4);

/// A benchmark at one point of its sweep.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Case {
    Gemm(GemmCase),
    Memory(MemoryCase),
    Intensity(IntensityCase),
    Transfer(TransferCase),
    Peer(PeerCase),
    Collective(CollectiveCase),
}

impl std::ops::Deref for Case {
    type Target = dyn Workload;

    fn deref(&self) -> &Self::Target {
        match self {
            Self::Gemm(case) => case,
            Self::Memory(case) => case,
            Self::Intensity(case) => case,
            Self::Transfer(case) => case,
            Self::Peer(case) => case,
            Self::Collective(case) => case,
        }
    }
}

/// A benchmark declares; it has no timer and no loop.
pub trait Workload {
    fn params(&self) -> Params;

    fn case(&self) -> benchmark::Case {
        self.params().into()
    }

    fn benchmark(&self) -> BenchmarkId {
        self.case().id()
    }

    /// The ranks that take part.
    fn ranks(&self) -> Vec<u32> {
        (0..self.case().ranks().unwrap_or(1)).collect()
    }

    /// What one launch is counted as.
    fn work(&self) -> Work;

    /// What one launch adds to the benchmark's rate, in the benchmark's unit times seconds.
    fn counted(&self) -> f64 {
        self.work().bytes.0 as f64
    }

    fn footprint(&self) -> Footprint;

    /// Allocates the buffers and fills the inputs.
    fn stage(&self, session: &mut dyn Session) -> Result<Staged>;
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Footprint {
    /// On the device, or on each rank of a collective.
    pub device: Bytes,
    pub host: Bytes,
}

impl Footprint {
    fn on_device(device: Bytes) -> Self {
        Self { device, host: Bytes(0) }
    }
}

/// Work that is ready to launch.
pub struct Staged {
    pub operation: Operation,
    /// A batch is a multiple of this many launches, so that it reads every copy of the inputs equally often.
    pub rotation: u64,
    pub data: String,
    pub audit: Audit,
}

fn filled(session: &mut dyn Session, place: Place, size: Bytes, fill: Fill) -> Result<Buffer> {
    let buffer = session.allocate(place, size)?;
    session.fill(buffer, &fill)?;
    Ok(buffer)
}
