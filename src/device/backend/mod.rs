//! What a back end does: find devices, allocate, launch, and time on the device.
//!
//! A back end knows nothing of sizes, work counts, sampling or tolerances. Those are written once,
//! in `bench` and `runner`.

mod accumulated;
#[allow(unsafe_code)]
pub mod cpu;
#[allow(unsafe_code)]
pub mod cuda;
mod fabric;
#[allow(unsafe_code)]
pub mod mpi;
mod operation;
pub mod pattern;
pub mod reference;
#[allow(unsafe_code)]
pub mod wgpu;

use std::ops::Range;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use super::Address;
pub use accumulated::DType;
pub use fabric::{Fabric, Seat, Traffic};
pub use operation::{GemmOperands, MemoryKernel, Operation, Route, SUM_SLOTS, operand_sizes};

use crate::base::units::{ByteRate, Bytes, FlopRate, Precision, Seconds};
use crate::device::telemetry::Reporter;
use crate::domain::record::{Cause, Device, ExecutionUnit, Failure, Finding, Status, Telemetry};
use pattern::{Fill, Sequence};
use reference::{Comparison, Reference};

/// Every back end, the most preferred first.
pub const ALL: &[Entry] = &[cuda::ENTRY, wgpu::ENTRY, cpu::ENTRY];

/// How a worker process comes by its back end.
pub struct Entry {
    pub name: &'static str,
    /// Runs first, while the process has one thread and has read nothing, and may start it anew.
    pub prepare_process: fn(&Setup) -> std::io::Result<()>,
    pub create: fn(&Setup, Reporter) -> Box<dyn Backend>,
}

/// What a worker is started with.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Setup {
    pub backend: String,
    /// In rank order; none in a worker that only discovers.
    pub devices: Vec<Address>,
    /// Where the user says that vendors' libraries are.
    pub libraries: Vec<PathBuf>,
    pub timeout: Seconds,
}

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// This hardware, back end or device count cannot do it.
    #[error("{0}")]
    Unsupported(String),
    /// It could be done here, with software that is missing. The message has the remedy.
    #[error("{0}")]
    Unavailable(String),
    #[error("{0}")]
    Timeout(String),
    /// The output of the work differs from its reference.
    #[error("{0}")]
    WrongResult(String),
    /// The device or its driver gave an error.
    #[error("{0}")]
    Device(String),
    #[error("a bug in roofmark: {0}")]
    Bug(String),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let reason = error.to_string();
        match error {
            Error::Unsupported(_) => Self::new(Status::Unsupported, reason),
            Error::Unavailable(_) => Self { status: Status::Skipped, ..Self::of(Cause::Setup, reason) },
            Error::WrongResult(_) => Self::new(Status::WrongResult, reason),
            Error::Timeout(_) => Self::of(Cause::Hang, reason),
            Error::Device(_) => Self::of(Cause::Device, reason),
            Error::Bug(_) => Self::of(Cause::Bug, reason),
        }
    }
}

pub fn too_small(buffer: Buffer, needed: Bytes) -> Error {
    Error::Bug(format!("{buffer:?} does not hold {needed}"))
}

/// `range` in stretches of at most `most`.
fn stretches(range: Range<u64>, most: u64) -> impl Iterator<Item = Range<u64>> {
    range.clone().step_by(most as usize).map(move |start| start..range.end.min(start + most))
}

/// It lives in a worker process, so it may hang or crash without harm to the run.
pub trait Backend {
    fn discover(&self) -> Result<Discovery>;

    /// Opens the devices of its [`Setup`].
    fn open(&self) -> Result<Box<dyn Session>>;

