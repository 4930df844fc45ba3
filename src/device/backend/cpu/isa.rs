//! The kernels of each instruction set, and which of them this CPU can run.

use super::lanes::{Lanes, PortableF32, PortableF64, Streaming};
use super::peak::Probe;
use super::{gemm, intensity, stream};
use crate::base::units::Precision;

/// Kernels that are known to run on this CPU.
#[derive(Clone)]
pub struct Isa {
    pub name: &'static str,
    pub portable: bool,
    pub(super) stream: stream::Streamer,
    pub(super) iterate: intensity::Iterate,
    pub(super) arithmetic: Vec<Arithmetic>,
}

#[derive(Clone)]
pub struct Arithmetic {
    pub precision: Precision,
    /// The microkernel, with each tile shape that is worth trying.
    pub tiles: Vec<gemm::Builder>,
    pub probe: Probe,
}

/// Tiles are in vectors by words.
macro_rules! arithmetic {
    ($precision:ident, $lanes:ty, $($rows:literal x $columns:literal),+) => {
        Arithmetic {
            precision: Precision::$precision,
            tiles: vec![$(gemm::build::<$lanes, $rows, $columns>),+],
            probe: Probe::of::<$lanes>(),
        }
    };
}

impl Isa {
    /// All that this CPU has, the widest first. The last is the portable one.
    pub fn available() -> Vec<Self> {
        let portable = vec![arithmetic!(Fp32, PortableF32, 2 x 4), arithmetic!(Fp64, PortableF64, 2 x 4)];
        native().into_iter().chain([Self::new::<PortableF32>(portable)]).collect()
    }

    /// # Safety
    /// The CPU must have the instructions of `L` and of all of `arithmetic`.
    pub unsafe fn with<L: Streaming>(arithmetic: Vec<Arithmetic>) -> Self {
        Self::new::<L>(arithmetic)
    }

    fn new<L: Streaming>(arithmetic: Vec<Arithmetic>) -> Self {
        Self {
            name: <L as Lanes>::NAME,
            portable: L::PORTABLE,
            stream: stream::stream::<L>,
            iterate: intensity::iterate::<L>,
            arithmetic,
        }
    }
}

#[cfg(target_arch = "x86_64")]
fn native() -> Vec<Isa> {
    use std::arch::is_x86_feature_detected as has;

    use super::x86::*;

    let mut sets = Vec::new();
    if has!("avx512f") {
        let mut arithmetic =
            vec![arithmetic!(Fp32, Avx512F32, 3 x 8, 2 x 12), arithmetic!(Fp64, Avx512F64, 3 x 8, 2 x 12)];
        arithmetic.extend(has!("avx512bf16").then(|| arithmetic!(Bf16, Avx512Bf16, 3 x 8)));
        arithmetic.extend(has!("avx512vnni").then(|| arithmetic!(Int8, Avx512Int8, 3 x 8)));
        sets.push(Isa::new::<Avx512F32>(arithmetic));
    }
    if has!("avx2") && has!("fma") {
        let mut arithmetic = vec![arithmetic!(Fp32, Avx2F32, 2 x 6), arithmetic!(Fp64, Avx2F64, 2 x 6)];
        arithmetic.extend(has!("avxvnni").then(|| arithmetic!(Int8, Avx2Int8, 2 x 6)));
        sets.push(Isa::new::<Avx2F32>(arithmetic));
    }
    sets
}

#[cfg(target_arch = "aarch64")]
fn native() -> Vec<Isa> {
    use std::arch::is_aarch64_feature_detected as has;

    use super::arm::*;

    let mut arithmetic = vec![arithmetic!(Fp32, NeonF32, 4 x 6, 3 x 8), arithmetic!(Fp64, NeonF64, 4 x 6)];
    arithmetic.extend(has!("bf16").then(|| arithmetic!(Bf16, NeonBf16, 4 x 6)));
    arithmetic.extend(has!("dotprod").then(|| arithmetic!(Int8, NeonInt8, 4 x 6)));
    vec![Isa::new::<NeonF32>(arithmetic)]
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
fn native() -> Vec<Isa> {
    Vec::new()
}
