//! Memory kernels: read, write, copy and triad over one thread's part of the arrays.

use std::ops::Range;

use super::lanes::{Level, Streaming, prefetch, store_fence};
use crate::device::backend::MemoryKernel;

/// The words that a cursor takes at its turn: four cache lines.
const CHUNK: usize = 64;

/// A way to walk the arrays. Which is fastest depends on the CPU and on the size.
#[derive(Clone, Copy, Debug)]
pub struct Walk {
    /// How many places are streamed in turns. A core's prefetchers follow each page by itself, so
    /// several keep more requests in flight.
    pub cursors: usize,
    /// Non-temporal stores, which do not first read the line that they replace.
    pub past_cache: bool,
    /// Software prefetch, this many bytes ahead of each load; none if zero.
    pub lookahead: usize,
}

impl Walk {
    pub fn candidates(kernel: MemoryKernel) -> Vec<Self> {
        let walk = |cursors, past_cache, lookahead| Self { cursors, past_cache, lookahead };
        match kernel {
            MemoryKernel::Read => {
                vec![walk(1, false, 0), walk(2, false, 0), walk(4, false, 0), walk(4, false, 1024)]
            }
            MemoryKernel::Write => vec![walk(1, true, 0), walk(1, false, 0), walk(4, false, 0)],
            MemoryKernel::Copy | MemoryKernel::Triad => {
                vec![
                    walk(1, true, 0),
                    walk(2, true, 0),
                    walk(4, true, 1024),
                    walk(1, false, 0),
                    walk(2, false, 1024),
                ]
            }
        }
    }

    pub fn describe(self, kernel: MemoryKernel) -> String {
        let stores = match (kernel, self.past_cache) {
            (MemoryKernel::Read, _) => "",
            (_, true) => ", non-temporal stores",
            (_, false) => ", cached stores",
        };
        let prefetch = if self.lookahead > 0 { ", prefetched" } else { "" };
        format!("{}-way{stores}{prefetch}", self.cursors)
    }
}

/// The arrays of one kernel, each aligned to a cache line. Those that it does not use are ignored.
#[derive(Clone, Copy)]
pub struct Arrays {
    pub inputs: [*const f32; 2],
    pub output: *mut f32,
    pub scalar: f32,
}

/// Unsafe because the CPU must have the instructions and the words must be valid. Returns the sum
/// of [`MemoryKernel::Read`].
pub type Streamer = unsafe fn(MemoryKernel, Walk, Arrays, Range<usize>) -> u32;

/// # Safety
/// The CPU must have `L`'s instructions, and `words`, which starts on a cache line, must be valid
/// in each array that `kernel` uses.
pub unsafe fn stream<L: Streaming>(
    kernel: MemoryKernel,
    walk: Walk,
    arrays: Arrays,
    words: Range<usize>,
) -> u32 {
    macro_rules! specialised {
        ($($kernel:path),*) => {
            match (kernel, walk.past_cache) {
                $(
                    ($kernel, false) => L::enter(#[inline(always)] || sweep::<L, false>($kernel, walk, arrays, words)),
                    ($kernel, true) => L::enter(#[inline(always)] || sweep::<L, true>($kernel, walk, arrays, words)),
                )*
            }
        };
    }
    // SAFETY: passed on from the caller.
    unsafe { specialised!(MemoryKernel::Read, MemoryKernel::Write, MemoryKernel::Copy, MemoryKernel::Triad) }
}

#[inline(always)]
unsafe fn sweep<L: Streaming, const PAST_CACHE: bool>(
    kernel: MemoryKernel,
    walk: Walk,
    arrays: Arrays,
    words: Range<usize>,
) -> u32 {
    // SAFETY: every index is inside `words`, and chunks start on cache lines.
    unsafe {
        let mut sums = [L::splat(0.0); 4];
        let chunks = words.len() / CHUNK;
        // An odd distance keeps the cursors on different cache sets.
        let distance = if walk.cursors > 1 { (chunks / walk.cursors).saturating_sub(1) | 1 } else { 0 };
        let interleaved = if distance * walk.cursors <= chunks { distance * walk.cursors } else { 0 };
        for turn in 0..interleaved / walk.cursors {
            for cursor in 0..walk.cursors {
                let first = words.start + (cursor * distance + turn) * CHUNK;
                fetch_ahead(kernel, arrays, first, walk.lookahead);
                chunk::<L, PAST_CACHE>(kernel, arrays, first, &mut sums);
            }
        }
        for number in interleaved..chunks {
            fetch_ahead(kernel, arrays, words.start + number * CHUNK, walk.lookahead);
            chunk::<L, PAST_CACHE>(kernel, arrays, words.start + number * CHUNK, &mut sums);
        }
        if PAST_CACHE {
            store_fence();
        }
        let lanes = std::slice::from_raw_parts(sums.as_ptr().cast::<u32>(), 4 * L::LANES);
        let mut sum = lanes.iter().fold(0u32, |sum, lane| sum.wrapping_add(*lane));
        let Arrays { inputs: [first, second], output, scalar } = arrays;
        for index in words.start + chunks * CHUNK..words.end {
            match kernel {
                MemoryKernel::Read => sum = sum.wrapping_add((*first.add(index)).to_bits()),
                MemoryKernel::Write => *output.add(index) = scalar,
                MemoryKernel::Copy => *output.add(index) = *first.add(index),
                MemoryKernel::Triad => *output.add(index) = *first.add(index) + scalar * *second.add(index),
            }
        }
        sum
    }
}

#[inline(always)]
fn fetch_ahead(kernel: MemoryKernel, arrays: Arrays, first: usize, lookahead: usize) {
    if lookahead > 0 {
        for input in &arrays.inputs[..kernel.inputs()] {
            for line in 0..CHUNK / 16 {
                prefetch(input.wrapping_add(first + 16 * line).wrapping_byte_add(lookahead), Level::Second);
            }
        }
    }
}

#[inline(always)]
unsafe fn chunk<L: Streaming, const PAST_CACHE: bool>(
    kernel: MemoryKernel,
    Arrays { inputs, output, scalar }: Arrays,
    first: usize,
    sums: &mut [L::Vector; 4],
) {
    for number in 0..CHUNK / L::LANES {
        let index = first + number * L::LANES;
        // SAFETY: the caller vouches for `CHUNK` aligned words from `first`.
        unsafe {
            let result = match kernel {
                MemoryKernel::Read => {
                    sums[number % 4] = L::add_bits(sums[number % 4], L::load(inputs[0].add(index)));
                    continue;
                }
                MemoryKernel::Write => L::splat(scalar),
                MemoryKernel::Copy => L::load(inputs[0].add(index)),
                MemoryKernel::Triad => {
                    L::mul_add(L::splat(scalar), L::load(inputs[1].add(index)), L::load(inputs[0].add(index)))
                }
            };
            if PAST_CACHE {
                L::store_past_cache(output.add(index), result)
            } else {
                L::store(output.add(index), result)
            }
        }
    }
}
