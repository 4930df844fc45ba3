//! A session's buffer, wherever it lies. Offsets have been checked against its size.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use memmap2::MmapMut;

use super::array::Array;
use super::gpu::STAGING;
use super::pattern;
use crate::base::units::Bytes;
use crate::device::backend::pattern::{Fill, Sequence};
use crate::device::backend::{Error, Result, stretches};

#[derive(Clone)]
pub enum Memory {
    Device(Rc<Array>),
    Pinned(Rc<Array>),
    /// Mapped, so that it starts on a page: drivers copy far more slowly from memory that is not aligned.
    Pageable(Rc<RefCell<MmapMut>>),
}

impl Memory {
    pub fn pageable(size: Bytes) -> Result<Self> {
        let bytes = MmapMut::map_anon(size.0 as usize)
            .map_err(|_| Error::Device(format!("cannot allocate {size}: the host ran out of memory")))?;
        Ok(Self::Pageable(Rc::new(RefCell::new(bytes))))
    }

    pub fn size(&self) -> Bytes {
        match self {
            Self::Device(array) | Self::Pinned(array) => array.size,
            Self::Pageable(bytes) => Bytes(bytes.borrow().len() as u64),
        }
    }

    pub fn read(&self, offset: u64, into: &mut [u8]) -> Result<()> {
        match self {
            Self::Device(array) | Self::Pinned(array) => array.read(offset, into)?,
            Self::Pageable(bytes) => into.copy_from_slice(&bytes.borrow()[offset as usize..][..into.len()]),
        }
        Ok(())
    }

    pub fn write(&self, offset: u64, from: &[u8]) -> Result<()> {
        match self {
            Self::Device(array) | Self::Pinned(array) => array.write(offset, from)?,
            Self::Pageable(bytes) => {
                bytes.borrow_mut()[offset as usize..][..from.len()].copy_from_slice(from)
            }
        }
        Ok(())
    }

    pub fn fill(&self, fill: &Fill) -> Result<()> {
        if let Self::Device(array) = self {
            return pattern::fill(array, fill);
        }
        stretches(0..self.size().0, STAGING.0).try_for_each(|range| {
            let mut bytes = vec![0; (range.end - range.start) as usize];
            fill.write(range.start, &mut bytes);
            self.write(range.start, &bytes)
        })
    }

    pub fn count_matches(&self, words: Range<u64>, expected: &Sequence) -> Result<u64> {
        if let Self::Device(array) = self {
            return pattern::count_matches(array, words, expected);
        }
        let count = |range: Range<u64>| {
            let mut found = vec![0f32; (range.end - range.start) as usize];
            self.read(4 * range.start, bytemuck::cast_slice_mut(&mut found))?;
            Ok(expected.skip(range.start - words.start).count_matches(&found))
        };
        stretches(words.clone(), STAGING.0 / 4).map(count).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pageable_memory_starts_on_a_page() {
        for size in [4, 1000, 1 << 20].map(Bytes) {
            let Ok(Memory::Pageable(bytes)) = Memory::pageable(size) else { panic!("no {size}") };
            assert_eq!((bytes.borrow().as_ptr().addr() % 4096, bytes.borrow().len() as u64), (0, size.0));
        }
    }
}
