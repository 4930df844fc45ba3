//! Copies operands into the order in which the microkernel reads them, padded with zeros.

use std::ops::Range;

use bytemuck::Zeroable;

use crate::device::backend::cpu::lanes::{CACHE_LINE, Lanes, Level, prefetch, transpose};

/// The words along `k` that the microkernel takes in one pass of its loop.
pub const STEP: usize = 4;

/// A matrix whose lines run along `k`. A line of bf16 or int8 need not be a whole number of words.
#[derive(Clone, Copy)]
pub struct Operand {
    pub start: *const u8,
    pub lines: usize,
    pub line_bytes: usize,
}

impl Operand {
    #[inline(always)]
    fn address<W>(&self, line: usize, step: usize) -> *const [W; STEP] {
        self.start.wrapping_add(line * self.line_bytes).cast::<[W; STEP]>().wrapping_add(step)
    }

    /// The part of `steps` that lies wholly inside the matrix for each of `lines`.
    #[inline(always)]
    fn interior<W>(&self, lines: Range<usize>, steps: &Range<usize>) -> Range<usize> {
        let whole_steps = if lines.end <= self.lines { self.line_bytes / size_of::<[W; STEP]>() } else { 0 };
        steps.start..whole_steps.clamp(steps.start, steps.end)
    }

    /// One step of a line, with zeros for what lies outside the matrix.
    #[inline(always)]
    unsafe fn read_padded<W: Zeroable>(&self, line: usize, step: usize) -> [W; STEP] {
        let mut words: [W; STEP] = Zeroable::zeroed();
        if line < self.lines {
            let size = size_of_val(&words);
            let inside = self.line_bytes.saturating_sub(step * size).min(size);
            // SAFETY: `inside` bytes from this address belong to the line.
            unsafe { self.address::<W>(line, step).cast::<u8>().copy_to(words.as_mut_ptr().cast(), inside) };
        }
        words
    }
}

/// Fetches ahead for the next `lines` lines, which are too short and too far apart for the hardware
/// to fetch in time. Called once a step, it covers each of their cache lines.
#[inline(always)]
fn prefetch_following<W>(operand: Operand, first_line: usize, lines: usize, step: usize) {
    let steps_per_cache_line = CACHE_LINE / size_of::<[W; STEP]>();
    for turn in 0..lines.div_ceil(steps_per_cache_line) {
        let line = turn * steps_per_cache_line + step % steps_per_cache_line;
        prefetch(operand.address::<W>(first_line + lines + line, step), Level::Second);
    }
}

/// Packs `height` lines, a multiple of [`STEP`], as `[step][word][line]`.
///
/// # Safety
/// `operand` must describe valid memory, and `panel` must hold `height · STEP` words a step.
#[inline(always)]
pub unsafe fn left_panel<L: Lanes>(
    operand: Operand,
    first_line: usize,
    height: usize,
    steps: Range<usize>,
    panel: *mut L::Word,
) {
    for group in (0..height).step_by(STEP) {
        let line = first_line + group;
        let interior = operand.interior::<L::Word>(line..line + STEP, &steps);
        // SAFETY: reads are inside the matrix or padded, and writes stay inside the panel.
        unsafe {
            let target = |step: usize| panel.add((step - steps.start) * STEP * height + group);
            for step in interior.clone() {
                prefetch_following::<L::Word>(operand, line, STEP, step);
                let square = [0, 1, 2, 3].map(|row| operand.address(line + row, step).read_unaligned());
                write_transposed::<L>(square, target(step), height);
            }
            for step in interior.end..steps.end {
                let square = [0, 1, 2, 3].map(|row| operand.read_padded(line + row, step));
                write_transposed::<L>(square, target(step), height);
            }
        }
    }
}

#[inline(always)]
unsafe fn write_transposed<L: Lanes>(square: [[L::Word; STEP]; STEP], to: *mut L::Word, stride: usize) {
    for (word, column) in transpose(square).into_iter().enumerate() {
        // SAFETY: the caller vouches for `STEP` rows of `stride` words.
        unsafe { to.add(word * stride).cast::<[L::Word; STEP]>().write(column.map(L::recode_left)) };
    }
}

/// Packs `WIDTH` lines as `[step][line][word]`, after one step's room that holds the value which
/// each line's sums start from.
///
/// # Safety
/// `operand` must describe valid memory, and `panel` must hold `WIDTH · STEP` words for each step
/// and for one more.
#[inline(always)]
pub unsafe fn right_panel<L: Lanes, const WIDTH: usize>(
    operand: Operand,
    first_line: usize,
    steps: Range<usize>,
    panel: *mut L::Word,
) {
    let panel = panel.cast::<[[L::Word; STEP]; WIDTH]>();
    let interior = operand.interior::<L::Word>(first_line..first_line + WIDTH, &steps);
    let mut starts = [Zeroable::zeroed(); WIDTH];
    // SAFETY: reads are inside the matrix or padded, and writes stay inside the panel.
    unsafe {
        let mut put = |step: usize, column: usize, words: [L::Word; STEP]| {
            starts[column] = words.into_iter().fold(starts[column], L::correct);
            (*panel.add(1 + step - steps.start))[column] = words;
        };
        for step in interior.clone() {
            prefetch_following::<L::Word>(operand, first_line, WIDTH, step);
            for column in 0..WIDTH {
                put(step, column, operand.address(first_line + column, step).read_unaligned());
            }
        }
        for step in interior.end..steps.end {
            for column in 0..WIDTH {
                put(step, column, operand.read_padded(first_line + column, step));
            }
        }
        panel.write(starts.map(|start| [start; STEP]));
    }
}
