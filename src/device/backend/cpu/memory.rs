//! A buffer of the CPU, which threads fill and check side by side.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use super::block::Block;
use super::stream::{Arrays, Streamer, Walk};
use super::team::Team;
use crate::base::units::Bytes;
use crate::device::backend::cells::Cells;
use crate::device::backend::in_place::Memory;
use crate::device::backend::pattern::{self, Fill, POISON, Sequence};
use crate::device::backend::{MemoryKernel, Result};

pub struct CpuMemory {
    pub block: Block,
    pub team: Team,
    /// The threads that fill it, and so decide where its pages lie.
    pub owners: Team,
    /// For a block that outgrows the cache. Poison from ordinary stores would leave that full of dirty lines,
    /// for the next timed launch to write back.
    pub streamer: Option<Streamer>,
}

impl CpuMemory {
    /// Gives each thread its share of these bytes, with its offset among them.
    fn in_shares<T: Send>(
        &self,
        team: &Team,
        bytes: Range<u64>,
        work: impl Fn(u64, &mut [u8]) -> T + Sync,
    ) -> Result<Vec<T>> {
        team.run(|member| {
            let share = member.share(bytes.end.saturating_sub(bytes.start) as usize);
            let first = self.block.start::<u8>().wrapping_add(bytes.start as usize + share.start);
            // SAFETY: shares lie inside the block and do not overlap, and no kernel is running.
            work(share.start as u64, unsafe { std::slice::from_raw_parts_mut(first, share.len()) })
        })
    }
}

impl Memory for CpuMemory {
    fn size(&self) -> Bytes {
        Bytes(self.block.size() as u64)
    }

    fn read(&self, offset: Bytes, into: &mut [u8]) -> Result<()> {
        // SAFETY: the range was checked, and no kernel is running.
        unsafe { self.block.start::<u8>().add(offset.0 as usize).copy_to(into.as_mut_ptr(), into.len()) };
        Ok(())
    }

    fn write(&self, offset: Bytes, from: &[u8]) -> Result<()> {
        // SAFETY: the range was checked, and no kernel is running.
        unsafe { self.block.start::<u8>().add(offset.0 as usize).copy_from(from.as_ptr(), from.len()) };
        Ok(())
    }

    fn fill(&self, fill: &Fill) -> Result<()> {
        let write = |offset, share: &mut [u8]| match (fill, self.streamer) {
            (Fill::Poison, Some(stream)) if share.len().is_multiple_of(4) => {
                let (output, scalar) = (share.as_mut_ptr().cast::<f32>(), f32::from_le_bytes([POISON; 4]));
                let arrays = Arrays { inputs: [output.cast_const(); 2], output, scalar };
                let walk = Walk { cursors: 1, past_cache: true, lookahead: 0 };
                // SAFETY: the streamer is this CPU's, and a share that has words starts on a cache line.
                unsafe { stream(MemoryKernel::Write, walk, arrays, 0..share.len() / 4) };
            }
            _ => fill.write(offset, share),
        };
        self.in_shares(&self.owners, 0..self.size().0, write).map(drop)
    }

    fn count_matches(&self, words: Range<u64>, expected: &Sequence) -> Result<u64> {
        let count = |offset, share: &mut [u8]| expected.skip(offset / 4).count_matches(cast_slice(share));
        Ok(self.in_shares(&self.team, 4 * words.start..4 * words.end, count)?.into_iter().sum())
    }

    fn write_cells(&self, pattern: Cells) -> Result<()> {
        let write = |offset: u64, share: &mut [u8]| {
            let cells = cast_slice_mut::<u8, u64>(share).iter_mut();
            cells.zip(pattern.skip(offset / 8).values()).for_each(|(cell, value)| *cell = value);
        };
        self.in_shares(&self.owners, 0..self.size().0 / 8 * 8, write).map(drop)
    }

    fn count_cells(&self, cells: Range<u64>, expected: Cells) -> Result<u64> {
        let count = |offset: u64, share: &mut [u8]| {
            let pairs = cast_slice::<u8, u64>(share).iter().zip(expected.skip(offset / 8).values());
            pairs.filter(|(cell, value)| **cell == *value).count() as u64
        };
        Ok(self.in_shares(&self.team, 8 * cells.start..8 * cells.end, count)?.into_iter().sum())
    }

    /// By the owners, so that it stays in their caches.
    fn checksum(&self, words: u64) -> Result<u32> {
        let add_up = |offset, share: &mut [u8]| pattern::checksum(offset / 4, cast_slice(share));
        Ok(self.in_shares(&self.owners, 0..4 * words, add_up)?.into_iter().fold(0, u32::wrapping_add))
    }
}
