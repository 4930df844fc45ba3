//! Memory bandwidth, with bytes counted as STREAM counts them: each array that a kernel names, once.

use serde::{Deserialize, Serialize};

use super::check::{INTEGER_DATA, Span, Sum};
use super::{Audit, Benchmark, Footprint, Output, Staged, WORD, Workload, Writing, filled};
use crate::base::units::Flops;
use crate::device::backend::pattern::{Fill, Sequence};
use crate::device::backend::{Operation, Place, Result, SUM_SLOTS, Session, Stream};
use crate::domain::record::{Params, Work};

const SCALAR: f32 = 3.0;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct MemoryCase {
    pub kernel: Stream,
    /// In one array.
    pub words: u64,
}

impl Workload for MemoryCase {
    fn benchmark(&self) -> Benchmark {
        Benchmark::Memory(self.kernel)
    }

    fn params(&self) -> Params {
        Params { bytes: Some(WORD * self.words), ..Params::default() }
    }

    fn work(&self) -> Work {
        let arrays = self.kernel.inputs() as u64 + u64::from(self.kernel != Stream::Read);
        let flops = if self.kernel == Stream::Triad { 2.0 * self.words as f64 } else { 0.0 };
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
            Stream::Read => None,
            Stream::Write => Some(Sequence::constant(SCALAR)),
            Stream::Copy => Some(first),
            Stream::Triad => Some(Sequence { terms: 2, weight: SCALAR, ..first }),
        };
        let size = WORD * if kernel == Stream::Read { SUM_SLOTS } else { words };
        let output = session.allocate(Place::Device, size)?;
        let checked = match expected {
            Some(expected) => Span::whole("the output", output, words, expected).into_output(),
            None => Output { buffer: output, check: Box::new(Sum { slots: output, input: first, words }) },
        };
        let mut audit = Audit::new(vec![checked], size, Writing::Together);
        if kernel == Stream::Read {
            audit.blank = Fill::Sequence(Sequence::constant(0.0));
        }
        Ok(Staged {
            operation: Operation::Stream { kernel, inputs, output, words, scalar: SCALAR },
            rotation: 1,
            data: if kernel == Stream::Write { "a non-zero constant" } else { INTEGER_DATA }.into(),
            audit,
        })
    }
}
