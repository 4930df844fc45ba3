//! Memory bandwidth, with bytes counted as STREAM counts them: each array that a kernel names, once.

use serde::{Deserialize, Serialize};

use super::check::{INTEGER_DATA, Span, Sum};
use super::sizes::SMALLEST_ARRAY;
use super::{AnyCase, Footprint, Point, Prepared, Sizes, Verifier, WORD, Workload};
use crate::base::units::{Bytes, Flops};
use crate::device::backend::pattern::{Fill, Sequence};
use crate::device::backend::{Call, DType, MemoryKernel, Op, Place, Result, Session};
use crate::domain::benchmark::{BenchmarkId, Params, memory};
use crate::domain::record::Work;

const SCALAR: f32 = 3.0;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct MemoryCase {
    pub kernel: MemoryKernel,
    /// In one array.
    pub words: u64,
}

impl Workload for MemoryCase {
    fn ids() -> Vec<BenchmarkId> {
        MemoryKernel::ALL.map(|kernel| BenchmarkId::Memory(kernel.kind())).into()
    }

    fn points(id: &BenchmarkId, sizes: &Sizes) -> Vec<Point> {
        let is_it = |kernel: &MemoryKernel| BenchmarkId::Memory(kernel.kind()) == *id;
        let Some(kernel) = MemoryKernel::ALL.into_iter().find(is_it) else { return Vec::new() };
        let case = |size: Bytes| AnyCase::Memory(MemoryCase { kernel, words: size.0 / WORD.0 });
        sizes.sweep(SMALLEST_ARRAY, 2, false, sizes.large(sizes.beyond_cache(), case), case)
    }

    fn conformance_cases(_: u32) -> Vec<Self> {
        let sizes = [1, 3, 64, 1023, 65_537, 1_000_003].into_iter();
        sizes.flat_map(|words| MemoryKernel::ALL.map(|kernel| Self { kernel, words })).collect()
    }

    fn params(&self) -> Params {
        Params::Memory(self.kernel.kind(), memory::Params { bytes: Some(WORD * self.words) })
    }

    fn work(&self) -> Work {
        let arrays = self.kernel.inputs() as u64 + u64::from(self.kernel != MemoryKernel::Read);
        let flops = if self.kernel == MemoryKernel::Triad { 2.0 * self.words as f64 } else { 0.0 };
        Work { flops: Flops(flops), bytes: WORD * self.words * arrays }
    }

    fn footprint(&self) -> Footprint {
        Footprint::on_device(self.work().bytes)
    }

    fn set_up(&self, session: &mut dyn Session) -> Result<Prepared> {
        let Self { kernel, words } = *self;
        // The triad's result is as large as that of four terms.
        let first = Sequence::random(1, 4);
        let input =
            |seed| session.tensor(Place::Device, WORD * words, &Fill::Sequence(Sequence { seed, ..first }));
        let inputs = (first.seed..).take(kernel.inputs()).map(input).collect::<Result<_>>()?;
        let whole = |expected| Span::whole("the output", words, expected);
        let check = match kernel {
            MemoryKernel::Read => Box::new(Sum { input: first, words }),
            MemoryKernel::Write => whole(Sequence::constant(SCALAR)),
            MemoryKernel::Copy => whole(first),
            MemoryKernel::Triad => whole(Sequence { terms: 2, weight: SCALAR, ..first }),
        };
        let op = Op::Memory { kernel, words, scalar: SCALAR };
        Ok(Prepared {
            calls: vec![Call::new(op, inputs)],
            data: if kernel == MemoryKernel::Write { "a non-zero constant" } else { INTEGER_DATA }.into(),
            verifier: Verifier::new(vec![check], op.output_size(DType::Fp32)),
        })
    }
}
