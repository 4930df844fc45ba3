//! The work that every back end can be asked to launch, with the exact meaning of each piece.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Buffer, DType};
use crate::base::units::{Bytes, Precision};

/// The size, in 32-bit words, of the buffer that [`Stream::Read`] leaves its partial sums in.
pub const SUM_SLOTS: u64 = 1 << 20;

/// No operation reads its own output, so launching it again gives the same result.
/// Outside GEMM, a word is an `f32`.
#[derive(Clone, Debug)]
pub enum Operation {
    /// `d[i + j·m] = Σ a[l + i·k] · b[l + j·k]`. Launch `n` of a batch takes operands `n % len`.
    Gemm { precision: Precision, shape: Shape, operands: Vec<GemmOperands> },
    /// See [`Stream`] for what each kernel does with its inputs and `scalar`.
    Stream { kernel: Stream, inputs: Vec<Buffer>, output: Buffer, words: u64, scalar: f32 },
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shape {
    pub m: u64,
    pub n: u64,
    pub k: u64,
}

impl Shape {
    pub const fn cube(side: u64) -> Self {
        Self { m: side, n: side, k: side }
    }

    /// Of A, B and D.
    pub fn operand_sizes(self, input: Precision, output: DType) -> [Bytes; 3] {
        let Self { m, n, k } = self;
        [input.size_of(m.saturating_mul(k)), input.size_of(n.saturating_mul(k)), output.size() * m * n]
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}x{}x{}", self.m, self.n, self.k)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stream {
    /// Adds up the input's words as wrapping integers, into any of the output's [`SUM_SLOTS`].
    Read,
    /// `output = scalar`
    Write,
    /// `output = inputs[0]`
    Copy,
    /// `output = inputs[0] + scalar · inputs[1]`
    Triad,
}

impl Stream {
    pub const ALL: [Self; 4] = [Self::Read, Self::Write, Self::Copy, Self::Triad];

    pub fn name(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Copy => "copy",
            Self::Triad => "triad",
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

/// With `n` ranks, a block is `words_per_rank` words and a whole buffer is `n` blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Collective {
    /// Every rank receives the sum of all whole buffers.
    AllReduce,
    /// Every rank sends one block and receives all of them, in rank order.
    AllGather,
    /// Rank `r` receives block `r` of the sum of all whole buffers.
    ReduceScatter,
    /// Block `s` that rank `r` receives is block `r` that rank `s` sends.
    AllToAll,
}

impl Collective {
    pub const ALL: [Self; 4] = [Self::AllReduce, Self::AllGather, Self::ReduceScatter, Self::AllToAll];

    pub fn name(self) -> &'static str {
        match self {
            Self::AllReduce => "all-reduce",
            Self::AllGather => "all-gather",
            Self::ReduceScatter => "reduce-scatter",
            Self::AllToAll => "all-to-all",
        }
    }

    /// How many blocks each rank sends and receives.
    pub fn blocks(self, ranks: u64) -> (u64, u64) {
        match self {
            Self::AllReduce | Self::AllToAll => (ranks, ranks),
            Self::AllGather => (1, ranks),
            Self::ReduceScatter => (ranks, 1),
        }
    }
}
