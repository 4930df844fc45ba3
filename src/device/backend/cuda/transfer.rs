//! Copies between the host and a GPU, and from one GPU to another, on the copy engines.

use std::rc::Rc;

use cudarc::driver::sys::{self, CUresult, CUstream};

use super::driver::{check, cuda};
use super::gpu::Gpu;
use super::memory::Memory;
use super::timed::timed;
use crate::device::backend::in_place::Kernel;
use crate::device::backend::{Error, Result};

/// Both ends hold `size` bytes.
pub struct Leg {
    pub from: Memory,
    pub to: Memory,
    pub size: usize,
}

/// `placement` says where the host's end lies.
pub fn kernel(leg: Leg, opposing: Option<Leg>, placement: &str) -> Result<Box<dyn Kernel>> {
    let (gpu, name) = match (&leg.from, &leg.to) {
        (Memory::Device(from), Memory::Device(to)) => {
            let is_direct = enable_peer_access(&from.gpu, &to.gpu)? & enable_peer_access(&to.gpu, &from.gpu)?;
            (
                &from.gpu,
                format!("copy engine, {}", if is_direct { "peer to peer" } else { "through the host" }),
            )
        }
        (Memory::Device(device), Memory::Host(host)) | (Memory::Host(host), Memory::Device(device)) => {
            let kind = if host.is_pinned() { "pinned" } else { "pageable" };
            (&device.gpu, format!("copy engine, {kind} memory {placement}"))
        }
        (Memory::Host(_), Memory::Host(_)) => return Err(no_gpu_involved()),
    };
    let gpu: Rc<Gpu> = gpu.clone();
    let (stream, side_stream) = (gpu.stream, gpu.side_stream);
    Ok(timed(&gpu, name, None, move |_| {
        // Twice the traffic, so that it outlasts the timed copies even where it is the faster.
        opposing.iter().chain(&opposing).try_for_each(|opposing| opposing.queue(side_stream))?;
        leg.queue(stream)
    }))
}

fn no_gpu_involved() -> Error {
    Error::Bug("a transfer with no GPU at either end".into())
}

impl Leg {
    fn queue(&self, stream: CUstream) -> Result<()> {
        // SAFETY: both ends hold `size` bytes, and the kernel keeps them alive until it has waited.
        unsafe {
            match (&self.from, &self.to) {
                (Memory::Host(from), Memory::Device(to)) => {
                    cuda!(cuMemcpyHtoDAsync_v2(to.address, from.start.cast(), self.size, stream))
                }
                (Memory::Device(from), Memory::Host(to)) => {
                    cuda!(cuMemcpyDtoHAsync_v2(to.start.cast(), from.address, self.size, stream))
                }
                (Memory::Device(from), Memory::Device(to)) => {
                    cuda!(cuMemcpyPeerAsync(
                        to.address,
                        to.gpu.context,
                        from.address,
                        from.gpu.context,
                        self.size,
                        stream
                    ))
                }
                (Memory::Host(_), Memory::Host(_)) => Err(no_gpu_involved()),
            }
        }
    }
}

/// Whether `gpu` can now reach `peer`'s memory. Without that, the driver copies through the host.
fn enable_peer_access(gpu: &Gpu, peer: &Gpu) -> Result<bool> {
    gpu.bind()?;
    let mut is_possible = 0;
    // SAFETY: the pointer is to a local, and both contexts are alive.
    unsafe {
        cuda!(cuDeviceCanAccessPeer(&mut is_possible, gpu.properties.device, peer.properties.device))?;
        if is_possible == 0 {
            return Ok(false);
        }
        match sys::cuCtxEnablePeerAccess(peer.context, 0) {
            CUresult::CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED => Ok(true),
            // Over PCIe a GPU has at most eight peers.
            CUresult::CUDA_ERROR_TOO_MANY_PEERS => Ok(false),
            status => check("cuCtxEnablePeerAccess", status).map(|()| true),
        }
    }
}
