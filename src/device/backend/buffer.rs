//! Memory that kernels write into, on a device or on the host.

use std::any::{Any, type_name};
use std::cell::RefCell;
use std::ops::{Deref, DerefMut, Range};
use std::rc::Rc;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use memmap2::MmapMut;

use super::cells::Cells;
use super::pattern::{self, Fill, Sequence};
use super::{Error, Place, Result, Tensor, no_memory_test, stretches};
use crate::base::units::Bytes;

/// The words that pass through the host at a time.
const PIECE: u64 = 2 << 20;

/// The session has checked every range against the size. A method returns only when its work has finished.
/// The provided ones do that work on the host.
pub trait Memory: Any {
    fn size(&self) -> Bytes;

    fn read(&self, offset: Bytes, into: &mut [u8]) -> Result<()>;

    fn write(&self, offset: Bytes, from: &[u8]) -> Result<()>;

    fn fill(&self, fill: &Fill) -> Result<()> {
        stretches(0..self.size().0, 4 * PIECE).try_for_each(|range| {
            let mut bytes = vec![0; (range.end - range.start) as usize];
            fill.write(range.start, &mut bytes);
            self.write(Bytes(range.start), &bytes)
        })
    }

    fn count_matches(&self, words: Range<u64>, expected: &Sequence) -> Result<u64> {
        let count = |range: Range<u64>| {
            Ok(expected.skip(range.start - words.start).count_matches(&read_words(self, range)?))
        };
        stretches(words.clone(), PIECE).map(count).sum()
    }

    fn checksum(&self, words: u64) -> Result<u32> {
        stretches(0..words, PIECE).try_fold(0u32, |sum, range| {
            Ok(sum.wrapping_add(pattern::checksum(range.start, cast_slice(&read_words(self, range)?))))
        })
    }

    fn write_cells(&self, _pattern: Cells) -> Result<()> {
        no_memory_test()
    }

    fn count_cells(&self, _cells: Range<u64>, _expected: Cells) -> Result<u64> {
        no_memory_test()
    }
}

fn read_words(memory: &(impl Memory + ?Sized), range: Range<u64>) -> Result<Vec<f32>> {
    let mut words = vec![0.0; (range.end - range.start) as usize];
    memory.read(Bytes(4 * range.start), cast_slice_mut(&mut words))?;
    Ok(words)
}

/// Memory that the host can address, aligned to a word.
pub trait Addressable: Any {
    fn with_bytes<T>(&self, work: impl FnOnce(&mut [u8]) -> T) -> T;

    /// Gives `work` parts of `bytes`, each with its offset among them.
    fn in_parts<T: Send>(bytes: &mut [u8], work: impl Fn(u64, &mut [u8]) -> T + Sync) -> Result<Vec<T>> {
        Ok(vec![work(0, bytes)])
    }
}

impl<W: Pod, B: DerefMut<Target = [W]> + 'static> Addressable for RefCell<B> {
    fn with_bytes<T>(&self, work: impl FnOnce(&mut [u8]) -> T) -> T {
        work(cast_slice_mut::<W, u8>(&mut self.borrow_mut()))
    }
}

impl<A: Addressable> Memory for A {
    fn size(&self) -> Bytes {
        self.with_bytes(|bytes| Bytes(bytes.len() as u64))
    }

    fn read(&self, offset: Bytes, into: &mut [u8]) -> Result<()> {
        self.with_bytes(|bytes| into.copy_from_slice(&bytes[offset.0 as usize..][..into.len()]));
        Ok(())
    }

    fn write(&self, offset: Bytes, from: &[u8]) -> Result<()> {
        self.with_bytes(|bytes| bytes[offset.0 as usize..][..from.len()].copy_from_slice(from));
        Ok(())
    }

    fn fill(&self, fill: &Fill) -> Result<()> {
        self.with_bytes(|bytes| A::in_parts(bytes, |offset, part| fill.write(offset, part))).map(drop)
    }

    fn count_matches(&self, words: Range<u64>, expected: &Sequence) -> Result<u64> {
        let count = |offset, part: &mut [u8]| expected.skip(offset / 4).count_matches(cast_slice(part));
        let range = 4 * words.start as usize..4 * words.end as usize;
        Ok(self.with_bytes(|bytes| A::in_parts(&mut bytes[range], count))?.into_iter().sum())
    }

    fn checksum(&self, words: u64) -> Result<u32> {
        let add_up = |offset, part: &mut [u8]| pattern::checksum(offset / 4, cast_slice(part));
        let sums = self.with_bytes(|bytes| A::in_parts(&mut bytes[..4 * words as usize], add_up))?;
        Ok(sums.into_iter().fold(0, u32::wrapping_add))
    }
}

/// Zeros that start on a page: drivers copy far more slowly from memory that is not aligned.
pub fn map_pages(size: Bytes) -> Result<MmapMut> {
    MmapMut::map_anon(size.0 as usize)
        .map_err(|error| Error::Device(format!("cannot allocate {size}: {error}")))
}

/// A tensor and its memory.
#[derive(Clone)]
pub struct Buffer {
    pub tensor: Tensor,
    pub place: Place,
    pub(super) memory: Rc<dyn Memory>,
}

impl Buffer {
    /// The memory as the type that its back end allocated.
    pub fn downcast<M: Memory>(&self) -> Result<Rc<M>> {
        let memory: Rc<dyn Any> = self.memory.clone();
        memory.downcast().map_err(|_| Error::Bug(format!("{:?} is no {}", self.tensor, type_name::<M>())))
    }

    pub fn downcast_all<M: Memory>(buffers: &[Self]) -> Result<Vec<Rc<M>>> {
        buffers.iter().map(Self::downcast).collect()
    }
}

impl Deref for Buffer {
    type Target = dyn Memory;

    fn deref(&self) -> &dyn Memory {
        self.memory.as_ref()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pageable_memory_starts_on_a_page() {
        for size in [4, 1000, 1 << 20].map(Bytes) {
            let bytes = map_pages(size).unwrap();
            assert_eq!((bytes.as_ptr().addr() % 4096, bytes.len() as u64), (0, size.0));
        }
    }
}
