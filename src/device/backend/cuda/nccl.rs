//! NCCL's calls, for one rank of a communicator.

use std::ffi::{CStr, c_int};
use std::rc::Rc;

use cudarc::driver::sys::CUdeviceptr;
use cudarc::nccl::sys::ncclDataType_t::ncclFloat32;
use cudarc::nccl::sys::ncclRedOp_t::ncclSum;
use cudarc::nccl::sys::{self, ncclComm_t, ncclResult_t};

use super::gpu::Gpu;
use super::search::INSTALL_COMMAND;
use crate::device::backend::{Error, RankGroup, Result};
use crate::domain::benchmark::collective::Collective;

pub const SYMBOLS: &[&str] = &[
    "ncclAllGather",
    "ncclAllReduce",
    "ncclCommAbort",
    "ncclCommDestroy",
    "ncclCommGetAsyncError",
    "ncclCommInitAll",
    "ncclCommInitRank",
    "ncclGetErrorString",
    "ncclGetLastError",
    "ncclGetUniqueId",
    "ncclGroupEnd",
    "ncclGroupStart",
    "ncclRecv",
    "ncclReduceScatter",
    "ncclSend",
    "ncclGetVersion",
];

/// Setting up may take this many time-outs: on eight GPUs behind a switch, ten seconds is normal.
pub const SETUP_PATIENCE: f64 = 3.0;
pub const TIMER: &str = "CUDA events on every rank, the slowest counting";

macro_rules! nccl {
    ($function:ident($($argument:expr),* $(,)?)) => {
        check(stringify!($function), sys::$function($($argument),*))
    };
}

fn check(function: &str, status: ncclResult_t) -> Result<()> {
    if status as u32 == 0 {
        return Ok(());
    }
    // SAFETY: both return strings that the library owns, and the second ignores its argument.
    let [summary, detail] = unsafe {
        let texts = [sys::ncclGetErrorString(status), sys::ncclGetLastError(std::ptr::null_mut())];
        texts.map(|text| if text.is_null() { "".into() } else { CStr::from_ptr(text).to_string_lossy() })
    };
    let remedy = remedy(status as u32, &detail);
    Err(Error::Device(format!("{function} gave {summary} ({}) {}{remedy}", status as u32, detail.trim())))
}

fn remedy(status: u32, detail: &str) -> String {
    /// What CUDA says to a library that is too new for the driver, or has no code for the chip.
    const MISFITS: [&str; 3] =
        ["driver version is insufficient", "no kernel image", "invalid device function"];
    const SHARED_MEMORY: [&str; 2] = ["shared memory", "/dev/shm"];
    match status {
        1 if MISFITS.iter().any(|words| detail.contains(words)) => {
            format!("; this NCCL does not suit the driver or the chip, so run `{INSTALL_COMMAND}`")
        }
        // Any failure of a system call gives 2, those of InfiniBand and of IMEX too.
        2 if SHARED_MEMORY.iter().any(|words| detail.contains(words)) => {
            "; a container needs ample shared memory, as from --shm-size=1g".into()
        }
        _ => String::new(),
    }
}

/// As in `2.21.5`. The library must be loaded.
pub fn version_text() -> String {
    let mut version = 0;
    // SAFETY: the pointer is to a local.
    unsafe { sys::ncclGetVersion(&mut version) };
    super::dotted(version as usize)
}

#[derive(Clone, Copy)]
pub struct Handle(ncclComm_t);

// SAFETY: a communicator may be used from any thread, one at a time.
unsafe impl Send for Handle {}

impl Handle {
    /// One for each of these places among the visible devices.
    pub fn for_all(ordinals: &[c_int]) -> Result<Vec<Self>> {
        let mut handles = vec![std::ptr::null_mut(); ordinals.len()];
        // SAFETY: both arrays have one entry for each rank.
        unsafe { nccl!(ncclCommInitAll(handles.as_mut_ptr(), ordinals.len() as c_int, ordinals.as_ptr()))? };
        Ok(handles.into_iter().map(Self).collect())
    }

    /// # Safety
    /// The communicator must not be used again.
    pub unsafe fn abort(self) {
        // SAFETY: passed on from the caller.
        unsafe { sys::ncclCommAbort(self.0) };
    }
}

/// What the ranks of a new communicator find each other by. This process must outlive their joining.
pub fn unique_id() -> Result<Vec<u8>> {
    let mut id = sys::ncclUniqueId { internal: [0; 128] };
    // SAFETY: the pointer is to a local.
    unsafe { nccl!(ncclGetUniqueId(&mut id))? };
    Ok(bytemuck::cast_slice(&id.internal).to_vec())
}

