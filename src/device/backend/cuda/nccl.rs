//! NCCL's calls.

use std::ffi::{CStr, c_int};

use cudarc::nccl::sys::ncclDataType_t::ncclFloat32;
use cudarc::nccl::sys::ncclRedOp_t::ncclSum;
use cudarc::nccl::sys::{self, ncclResult_t};

use super::search::INSTALL_COMMAND;
use crate::device::backend::gpu::{Collectives, Communicator, DevicePointer, Primitive, Stream};
use crate::device::backend::{Error, Result};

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

/// The library must be loaded.
pub struct Nccl;

impl Collectives for Nccl {
    fn name(&self) -> &'static str {
        "NCCL"
    }

    fn version(&self) -> String {
        version_text()
    }

    fn timer(&self) -> &'static str {
        "CUDA events on every rank, the slowest counting"
    }

    fn connect(&self, ordinals: &[c_int]) -> Result<Vec<Communicator>> {
        let mut handles = vec![std::ptr::null_mut(); ordinals.len()];
        // SAFETY: both arrays have one entry for each rank.
        unsafe { nccl!(ncclCommInitAll(handles.as_mut_ptr(), ordinals.len() as c_int, ordinals.as_ptr()))? };
        Ok(handles.into_iter().map(|handle| Communicator(handle.cast())).collect())
    }

    fn unique_id(&self) -> Result<Vec<u8>> {
        let mut id = sys::ncclUniqueId { internal: [0; 128] };
        // SAFETY: the pointer is to a local.
        unsafe { nccl!(ncclGetUniqueId(&mut id))? };
        Ok(bytemuck::cast_slice(&id.internal).to_vec())
    }

    fn join(&self, unique_id: &[u8], rank: usize, ranks: usize) -> Result<Communicator> {
        let internal = bytemuck::cast_slice(unique_id).try_into();
        let internal = internal.map_err(|_| Error::Bug("no id from NCCL".into()))?;
        let (mut handle, id) = (std::ptr::null_mut(), sys::ncclUniqueId { internal });
        // SAFETY: the pointer is to a local.
        unsafe { nccl!(ncclCommInitRank(&mut handle, ranks as c_int, id, rank as c_int))? };
        Ok(Communicator(handle.cast()))
    }

    unsafe fn destroy(&self, communicator: Communicator) -> Result<()> {
        // SAFETY: passed on from the caller.
        unsafe { nccl!(ncclCommDestroy(communicator.0.cast())) }
    }

    unsafe fn abort(&self, communicator: Communicator) {
        // SAFETY: passed on from the caller.
        unsafe { sys::ncclCommAbort(communicator.0.cast()) };
    }

    fn poll(&self, communicator: Communicator, rank: usize) -> Result<()> {
        let mut status = ncclResult_t::ncclSuccess;
        // SAFETY: the pointer is to a local, and the communicator has not been aborted.
        unsafe { nccl!(ncclCommGetAsyncError(communicator.0.cast(), &mut status))? };
        check(&format!("rank {rank} of the collective"), status)
    }

    fn grouped(&self, post: &dyn Fn() -> Result<()>) -> Result<()> {
        // SAFETY: they take nothing, and the group is closed whatever happens inside it.
        unsafe {
            nccl!(ncclGroupStart())?;
            post().and(nccl!(ncclGroupEnd()))
        }
    }

    unsafe fn post(
        &self,
        primitive: Primitive,
        [from, to]: [DevicePointer; 2],
        count: usize,
        communicator: Communicator,
        stream: Stream,
    ) -> Result<()> {
        let (from, to, comm, stream) =
            (from as *const _, to as *mut _, communicator.0.cast(), stream.0.cast());
        // SAFETY: passed on from the caller.
        unsafe {
            match primitive {
                Primitive::AllReduce => {
                    nccl!(ncclAllReduce(from, to, count, ncclFloat32, ncclSum, comm, stream))
                }
                Primitive::AllGather => nccl!(ncclAllGather(from, to, count, ncclFloat32, comm, stream)),
                Primitive::ReduceScatter => {
                    nccl!(ncclReduceScatter(from, to, count, ncclFloat32, ncclSum, comm, stream))
                }
                Primitive::SendReceive(peer) => {
                    nccl!(ncclSend(from, count, ncclFloat32, peer as c_int, comm, stream))?;
                    nccl!(ncclRecv(to, count, ncclFloat32, peer as c_int, comm, stream))
                }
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
