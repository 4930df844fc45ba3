//! Checksums of outputs, and poison for them, on the GPU that holds them.

use std::ffi::c_void;
use std::rc::Rc;

use super::device::Gpu;
use super::driver::{DevicePointer, Grid, Module, argument};
use super::memory::DeviceMemory;
use crate::base::units::Bytes;
use crate::device::backend::Result;
use crate::device::backend::in_place::Memory;

const MOST_BUFFERS: usize = 128;
const SUMS_A_BUFFER: usize = 32;
const THREADS: u32 = 256;

/// `Buffers` of kernels/cuda/audit.cu.
#[repr(C)]
struct Buffers {
    start: [DevicePointer; MOST_BUFFERS],
    words: u64,
    count: u32,
}

/// The buffers that it is given must be on its GPU, and hold their `words`.
pub struct Verifier {
    sums: DeviceMemory,
    turn: u32,
}

impl Verifier {
    pub fn new(gpu: &Rc<Gpu>) -> Result<Self> {
        Ok(Self { sums: DeviceMemory::new(gpu, Bytes((4 * MOST_BUFFERS * SUMS_A_BUFFER) as u64))?, turn: 0 })
    }

    pub fn checksums(&mut self, buffers: &[Rc<DeviceMemory>], words: u64) -> Result<Vec<u32>> {
        let mut checksums = Vec::new();
        for buffers in buffers.chunks(MOST_BUFFERS) {
            // The sums start from another value each time, so that old ones cannot pass for new.
            self.turn = self.turn.wrapping_add(1);
            let start = self.turn as u8;
            self.sums.set_bytes(start)?;
            self.run("checksum", buffers, words, &[argument(&self.sums.address)])?;
            let mut sums = vec![[0u32; SUMS_A_BUFFER]; buffers.len()];
            self.sums.read(Bytes(0), bytemuck::cast_slice_mut(&mut sums))?;
            let added = |sum: u32| sum.wrapping_sub(u32::from_le_bytes([start; 4]));
            checksums
                .extend(sums.into_iter().map(|sums| sums.into_iter().map(added).fold(0, u32::wrapping_add)));
        }
        Ok(checksums)
    }

    pub fn spoil(&self, buffers: &[Rc<DeviceMemory>]) -> Result<()> {
        // The memory has room for a last word that is not whole.
        let words = buffers.first().map_or(0, |buffer| buffer.size().0.div_ceil(4));
        // Poisoning all of a large product would take as long again as its checksum, and let the chip cool.
        // A small one may be so narrow that a kernel's tile has only a line or two.
        let lines: u32 = if Bytes(4) * words > Bytes::mib(8) { 8 } else { 1 };
        let more = [argument(&lines), argument(&self.turn)];
        buffers.chunks(MOST_BUFFERS).try_for_each(|buffers| self.run("spoil", buffers, words, &more))
    }

    fn run(
        &self,
        kernel: &str,
        buffers: &[Rc<DeviceMemory>],
        words: u64,
        more: &[*const c_void],
    ) -> Result<()> {
        let (gpu, count) = (&self.sums.gpu, buffers.len() as u32);
        let start = std::array::from_fn(|index| buffers.get(index).map_or(0, |buffer| buffer.address));
        let most_each = (gpu.resident(THREADS).blocks / count).max(1);
        let blocks_each = words.div_ceil(16 * u64::from(THREADS)).clamp(1, most_each.into()) as u32;
        let grid = Grid { blocks: count * blocks_each, threads: THREADS };
        let (function, buffers) = (gpu.function(Module::Audit, kernel)?, Buffers { start, words, count });
        // SAFETY: both callers pass what their kernel declares, and the buffers outlive the wait.
        gpu.finish(|driver, stream| unsafe {
            driver.launch(function, grid, &[&[argument(&buffers)], more].concat(), stream)
        })
    }
}
