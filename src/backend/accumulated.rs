//! The number formats that a GEMM writes.

use half::{bf16, f16};

use crate::units::{Bytes, Precision};

/// The format of a GEMM's output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Accumulated {
    Fp64,
    Fp32,
    Fp16,
    Bf16,
    Int32,
}

impl Accumulated {
    pub fn size(self) -> Bytes {
        Bytes(match self {
            Self::Fp64 => 8,
            Self::Fp32 | Self::Int32 => 4,
            Self::Fp16 | Self::Bf16 => 2,
        })
    }

    /// The relative distance between neighbouring values.
    pub fn epsilon(self) -> f64 {
        match self {
            Self::Fp64 => f64::EPSILON,
            Self::Fp32 => f32::EPSILON.into(),
            Self::Fp16 => f16::EPSILON.into(),
            Self::Bf16 => bf16::EPSILON.into(),
            Self::Int32 => 0.0,
        }
    }

    /// The value of one element from its little-endian bytes.
    pub fn decode(self, bytes: &[u8]) -> f64 {
        let bits = bytes.iter().rev().fold(0, |bits, byte| bits << 8 | u64::from(*byte));
        match self {
            Self::Fp64 => Precision::Fp64.decode(bits),
            Self::Fp32 => Precision::Fp32.decode(bits),
            Self::Fp16 => Precision::Fp16.decode(bits),
            Self::Bf16 => Precision::Bf16.decode(bits),
            Self::Int32 => (bits as i32).into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_integer_keeps_its_sign() {
        assert_eq!(Accumulated::Int32.decode(&(-7i32).to_le_bytes()), -7.0);
    }
}