/// Calls that wait for each other deadlock unless they are posted as one group.
pub fn grouped(post: impl FnOnce() -> Result<()>) -> Result<()> {
    // SAFETY: they take nothing, and the group is closed whatever happens inside it.
    unsafe {
        nccl!(ncclGroupStart())?;
        post().and(nccl!(ncclGroupEnd()))
    }
}

pub struct Member {
    pub gpu: Rc<Gpu>,
    pub handle: Handle,
    pub position: usize,
    pub ranks: usize,
}

impl Member {
    /// Waits for the other ranks of the place's group.
    pub fn join(gpu: &Rc<Gpu>, place: &RankGroup) -> Result<Self> {
        let internal = bytemuck::cast_slice(&place.unique_id).try_into();
        let internal = internal.map_err(|_| Error::Bug("no id from NCCL".into()))?;
        let (mut handle, id) = (std::ptr::null_mut(), sys::ncclUniqueId { internal });
        gpu.bind()?;
        // SAFETY: the pointer is to a local.
        unsafe { nccl!(ncclCommInitRank(&mut handle, place.ranks as c_int, id, place.position as c_int))? };
        let (position, ranks) = (place.position as usize, place.ranks as usize);
        Ok(Self { gpu: gpu.clone(), handle: Handle(handle), position, ranks })
    }

    pub fn leave(self) -> Result<()> {
        // SAFETY: this value is the communicator's only user.
        unsafe { nccl!(ncclCommDestroy(self.handle.0)) }
    }

    /// Never blocks in the driver, since a collective that lacks a rank would never return.
    pub fn is_finished(&self) -> Result<bool> {
        let mut status = ncclResult_t::ncclSuccess;
        // SAFETY: the pointer is to a local, and the communicator has not been aborted.
        unsafe { nccl!(ncclCommGetAsyncError(self.handle.0, &mut status))? };
        check(&format!("rank {} of the collective", self.position), status)?;
        self.gpu.is_idle()
    }

    /// Queues this rank's part, inside [`grouped`].
    ///
    /// # Safety
    /// The buffers must be on this rank's GPU, as large as `traffic` says, and outlive the work.
    pub unsafe fn post(
        &self,
        traffic: Collective,
        from: CUdeviceptr,
        to: CUdeviceptr,
        count: usize,
    ) -> Result<()> {
        let (communicator, stream) = (self.handle.0, self.gpu.stream.cast());
        let block = |start: CUdeviceptr, index: usize| (start as usize + 4 * count * index) as *mut _;
        let (input, output) = (block(from, 0), block(to, 0));
        self.gpu.bind()?;
        // SAFETY: passed on from the caller.
        unsafe {
            let swap = |peer: usize, index: usize| {
                nccl!(ncclSend(block(from, index), count, ncclFloat32, peer as c_int, communicator, stream))?;
                nccl!(ncclRecv(block(to, index), count, ncclFloat32, peer as c_int, communicator, stream))
            };
            match traffic {
                Collective::AllReduce => {
                    nccl!(ncclAllReduce(input, output, count, ncclFloat32, ncclSum, communicator, stream))
                }
                Collective::AllGather => {
                    nccl!(ncclAllGather(input, output, count, ncclFloat32, communicator, stream))
                }
                Collective::ReduceScatter => {
                    nccl!(ncclReduceScatter(input, output, count, ncclFloat32, ncclSum, communicator, stream))
                }
                // NCCL has had a call of its own for this only since 2.28.
                Collective::AllToAll => (0..self.ranks).try_for_each(|peer| swap(peer, peer)),
                _ => swap(self.position ^ 1, 0),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_library_that_does_not_suit_is_to_be_replaced() {
        let too_new = "Cuda failure 'CUDA driver version is insufficient for CUDA runtime version'";
        assert!(remedy(1, too_new).contains(INSTALL_COMMAND));
        assert_eq!(remedy(1, "Cuda failure 'unspecified launch failure'"), "");
    }

    #[test]
    fn shared_memory_is_blamed_only_where_nccl_names_it() {
        assert!(
            remedy(2, "Error while creating shared memory segment /dev/shm/nccl-a1").contains("--shm-size")
        );
        assert_eq!(remedy(2, "Call to ibv_reg_mr failed with error Cannot allocate memory"), "");
        assert_eq!(remedy(2, "MNNVL (cliqueSize 8) is available but not working on this system."), "");
    }
}
