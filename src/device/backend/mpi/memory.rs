//! The buffers of a CPU rank: ordinary memory, as an application would hand to MPI.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use bytemuck::{cast_slice, cast_slice_mut};

use crate::base::units::{Bytes, Precision};
use crate::device::backend::pattern::{self, Fill, Sequence};
use crate::device::backend::reference::{Comparison, Reference};
use crate::device::backend::{Buffer, DType, Error, Kernel, Operation, Place, Result, Session, too_small};
use crate::domain::record::Telemetry;

pub type Words = Rc<RefCell<Vec<f32>>>;

#[derive(Default)]
pub struct Memory(Vec<Words>);

impl Memory {
    pub fn words(&self, buffer: Buffer, needed: Bytes) -> Result<&Words> {
        let is_enough = |words: &&Words| 4 * words.borrow().len() as u64 >= needed.0;
        self.0.get(buffer.0).filter(is_enough).ok_or_else(|| too_small(buffer, needed))
    }
}

fn only_memory<T>() -> Result<T> {
    Err(Error::Unsupported("a rank of MPI runs only collectives".into()))
}

impl Session for Memory {
    fn allocate(&mut self, _place: Place, size: Bytes) -> Result<Buffer> {
        let (mut words, length) = (Vec::new(), size.0.div_ceil(4) as usize);
        words
            .try_reserve_exact(length)
            .map_err(|error| Error::Device(format!("cannot allocate {size}: {error}")))?;
        words.resize(length, 0.0);
        self.0.push(Rc::new(RefCell::new(words)));
        Ok(Buffer(self.0.len() - 1))
    }

    fn release(&mut self) {
        self.0.clear();
    }

    fn fill(&mut self, buffer: Buffer, fill: &Fill) -> Result<()> {
        fill.write(0, cast_slice_mut(&mut self.words(buffer, Bytes(0))?.borrow_mut()));
        Ok(())
    }

    fn read(&mut self, buffer: Buffer, offset: Bytes, into: &mut [u8]) -> Result<()> {
        let words = self.words(buffer, offset + Bytes(into.len() as u64))?.borrow();
        into.copy_from_slice(&cast_slice(&words)[offset.0 as usize..][..into.len()]);
        Ok(())
    }

    fn write(&mut self, buffer: Buffer, offset: Bytes, bytes: &[u8]) -> Result<()> {
        let mut words = self.words(buffer, offset + Bytes(bytes.len() as u64))?.borrow_mut();
        cast_slice_mut(&mut words)[offset.0 as usize..][..bytes.len()].copy_from_slice(bytes);
        Ok(())
    }

    fn count_matches(&mut self, buffer: Buffer, words: Range<u64>, expected: &Sequence) -> Result<u64> {
        let all = self.words(buffer, Bytes(4) * words.end)?.borrow();
        Ok(expected.count_matches(&all[words.start as usize..words.end as usize]))
    }

    fn compare(&mut self, _product: Buffer, _reference: &Reference) -> Result<Comparison> {
        only_memory()
    }

    fn checksums(&mut self, buffers: &[Buffer], words: u64) -> Result<Vec<u32>> {
        let checksum = |buffer: &Buffer| {
            let all = self.words(*buffer, Bytes(4) * words)?.borrow();
            Ok(pattern::checksum(0, cast_slice(&all[..words as usize])))
        };
        buffers.iter().map(checksum).collect()
    }

    fn gemm_output(&mut self, _precision: Precision) -> Result<DType> {
        only_memory()
    }

    fn prepare(&mut self, _operation: &Operation) -> Result<Vec<Box<dyn Kernel>>> {
        only_memory()
    }

    fn start_telemetry(&mut self, _ranks: &[u32]) {}

    fn finish_telemetry(&mut self) -> Telemetry {
        Telemetry::default()
    }
}
