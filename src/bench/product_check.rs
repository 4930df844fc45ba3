//! Checks a GEMM's output against fp64 arithmetic on the host, from the inputs' formulas.

use super::Check;
use crate::backend::pattern::{POISON, Random, mix};
use crate::backend::{Accumulated, Buffer, Error, Result, Session, Shape};
use crate::units::{Bytes, Precision};

/// Sampled entries form a grid of this many rows and columns, corners included.
const GRID: u64 = 32;
/// Whole columns are read back too: all of them up to this size, and evenly spaced ones beyond it.
const MOST_ENTRIES_READ: u64 = 1 << 24;

pub struct ProductCheck {
    pub shape: Shape,
    pub a: Random,
    pub b: Random,
    pub output: Accumulated,
    /// Each must hold the product.
    pub products: Vec<Buffer>,
    /// Whether whole columns are checked too, besides the grid.
    pub checksums: bool,
}

/// A sum of products, and the root of the sum of their squares. An entry that is wrong is off by
/// about `scale`, and rounding errors are a small multiple of it.
#[derive(Clone, Copy)]
struct Reference {
    sum: f64,
    scale: f64,
}

impl Check for ProductCheck {
    fn describe(&self) -> String {
        let entries = self.shape.m.min(GRID) * self.shape.n.min(GRID);
        let columns = match self.column_spacing() {
            _ if !self.checksums => String::new(),
            1 => ", and every entry through a checksum of its column".into(),
            spacing => format!(", and one column in {spacing} through a checksum"),
        };
        format!("{entries} entries against fp64 on the host{columns}")
    }

    fn verify(&self, session: &mut dyn Session) -> Result<()> {
        self.verify_grid(session)?;
        if self.checksums { self.verify_columns(session) } else { Ok(()) }
    }
}

impl ProductCheck {
    /// Narrower than a kernel's tile at the usual sizes, so that no core's work goes unseen.
    fn column_spacing(&self) -> u64 {
        (self.shape.m * self.shape.n).div_ceil(MOST_ENTRIES_READ)
    }

    /// The error that adding up `k` products may leave, as a share of [`Reference::scale`]. The
    /// fp32 limit is tight enough to catch tf32 in its place.
    fn summing_tolerance(&self) -> f64 {
        const STATED_UP_TO: f64 = 16_384.0;
        let tolerance = match self.a.precision {
            Precision::Fp64 => 1e-12,
            Precision::Fp32 => 1e-4,
            Precision::Tf32 | Precision::Fp16 | Precision::Bf16 => 1e-3,
            // Its units may keep as few as 14 bits of a sum, all the way along `k`.
            Precision::Fp8 => (1e-5 * self.shape.k as f64).clamp(1e-2, 1e-1),
            Precision::Fp4 => 1e-2,
            Precision::Int8 => 0.0,
        };
        let excess = (self.shape.k as f64 / STATED_UP_TO).max(1.0);
        // Rounding errors partly cancel. Matrix units truncate the narrow formats' sums, and those add up.
        let is_rounded = matches!(self.a.precision, Precision::Fp64 | Precision::Fp32);
        tolerance * if is_rounded { excess.sqrt() } else { excess }
    }

    /// The error that storing an entry near zero may leave. Only fp16 runs out of exponents here.
    fn underflow(&self) -> f64 {
        if self.output == Accumulated::Fp16 { half::f16::MIN_POSITIVE_SUBNORMAL.into() } else { 0.0 }
    }

    fn line(&self, matrix: Random, line: u64) -> Vec<f64> {
        (line * self.shape.k..(line + 1) * self.shape.k).map(|index| matrix.value(index)).collect()
    }

