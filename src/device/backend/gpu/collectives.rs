//! The calls of a library of collectives, such as NCCL. Numbers are `f32`, and reductions are sums.

use std::ffi::{c_int, c_void};

use super::driver::{DevicePointer, Stream};
use crate::device::backend::Result;

/// One rank's end of a group.
#[derive(Clone, Copy)]
pub struct Communicator(pub *mut c_void);

// SAFETY: a communicator may be used from any thread, one at a time.
unsafe impl Send for Communicator {}

#[derive(Clone, Copy)]
pub enum Primitive {
    AllReduce,
    AllGather,
    ReduceScatter,
    /// A send to this rank, and a receive from it.
    SendReceive(usize),
}

pub trait Collectives: Sync {
    fn name(&self) -> &'static str;

    fn version(&self) -> String;

    fn timer(&self) -> &'static str;

    /// A communicator for each of these places among the visible devices.
    fn connect(&self, ordinals: &[c_int]) -> Result<Vec<Communicator>>;

    /// What the ranks of a new group find each other by. This process must outlive their joining.
    fn unique_id(&self) -> Result<Vec<u8>>;

    /// Joins with the bound GPU, and waits for the other ranks.
    fn join(&self, unique_id: &[u8], rank: usize, ranks: usize) -> Result<Communicator>;

    /// # Safety
    /// The communicator must not be used again.
    unsafe fn destroy(&self, communicator: Communicator) -> Result<()>;

    /// Ends the kernels that wait for a peer.
    ///
    /// # Safety
    /// The communicator must not be used again.
    unsafe fn abort(&self, communicator: Communicator);

    /// Fails if the work of this rank has met an error.
    fn poll(&self, communicator: Communicator, rank: usize) -> Result<()>;

    /// Calls that wait for each other deadlock unless they are posted as one group.
    fn grouped(&self, post: &dyn Fn() -> Result<()>) -> Result<()>;

    /// # Safety
    /// The buffers must be on the rank's GPU, which is bound, be large enough, and outlive the work.
    unsafe fn post(
        &self,
        primitive: Primitive,
        from_and_to: [DevicePointer; 2],
        count: usize,
        communicator: Communicator,
        stream: Stream,
    ) -> Result<()>;
}
