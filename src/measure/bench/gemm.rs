//! Matrix multiplication on random data: 2·M·N·K operations.

use serde::{Deserialize, Serialize};

use super::product_check::{self, ProductCheck};
use super::{Audit, Footprint, Output, Staged, Workload, Writing, filled};
use crate::base::units::{Bytes, Precision};
use crate::device::backend::pattern::{Fill, Random};
use crate::device::backend::{GemmOperands, Operation, Place, Result, Session};
use crate::domain::benchmark::Params;
use crate::domain::benchmark::gemm::Shape;
use crate::domain::record::Work;

/// Tiny operands would need thousands of copies to outgrow a cache, and are bound by latency anyway.
const MOST_COPIES: u64 = 32;
/// As many as the launches in a batch of the fastest 16-bit GEMMs.
const MOST_PRODUCTS: u64 = 128;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct GemmCase {
    pub precision: Precision,
    pub shape: Shape,
    /// The copies of the operands that launches take in turn.
    pub copies: u64,
    /// Memory beyond the footprint for further outputs, so that no launch of a batch overwrites another's.
    pub spare: Bytes,
}

impl GemmCase {
    /// With one copy of the operands.
    pub const fn new(precision: Precision, shape: Shape) -> Self {
        Self { precision, shape, copies: 1, spare: Bytes(0) }
    }

    /// With enough copies of the inputs to add up to `rotation`.
    pub fn rotating_through(precision: Precision, shape: Shape, rotation: Bytes) -> Self {
        let mut case = Self::new(precision, shape);
        if rotation > Bytes(0) {
            case.copies = rotation.0.div_ceil(case.input_size().0).clamp(2, MOST_COPIES);
        }
        case
    }

    fn input_size(&self) -> Bytes {
        self.shape.input_size(self.precision)
    }

    fn output_size(&self, element: Bytes) -> Bytes {
        element * self.shape.m * self.shape.n
    }
}

impl Workload for GemmCase {
    fn params(&self) -> Params {
        Params::Gemm(self.precision, self.shape.into())
    }

    fn work(&self) -> Work {
        Work { flops: self.shape.flops(), bytes: self.shape.traffic(self.precision) }
    }

    fn counted(&self) -> f64 {
        self.work().flops.0
    }

    fn footprint(&self) -> Footprint {
        let widest_output = self.precision.size_of(1).max(Bytes(4));
        Footprint::on_device((self.input_size() + self.output_size(widest_output)) * self.copies)
    }

    fn stage(&self, session: &mut dyn Session) -> Result<Staged> {
        let Self { precision, shape, copies, spare } = *self;
        let output = session.gemm_output(precision)?;
        let (a, b) = (Random { precision, seed: 1 }, Random { precision, seed: 2 });
        let product_size = self.output_size(output.size());
        let copy = |_| {
            Ok(GemmOperands {
                a: filled(session, Place::Device, precision.size_of(shape.m * shape.k), Fill::Random(a))?,
                b: filled(session, Place::Device, precision.size_of(shape.n * shape.k), Fill::Random(b))?,
                d: session.allocate(Place::Device, product_size)?,
            })
        };
        let mut operands = (0..copies).map(copy).collect::<Result<Vec<_>>>()?;
        let further = (spare.0 / product_size.0).min(MOST_PRODUCTS.saturating_sub(copies));
        for launch in 0..(further - further % copies) as usize {
            operands
                .push(GemmOperands { d: session.allocate(Place::Device, product_size)?, ..operands[launch] });
        }
        let reference = product_check::reference(shape, a, b, output);
        let checked = |set: &GemmOperands| Output {
            buffer: set.d,
            check: Box::new(ProductCheck { reference, product: set.d }),
        };
        let audit = Audit::new(operands.iter().map(checked).collect(), product_size, Writing::InTurn);
        let reuse = match copies {
            1 => "the same operands at every launch".into(),
            _ => format!("rotated through {copies} copies"),
        };
        Ok(Staged {
            operation: Operation::Gemm { precision, shape, operands },
            rotation: copies,
            data: format!("{}; {reuse}", Random::distribution(precision)),
            audit,
        })
    }
}