    fn verify_grid(&self, session: &mut dyn Session) -> Result<()> {
        let Shape { m, n, .. } = self.shape;
        let rows: Vec<_> = spread(m, 1).map(|row| (row, self.line(self.a, row))).collect();
        let mut bytes = vec![0; self.output.size().0 as usize];
        for column in spread(n, 2) {
            let right = self.line(self.b, column);
            for (row, left) in &rows {
                let Reference { sum, scale } = dot(left, &right);
                let rounding = self.output.epsilon() * sum.abs() + self.underflow();
                let allowed = rounding + self.summing_tolerance() * scale;
                for product in &self.products {
                    session.read(*product, self.output.size() * (row + column * m), &mut bytes)?;
                    let found = self.output.decode(&bytes);
                    let entry = || format!("the entry in row {row} and column {column}");
                    agree(found, sum, allowed, entry).map_err(|wrong| {
                        match bytes.iter().all(|byte| *byte == POISON) {
                            true => Error::WrongResult(format!("{} was never written", entry())),
                            false => wrong,
                        }
                    })?;
                }
            }
        }
        Ok(())
    }

    /// Freivalds' test: with random signs `x`, `xᵀ·(A·B)` must equal `(xᵀ·A)·B`, which takes
    /// quadratic time.
    fn verify_columns(&self, session: &mut dyn Session) -> Result<()> {
        let Shape { m, n, k } = self.shape;
        let signs: Vec<f64> =
            (0..m).map(|row| if mix(3, row as u32).is_multiple_of(2) { 1.0 } else { -1.0 }).collect();
        let mut folded = vec![0.0; k as usize];
        for (row, sign) in (0..).zip(&signs) {
            folded.iter_mut().zip(self.line(self.a, row)).for_each(|(sum, entry)| *sum += sign * entry);
        }
        let size = self.output.size();
        let mut bytes = vec![0; (size * m).0 as usize];
        for column in (0..n).step_by(self.column_spacing() as usize) {
            let right = self.line(self.b, column);
            let expected = dot(&folded, &right);
            // Folding can cancel by chance, so the scale is also taken from the column itself.
            let typical_scale = dot(&right, &right).sum.sqrt() * (m as f64).sqrt() / 2.0;
            for product in &self.products {
                session.read(*product, Bytes(size.0 * m * column), &mut bytes)?;
                let entries: Vec<f64> =
                    bytes.chunks(size.0 as usize).map(|entry| self.output.decode(entry)).collect();
                let found = dot(&signs, &entries);
                // A wild entry must not widen its own tolerance.
                let magnitude = found.scale.min(100.0 * typical_scale);
                // The entries' own errors have random signs too: three epsilons are ten deviations.
                let rounding =
                    3.0 * (self.output.epsilon() * magnitude + self.underflow() * (m as f64).sqrt());
                let allowed = rounding + self.summing_tolerance() * expected.scale.max(typical_scale);
                agree(found.sum, expected.sum, allowed, || format!("the checksum of column {column}"))?;
            }
        }
        Ok(())
    }
}

fn dot(left: &[f64], right: &[f64]) -> Reference {
    let products = left.iter().zip(right).map(|(left, right)| left * right);
    let (sum, squares) =
        products.fold((0.0, 0.0), |(sum, squares), product| (sum + product, squares + product * product));
    Reference { sum, scale: f64::sqrt(squares) }
}

/// The first and the last of `count` indices, and one at random from each stretch between.
fn spread(count: u64, seed: u32) -> impl Iterator<Item = u64> {
    let picks = count.min(GRID);
    (0..picks).map(move |pick| {
        let (start, end) = (count * pick / picks, count * (pick + 1) / picks);
        match pick {
            0 => start,
            _ if pick == picks - 1 => end - 1,
            _ => start + u64::from(mix(seed, pick as u32)) % (end - start),
        }
    })
}

fn agree(found: f64, expected: f64, allowed: f64, what: impl FnOnce() -> String) -> Result<()> {
    if found.is_finite() && (found - expected).abs() <= allowed {
        return Ok(());
    }
    let hint = if found.is_nan() { "; NaN means that the work was not done there" } else { "" };
    Err(Error::WrongResult(format!("{} is {found:e} and should be {expected:e}{hint}", what())))
}