    /// Looks for faults now, so that they reach the [`Reporter`] before the result that they spoil.
    fn report_faults(&self) {}
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Discovery {
    pub devices: Vec<DeviceInfo>,
    pub findings: Vec<Finding>,
    /// Why the machine has no device of this kind, which is no fault unless one was asked for.
    pub absence: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DeviceInfo {
    /// With a sheet only if the back end derives one.
    pub device: Device,
    pub limits: Limits,
}

/// What the planner needs in order to size work for a device.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Limits {
    /// The side of a square GEMM that keeps the whole device busy.
    pub gemm_side: u64,
    /// GEMM operands are rotated through copies that add up to this, to keep them out of a cache.
    pub gemm_rotation: Bytes,
    /// For a device whose clock depends on its heat, the GEMM that runs first and longest.
    pub heats_with: Option<Precision>,
    /// Arrays and messages of these sizes dwarf the cost of a launch.
    pub large_array: Bytes,
    pub large_transfer: Bytes,
    pub large_collective: Bytes,
    /// The memory that a run takes, at most, unless the user names a size.
    pub memory_budget: Bytes,
    /// The memory that a size named by the user must fit in.
    pub memory_capacity: Bytes,
    /// How many ranks of a collective this one device holds.
    pub ranks: u32,
    /// Work that goes more slowly than these two rates is taken to have hung.
    pub slowest_arithmetic: FlopRate,
    pub slowest_traffic: ByteRate,
    /// How many time-outs it may take to connect several of these devices.
    pub group_setup_timeouts: f64,
}

/// Memory in a session, valid until [`Session::release`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Buffer(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// The memory of the session's first device.
    Device,
    /// The memory of one rank of a collective.
    Rank(u32),
    PinnedHost,
    PageableHost,
}

/// One or more open devices. Every method returns only when its work on the device has finished.
pub trait Session {
    fn allocate(&mut self, place: Place, size: Bytes) -> Result<Buffer>;

    /// Frees all buffers. The kernels that use them are dropped first.
    fn release(&mut self);

    /// Fills the whole buffer where it lives.
    fn fill(&mut self, buffer: Buffer, fill: &Fill) -> Result<()>;

    fn read(&mut self, buffer: Buffer, offset: Bytes, into: &mut [u8]) -> Result<()>;

    fn write(&mut self, buffer: Buffer, offset: Bytes, bytes: &[u8]) -> Result<()>;

    /// How many of these 32-bit words equal `expected`, which starts at the first of them.
    /// Counting matches, not mismatches, means that a check which never ran cannot pass.
    fn count_matches(&mut self, buffer: Buffer, words: Range<u64>, expected: &Sequence) -> Result<u64>;

    /// Holds every entry of a GEMM's output to its reference, by code that shares nothing with the kernels.
    fn compare(&mut self, product: Buffer, reference: &Reference) -> Result<Comparison>;

    /// The [`pattern::checksum`] of the first `words` words of each buffer.
    fn checksums(&mut self, buffers: &[Buffer], words: u64) -> Result<Vec<u32>> {
        buffers.iter().map(|buffer| checksum_on_host(self, *buffer, words)).collect()
    }

    /// Poisons the start of each of these products, and enough of the rest to touch every tile of a kernel.
    fn spoil(&mut self, products: &[Buffer], _size: Bytes) -> Result<()> {
        products.iter().try_for_each(|product| self.fill(*product, &Fill::Poison))
    }

    /// The type that a GEMM of this precision writes, or why there is no such GEMM.
    fn gemm_output(&mut self, precision: Precision) -> Result<DType>;

    /// Kernels that each carry out `operation`. The runner times them and keeps the fastest.
    fn prepare(&mut self, operation: &Operation) -> Result<Vec<Box<dyn Kernel>>>;

    /// Starts watching the devices of these ranks.
    fn start_telemetry(&mut self, ranks: &[u32]);

    /// The device's state since [`Session::start_telemetry`].
    fn finish_telemetry(&mut self) -> Telemetry;
}

/// One of [`Session::checksums`], by reading everything back.
pub fn checksum_on_host(session: &mut (impl Session + ?Sized), buffer: Buffer, words: u64) -> Result<u32> {
    const PIECE: u64 = 1 << 20;
    let mut piece = vec![0u32; words.min(PIECE) as usize];
    (0..words).step_by(PIECE as usize).try_fold(0u32, |sum, first| {
        let piece = &mut piece[..(words - first).min(PIECE) as usize];
        session.read(buffer, Bytes(4 * first), bytemuck::cast_slice_mut(piece))?;
        Ok(sum.wrapping_add(pattern::checksum(first, piece)))
    })
}

pub trait Kernel {
    fn describe(&self) -> KernelInfo;

    /// Queues the launches, waits once, and gives the time that they took on the device.
    fn time(&mut self, launches: u64) -> Result<Seconds>;
}

#[derive(Clone, Debug)]
pub struct KernelInfo {
    pub name: String,
    pub units: Option<ExecutionUnit>,
    /// Generic code, which can be slow on sound hardware.
    pub portable: bool,
    pub timer: &'static str,
}
