//! The pointer chase, on one pinned thread.

use super::block::Block;
use super::team::{TIMER, Team};
use crate::device::backend::chain::{Chain, LINK_WORDS, Walk};
use crate::device::backend::in_place::{self, Kernel};
use crate::device::backend::{KernelInfo, Result};

/// `table` holds all of `chain`, and `output` a word.
pub fn kernel(team: &Team, chain: Chain, hops: u32, [table, output]: [Block; 2]) -> Result<Box<dyn Kernel>> {
    let (team, mut walks) = (team.part(0..1)?, chain.walks(hops));
    let info =
        KernelInfo { name: "one thread, dependent loads".into(), units: None, portable: false, timer: TIMER };
    Ok(in_place::kernel(info, move |launches| {
        let batch: Vec<Walk> = walks.by_ref().take(launches as usize).collect();
        team.time(|_| {
            let (links, mut link) = (table.start::<u32>(), batch.first().map_or(0, |walk| walk.start));
            // Going on from the link that was read keeps the CPU from starting the next walk early.
            for Walk { start, hops, mask, gain } in &batch {
                for _ in 0..*hops {
                    // SAFETY: the mask keeps every link inside the table.
                    link = unsafe { links.add(link as usize * LINK_WORDS as usize).read_volatile() } & mask;
                }
                let from_zero = link.wrapping_sub(gain.wrapping_mul(*start)) & mask;
                // SAFETY: the output holds a word, and this is the only thread.
                unsafe { output.start::<u32>().write_volatile(from_zero) };
            }
        })
    }))
}
