//! The work that every back end can be asked to launch, with the exact meaning of each piece.

use serde::{Deserialize, Serialize};

use super::{Buffer, DType};
use crate::base::units::{Bytes, Precision};
use crate::domain::benchmark::collective::Collective;
use crate::domain::benchmark::gemm::Shape;
use crate::domain::benchmark::memory;

/// The size, in 32-bit words, of the buffer that [`MemoryKernel::Read`] leaves its partial sums in.
pub const SUM_SLOTS: u64 = 1 << 20;

/// No operation reads its own output, so launching it again gives the same result.
/// Outside GEMM, a word is an `f32`.
#[derive(Clone, Debug)]
pub enum Operation {
    /// `d[i + j·m] = Σ a[l + i·k] · b[l + j·k]`. Launch `n` of a batch takes operands `n % len`.
    Gemm { precision: Precision, shape: Shape, operands: Vec<GemmOperands> },
    /// See [`MemoryKernel`] for what each kernel does with its inputs and `scalar`.
    Stream { kernel: MemoryKernel, inputs: Vec<Buffer>, output: Buffer, words: u64, scalar: f32 },
    /// Takes each word through `flops / 2` steps of `x = x · factor + term`, and then through one
    /// more addition of `term` if `flops` is odd. `factor` is one, so `x + factor · term` will do too.
    Intensity { input: Buffer, output: Buffer, words: u64, flops: u32, factor: f32, term: f32 },
    /// Times one copy between places, while `opposing` keeps the other direction busy.
    Transfer { timed: Route, opposing: Option<Route>, words: u64 },
    /// `send[r]` and `receive[r]` belong to rank `r`. Reductions are sums.
    Collective { kind: Collective, send: Vec<Buffer>, receive: Vec<Buffer>, words_per_rank: u64 },
}

#[derive(Clone, Copy, Debug)]
pub struct GemmOperands {
    pub a: Buffer,
    pub b: Buffer,
    pub d: Buffer,
}

#[derive(Clone, Copy, Debug)]
pub struct Route {
    pub from: Buffer,
    pub to: Buffer,
}

/// Of A, B and D.
pub fn operand_sizes(Shape { m, n, k }: Shape, input: Precision, output: DType) -> [Bytes; 3] {
    [input.size_of(m.saturating_mul(k)), input.size_of(n.saturating_mul(k)), output.size() * m * n]
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum MemoryKernel {
    /// Adds up the input's words as wrapping integers, into any of the output's [`SUM_SLOTS`].
    Read,
    /// `output = scalar`
    Write,
    /// `output = inputs[0]`
    Copy,
    /// `output = inputs[0] + scalar · inputs[1]`
    Triad,
}

impl MemoryKernel {
    pub const ALL: [Self; 4] = [Self::Read, Self::Write, Self::Copy, Self::Triad];

    pub fn kind(self) -> memory::Kind {
        match self {
            Self::Read => memory::Kind::Read,
            Self::Write => memory::Kind::Write,
            Self::Copy => memory::Kind::Copy,
            Self::Triad => memory::Kind::Triad,
        }
    }

    pub fn inputs(self) -> usize {
        match self {
            Self::Write => 0,
            Self::Read | Self::Copy => 1,
            Self::Triad => 2,
        }
    }
}
