//! The intensity kernel: a copy with a chosen amount of arithmetic on the way.

use std::ops::Range;

use super::lanes::{CHAINS, Level, Streaming, prefetch, store_fence};

const LOOKAHEAD_BYTES: usize = 2048;

/// See [`crate::device::backend::Op::Intensity`].
#[derive(Clone, Copy)]
pub struct Recurrence {
    pub flops: u32,
    pub factor: f32,
    pub term: f32,
    pub past_cache: bool,
}

/// Unsafe for the reasons that [`iterate`] gives.
pub type Iterate = unsafe fn(Recurrence, *const f32, *mut f32, Range<usize>);

/// # Safety
/// The CPU must have `L`'s instructions, and `words`, which starts on a cache line, must be valid
/// in both arrays.
pub unsafe fn iterate<L: Streaming>(
    recurrence: Recurrence,
    input: *const f32,
    output: *mut f32,
    words: Range<usize>,
) {
    let size = CHAINS * L::LANES;
    let rest = words.len() % size;
    // SAFETY: whole groups lie inside `words`, and the rest goes through a group on the stack.
    unsafe {
        L::enter(
            #[inline(always)]
            || {
                for first in (words.start..words.end - rest).step_by(size) {
                    group::<L>(recurrence, input.add(first), output.add(first));
                }
                store_fence();
                let mut staged = [L::splat(0.0); CHAINS];
                let staged = staged.as_mut_ptr().cast::<f32>();
                staged.copy_from_nonoverlapping(input.add(words.end - rest), rest);
                group::<L>(Recurrence { past_cache: false, ..recurrence }, staged, staged);
                staged.copy_to_nonoverlapping(output.add(words.end - rest), rest);
            },
        );
    }
}

#[inline(always)]
#[allow(clippy::needless_range_loop)] // Counted loops unroll into registers; iterators may not.
unsafe fn group<L: Streaming>(recurrence: Recurrence, input: *const f32, output: *mut f32) {
    // SAFETY: the caller vouches for `CHAINS` vectors in each array.
    unsafe {
        let (factor, term) = (L::splat(recurrence.factor), L::splat(recurrence.term));
        for line in 0..CHAINS * L::LANES / 16 {
            prefetch(input.add(16 * line).wrapping_byte_add(LOOKAHEAD_BYTES), Level::First);
        }
        let mut values = [term; CHAINS];
        for chain in 0..CHAINS {
            values[chain] = L::load(input.add(chain * L::LANES));
        }
        for _ in 0..recurrence.flops / 2 {
            for chain in 0..CHAINS {
                // NEON overwrites the addend, so the usual form would copy `term` at every step.
                values[chain] = if cfg!(target_arch = "aarch64") && !L::PORTABLE {
                    L::mul_add(factor, term, values[chain])
                } else {
                    L::mul_add(values[chain], factor, term)
                };
            }
        }
        if recurrence.flops % 2 == 1 {
            for chain in 0..CHAINS {
                values[chain] = L::add(values[chain], term);
            }
        }
        for chain in 0..CHAINS {
            let output = output.add(chain * L::LANES);
            if recurrence.past_cache {
                L::store_past_cache(output, values[chain])
            } else {
                L::store(output, values[chain])
            }
        }
    }
}
