//! Copies between the host and a GPU, and from one GPU to another, on the copy engines.

use super::device::Gpu;
use super::driver::Route;
use super::launch::Work;
use super::memory::Memory;
use crate::device::backend::{Error, Result};

/// Both ends hold `size` bytes. `placement` says where the host's end lies.
pub fn copy(from: Memory, to: Memory, size: usize, placement: &str) -> Result<Work> {
    let reaches = |gpu: &Gpu, peer: &Gpu| gpu.bound()?.enable_peer_access(peer.chip());
    let (gpu, way) = match (&from, &to) {
        (Memory::Device(from), Memory::Device(to)) => {
            let is_direct = reaches(&from.gpu, &to.gpu)? & reaches(&to.gpu, &from.gpu)?;
            (from.gpu.clone(), if is_direct { "peer to peer" } else { "through the host" }.to_owned())
        }
        (Memory::Device(device), Memory::Host(host)) | (Memory::Host(host), Memory::Device(device)) => {
            let kind = if host.is_pinned() { "pinned" } else { "pageable" };
            (device.gpu.clone(), format!("{kind} memory {placement}"))
        }
        (Memory::Host(_), Memory::Host(_)) => return Err(no_gpu_involved()),
    };
    // SAFETY: both ends hold `size` bytes, and the work keeps them alive.
    Ok(Work::on(&gpu.clone(), format!("copy engine, {way}"), None, move |stream, _| unsafe {
        gpu.driver.copy(route(&from, &to)?, size, stream)
    }))
}

fn no_gpu_involved() -> Error {
    Error::Bug("a transfer with no GPU at either end".into())
}

fn route<'a>(from: &'a Memory, to: &'a Memory) -> Result<Route<'a>> {
    Ok(match (from, to) {
        (Memory::Host(from), Memory::Device(to)) => Route::HostToDevice { from: from.start, to: to.address },
        (Memory::Device(from), Memory::Host(to)) => Route::DeviceToHost { from: from.address, to: to.start },
        (Memory::Device(from), Memory::Device(to)) => {
            Route::PeerToPeer { from: (from.gpu.chip(), from.address), to: (to.gpu.chip(), to.address) }
        }
        (Memory::Host(_), Memory::Host(_)) => return Err(no_gpu_involved()),
    })
}
