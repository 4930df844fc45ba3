//! Memory for kernels: mapped, aligned, and on huge pages where the system grants them.

use std::sync::Arc;

use memmap2::{MmapOptions, MmapRaw};

use crate::base::os;
use crate::base::units::Bytes;
use crate::device::backend::{Error, Result};

const HUGE_PAGE: usize = 2 << 20;

/// Shared, zeroed bytes whose pages are not placed until they are first written.
#[derive(Clone)]
pub struct Block {
    map: Arc<MmapRaw>,
    offset: usize,
    len: usize,
}

impl Block {
    /// Blocks of different `colour` start at different places in a page, so that walking them in
    /// step does not pile loads and stores onto the same cache sets.
    pub fn new(size: Bytes, colour: usize) -> Result<Self> {
        let refused = |why: &dyn std::fmt::Display| Error::Device(format!("cannot allocate {size}: {why}"));
        let len = isize::try_from(size.0).map_err(|error| refused(&error))? as usize;
        let stagger = colour % 8 * (4096 + 512 + 64);
        let alignment = if len >= HUGE_PAGE / 8 { HUGE_PAGE } else { 4096 };
        let mapped = (stagger + len).next_multiple_of(alignment) + alignment;
        let map = MmapRaw::from(MmapOptions::new().len(mapped).map_anon().map_err(|error| refused(&error))?);
        if alignment == HUGE_PAGE {
            os::ask_for_huge_pages(&map);
        }
        let offset = map.as_ptr().align_offset(alignment) + stagger;
        Ok(Self { map: Arc::new(map), offset, len })
    }

    pub fn size(&self) -> usize {
        self.len
    }

    /// The first byte, aligned to a cache line.
    pub fn start<T>(&self) -> *mut T {
        self.map.as_mut_ptr().wrapping_add(self.offset).cast()
    }
}
