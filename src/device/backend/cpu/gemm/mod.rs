//! A packed, cache-blocked, threaded GEMM.
//!
//! Threads take tasks from one ordered queue: pack a slab of B, multiply its blocks, pack the next
//! slab into the other of two buffers, and so on. A task waits only for the tasks that it needs, so
//! there is no barrier inside a product and a slow core simply takes fewer tasks.

mod blocking;
mod microkernel;
mod pack;

use std::marker::PhantomData;
use std::ops::Range;

use super::block::Block;
use super::lanes::Lanes;
use super::team::{Member, Padded, TIMER, Team};
use crate::base::units::{Bytes, Seconds};
use crate::device::backend::in_place::Kernel;
use crate::device::backend::{KernelInfo, Result};
use crate::domain::benchmark::gemm::Shape;
use crate::domain::record::ExecutionUnit;
use blocking::{Blocking, Extent, Slab};
use microkernel::Tile;
use pack::{Operand, STEP};

/// A product to compute, on blocks that are large enough for its shape.
pub struct Problem {
    pub shape: Shape,
    /// A, B and D for each turn of the rotation.
    pub operands: Vec<[Block; 3]>,
    pub team: Team,
    /// One thread's share of the second-level cache.
    pub private_cache: Bytes,
}

/// Makes a kernel. Unsafe because the CPU must have its instructions.
pub type Builder = unsafe fn(&Problem) -> Result<Box<dyn Kernel>>;

/// The most bytes of each line of an operand that a slab spans.
const DEEPEST_SLAB: usize = 4096;
/// A slab is read once for each block, so it should stay in the last-level cache.
const LARGEST_SLAB: usize = 9 << 20;

/// A kernel whose tile is `ROWS` vectors by `COLUMNS` words.
///
/// # Safety
/// The CPU must have `L`'s instructions, and the operands must be as large as the shape says.
pub unsafe fn build<L: Lanes, const ROWS: usize, const COLUMNS: usize>(
    problem: &Problem,
) -> Result<Box<dyn Kernel>> {
    const { assert!((ROWS * L::LANES).is_multiple_of(STEP), "the left operand is packed in whole squares") };
    let Shape { m, n, k } = problem.shape;
    let step_bytes = STEP * size_of::<L::Word>();
    let extent = Extent {
        row_tiles: (m as usize).div_ceil(ROWS * L::LANES),
        column_tiles: (n as usize).div_ceil(COLUMNS),
        steps: (k as usize).div_ceil(STEP * L::DEPTH),
    };
    // A packed block gets half of the private cache; B and D pass through the rest. It is eight
    // times as deep as it is high, since a pass over D costs more than a pass over the packed slab.
    let block_bytes = problem.private_cache.0 as usize / 2;
    let depth = (8 * block_bytes * size_of::<L::Word>()).isqrt().min(DEEPEST_SLAB);
    let steps = extent.steps.div_ceil(extent.steps.div_ceil(depth.div_ceil(step_bytes).max(1)));
    let limit = Extent {
        row_tiles: (block_bytes / (steps * step_bytes * ROWS * L::LANES)).max(1),
        column_tiles: LARGEST_SLAB / (steps * step_bytes * COLUMNS),
        steps,
    };
    let blocking = Blocking::new(extent, limit, problem.team.size());

    let largest = blocking.largest();
    let left_size = Bytes((largest.row_tiles * ROWS * L::LANES * largest.steps * step_bytes) as u64);
    let right_size = Bytes((largest.column_tiles * COLUMNS * (largest.steps + 1) * step_bytes) as u64);
    let counters = |count: usize| (0..count).map(|_| Padded::default()).collect();
    Ok(Box::new(Gemm::<L, ROWS, COLUMNS> {
        shape: problem.shape,
        operands: problem.operands.clone(),
        team: problem.team.clone(),
        blocking,
        packed_left: (0..problem.team.size()).map(|_| Block::new(left_size, 0)).collect::<Result<_>>()?,
        packed_right: [Block::new(right_size, 1)?, Block::new(right_size, 2)?],
        next_task: Padded::default(),
        packs_done: counters(blocking.slabs()),
        blocks_done: counters(blocking.slabs()),
        slabs_done: counters(blocking.blocks_per_slab()),
        lanes: PhantomData,
    }))
}

struct Gemm<L, const ROWS: usize, const COLUMNS: usize> {
    shape: Shape,
    operands: Vec<[Block; 3]>,
    team: Team,
    blocking: Blocking,
    /// One for each thread.
    packed_left: Vec<Block>,
    packed_right: [Block; 2],
    next_task: Padded,
    /// By slab.
    packs_done: Vec<Padded>,
    /// By slab.
    blocks_done: Vec<Padded>,
    /// By block.
    slabs_done: Vec<Padded>,
    lanes: PhantomData<fn() -> L>,
}

impl<L: Lanes, const ROWS: usize, const COLUMNS: usize> Kernel for Gemm<L, ROWS, COLUMNS> {
    fn describe(&self) -> KernelInfo {
        let name = format!("{}, {}x{COLUMNS} tile, packed", L::NAME, ROWS * L::LANES);
        KernelInfo { name, units: Some(ExecutionUnit::Vector), portable: L::PORTABLE, timer: TIMER }
    }

