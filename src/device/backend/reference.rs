//! What a GEMM's output must hold, and how an output compares with that.

use super::DType;
use super::pattern::{Random, write_values};
use crate::domain::benchmark::gemm::Shape;

/// The product of two matrices that are given by their formulas, so that it owes nothing to the
/// operands in memory or to the kernel that read them.
#[derive(Clone, Copy, Debug)]
pub struct Reference {
    pub shape: Shape,
    pub a: Random,
    pub b: Random,
    pub output: DType,
    pub tolerance: Tolerance,
}

/// An entry may be off by `absolute`, plus `relative` times its right value.
#[derive(Clone, Copy, Debug)]
#[repr(C)] // Kernels take it as an argument.
pub struct Tolerance {
    pub absolute: f32,
    pub relative: f32,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Comparison {
    /// The entries within the tolerance. Counting these means that a check which never ran cannot pass.
    pub right: u64,
    /// The index in the output of an entry that is not.
    pub wrong: Option<u64>,
    /// The largest share of its tolerance that a right entry used.
    pub tolerance_used: f64,
}

impl Reference {
    /// A row of A or a column of B.
    pub fn line(&self, matrix: Random, line: u64) -> Vec<f64> {
        let mut values = vec![0.0; self.shape.k as usize];
        write_values(&matrix, line * self.shape.k, &mut values);
        values
    }

    pub fn entry(&self, row: u64, column: u64) -> f64 {
        dot(&self.line(self.a, row), &self.line(self.b, column))
    }
}

impl Tolerance {
    /// The share of it that `actual` uses, or `None` if that is wrong.
    pub fn used(self, actual: f64, expected: f64) -> Option<f64> {
        let allowed = f64::from(self.absolute) + f64::from(self.relative) * expected.abs();
        let error = (actual - expected).abs();
        (error <= allowed).then(|| if error > 0.0 { error / allowed } else { 0.0 })
    }
}

impl Comparison {
    /// Of both parts of an output.
    pub fn and(self, other: Self) -> Self {
        Self {
            right: self.right + other.right,
            wrong: self.wrong.or(other.wrong),
            tolerance_used: self.tolerance_used.max(other.tolerance_used),
        }
    }
}

#[multiversion::multiversion(targets("x86_64+avx2"))]
pub fn dot(left: &[f64], right: &[f64]) -> f64 {
    const LANES: usize = 16;
    let ((left, left_rest), (right, right_rest)) = (left.as_chunks::<LANES>(), right.as_chunks::<LANES>());
    let mut sums = [0.0; LANES];
    for (left, right) in left.iter().zip(right) {
        for lane in 0..LANES {
            sums[lane] += left[lane] * right[lane];
        }
    }
    left_rest.iter().zip(right_rest).map(|(left, right)| left * right).chain(sums).sum()
}
