//! The number formats that chips multiply and models are stored in.

use half::{bf16, f16};
use serde::{Deserialize, Serialize};

use super::Bytes;

/// The format of a GEMM's inputs.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumIter,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Precision {
    Fp64,
    Fp32,
    /// Stored as fp32, with ten fraction bits in use.
    Tf32,
    Fp16,
    Bf16,
    /// E4M3.
    Fp8,
    /// E2M1, two to a byte, the earlier one in the low half.
    Fp4,
    Int8,
}

impl Precision {
    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn bits(self) -> u64 {
        match self {
            Self::Fp64 => 64,
            Self::Fp32 | Self::Tf32 => 32,
            Self::Fp16 | Self::Bf16 => 16,
            Self::Fp8 | Self::Int8 => 8,
            Self::Fp4 => 4,
        }
    }

    pub fn size_of(self, elements: u64) -> Bytes {
        Bytes(elements.saturating_mul(self.bits()).div_ceil(8))
    }

    /// The value of a finite number from its bits.
    #[inline(always)]
    pub fn decode(self, bits: u64) -> f64 {
        match self {
            Self::Fp64 => f64::from_bits(bits),
            Self::Fp32 | Self::Tf32 => f32::from_bits(bits as u32).into(),
            Self::Fp16 => f16::from_bits(bits as u16).into(),
            Self::Bf16 => bf16::from_bits(bits as u16).into(),
            Self::Fp8 => small_float(bits, 4, 3),
            Self::Fp4 => small_float(bits, 2, 1),
            Self::Int8 => (bits as i8).into(),
        }
    }
}

fn small_float(bits: u64, exponent_bits: u32, fraction_bits: u32) -> f64 {
    let fraction = (bits % (1 << fraction_bits)) as f64 / f64::from(1 << fraction_bits);
    let exponent = ((bits >> fraction_bits) % (1 << exponent_bits)) as i32;
    let bias = (1 << (exponent_bits - 1)) - 1;
    let magnitude = (fraction + f64::from(exponent > 0)) * 2f64.powi(exponent.max(1) - bias);
    if bits >> (exponent_bits + fraction_bits) & 1 == 1 { -magnitude } else { magnitude }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_formats_decode_as_their_standards_say() {
        let fp4: Vec<f64> = (0..8).map(|bits| Precision::Fp4.decode(bits)).collect();
        assert_eq!(fp4, [0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0]);
        assert_eq!(Precision::Fp4.decode(0xF), -6.0);
        assert_eq!(Precision::Fp8.decode(0x38), 1.0);
        assert_eq!(Precision::Fp8.decode(0xFE), -448.0);
        assert_eq!(Precision::Fp8.decode(0x01), 2f64.powi(-9));
    }
}