    fn time(&mut self, launches: u64) -> Result<Seconds> {
        self.team.time(|member| {
            for operands in self.operands.iter().cycle().take(launches as usize) {
                self.take_tasks(member, operands);
                member.barrier();
                if member.index == 0 {
                    let counters =
                        [&self.packs_done, &self.blocks_done, &self.slabs_done].into_iter().flatten();
                    counters.chain([&self.next_task]).for_each(Padded::reset);
                }
                member.barrier();
            }
        })
    }
}

impl<L: Lanes, const ROWS: usize, const COLUMNS: usize> Gemm<L, ROWS, COLUMNS> {
    const HEIGHT: usize = ROWS * L::LANES;

    fn take_tasks(&self, member: &Member, [a, b, d]: &[Block; 3]) {
        let (packs, blocks) = (self.blocking.packs_per_slab, self.blocking.blocks_per_slab());
        loop {
            let task = self.next_task.add_one();
            let (number, index) = (task / (packs + blocks), task % (packs + blocks));
            if number >= self.blocking.slabs() {
                return;
            }
            let slab = self.blocking.slab(number);
            let right = self.packed_right[number % 2].start();
            if let Some(block) = index.checked_sub(packs) {
                let (rows, columns) = self.blocking.block(&slab, block);
                let left = self.packed_left[member.index].start();
                // SAFETY: `left` is this thread's own. The waits make the slab whole and leave this
                // block of D to this task.
                unsafe {
                    self.pack_left(a, &slab, rows.clone(), left);
                    self.packs_done[number].wait_for(packs);
                    self.slabs_done[block].wait_for(number);
                    self.multiply(left, right, d, &slab, rows, columns);
                }
                self.slabs_done[block].add_one();
                self.blocks_done[number].add_one();
            } else {
                if let Some(previous_user) = number.checked_sub(2) {
                    self.blocks_done[previous_user].wait_for(blocks);
                }
                // SAFETY: nothing reads the buffer any more, and packing tasks do not overlap.
                unsafe { self.pack_right(b, &slab, self.blocking.pack(&slab, index), right) };
                self.packs_done[number].add_one();
            }
        }
    }

    fn operand(&self, block: &Block, lines: u64) -> Operand {
        let line_bytes = self.shape.k as usize * size_of::<L::Word>() / L::DEPTH;
        Operand { start: block.start(), lines: lines as usize, line_bytes }
    }

    fn left_panel_words(slab: &Slab) -> usize {
        Self::HEIGHT * STEP * slab.steps.len()
    }

    fn right_panel_words(slab: &Slab) -> usize {
        COLUMNS * STEP * (slab.steps.len() + 1)
    }

    unsafe fn pack_left(&self, a: &Block, slab: &Slab, row_tiles: Range<usize>, packed: *mut L::Word) {
        let operand = self.operand(a, self.shape.m);
        // SAFETY: `build` was promised the instructions, and sized `packed` for the largest block.
        unsafe {
            L::enter(
                #[inline(always)]
                || {
                    for (position, tile) in row_tiles.enumerate() {
                        let panel = packed.add(position * Self::left_panel_words(slab));
                        pack::left_panel::<L>(
                            operand,
                            tile * Self::HEIGHT,
                            Self::HEIGHT,
                            slab.steps.clone(),
                            panel,
                        );
                    }
                },
            );
        }
    }

    unsafe fn pack_right(&self, b: &Block, slab: &Slab, column_tiles: Range<usize>, packed: *mut L::Word) {
        let operand = self.operand(b, self.shape.n);
        // SAFETY: `build` was promised the instructions, and sized `packed` for the largest slab.
        unsafe {
            L::enter(
                #[inline(always)]
                || {
                    for tile in column_tiles {
                        let panel =
                            packed.add((tile - slab.column_tiles.start) * Self::right_panel_words(slab));
                        pack::right_panel::<L, COLUMNS>(operand, tile * COLUMNS, slab.steps.clone(), panel);
                    }
                },
            );
        }
    }

    /// Each right panel stays near the core while all left panels of the block pass it.
    unsafe fn multiply(
        &self,
        left: *const L::Word,
        right: *const L::Word,
        d: &Block,
        slab: &Slab,
        row_tiles: Range<usize>,
        column_tiles: Range<usize>,
    ) {
        let (m, n, steps) = (self.shape.m as usize, self.shape.n as usize, slab.steps.len());
        let panel_words = Self::right_panel_words(slab);
        let upcoming_pace = (panel_words * size_of::<L::Word>()).div_ceil(row_tiles.len() * steps);
        for column_tile in column_tiles {
            for (position, row_tile) in row_tiles.clone().enumerate() {
                let (row, column) = (row_tile * Self::HEIGHT, column_tile * COLUMNS);
                // SAFETY: both panels are packed, and the tile is cut to the edges of D.
                unsafe {
                    let right = right.add((column_tile - slab.column_tiles.start) * panel_words);
                    let tile = Tile {
                        left: left.add(position * Self::left_panel_words(slab)),
                        right,
                        steps,
                        output: d.start::<L::Word>().add(column * m + row),
                        stride: m,
                        rows: (m - row).min(Self::HEIGHT),
                        columns: (n - column).min(COLUMNS),
                        accumulate: slab.steps.start > 0,
                        upcoming: right
                            .add(panel_words)
                            .cast::<u8>()
                            .wrapping_add(position * steps * upcoming_pace),
                        upcoming_pace,
                    };
                    L::enter(
                        #[inline(always)]
                        || microkernel::multiply::<L, ROWS, COLUMNS>(&tile),
                    );
                }
            }
        }
    }
}
