//! Memory bandwidth, with bytes counted as STREAM counts them: each array that a kernel names, once.

use serde::{Deserialize, Serialize};

use super::check::{INTEGER_DATA, Span, Sum};
use super::{Audit, Footprint, Output, Staged, WORD, Workload, Writing, filled};
use crate::base::units::Flops;
use crate::device::backend::pattern::{Fill, Sequence};
use crate::device::backend::{MemoryKernel, Operation, Place, Result, SUM_SLOTS, Session};
use crate::domain::benchmark::Params;
use crate::domain::benchmark::memory;
use crate::domain::record::Work;

const SCALAR: f32 = 3.0;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct MemoryCase {
    pub kernel: MemoryKernel,
    /// In one array.
    pub words: u64,
}

impl Workload for MemoryCase {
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

    fn stage(&self, session: &mut dyn Session) -> Result<Staged> {
        let Self { kernel, words } = *self;
        // The triad's result is as large as that of four terms.
        let first = Sequence::random(1, 4);
        let input =
            |seed| filled(session, Place::Device, WORD * words, Fill::Sequence(Sequence { seed, ..first }));
        let inputs = (first.seed..).take(kernel.inputs()).map(input).collect::<Result<Vec<_>>>()?;

        let expected = match kernel {
            MemoryKernel::Read => None,
            MemoryKernel::Write => Some(Sequence::constant(SCALAR)),
            MemoryKernel::Copy => Some(first),
            MemoryKernel::Triad => Some(Sequence { terms: 2, weight: SCALAR, ..first }),
        };
        let size = WORD * if kernel == MemoryKernel::Read { SUM_SLOTS } else { words };
        let output = session.allocate(Place::Device, size)?;
        let checked = match expected {
            Some(expected) => Span::whole("the output", output, words, expected).into_output(),
            None => Output { buffer: output, check: Box::new(Sum { slots: output, input: first, words }) },
        };
        let mut audit = Audit::new(vec![checked], size, Writing::Together);
        if kernel == MemoryKernel::Read {
            audit.blank = Fill::Sequence(Sequence::constant(0.0));
        }
        Ok(Staged {
            operation: Operation::Stream { kernel, inputs, output, words, scalar: SCALAR },
            rotation: 1,
            data: if kernel == MemoryKernel::Write { "a non-zero constant" } else { INTEGER_DATA }.into(),
            audit,
        })
    }
}
