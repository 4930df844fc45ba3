//! A file without a name, so that nothing is left of it however the process ends.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use memmap2::MmapMut;

use crate::base::os;
use crate::base::units::Bytes;

/// Direct I/O takes only whole sectors, and no common device has larger ones.
pub const SECTOR: Bytes = Bytes::kib(4);

pub struct Scratch {
    pub file: File,
    pub is_direct: bool,
}

impl Scratch {
    pub fn create(folder: &Path) -> io::Result<Self> {
        Ok(Self { file: tempfile::tempfile_in(folder)?, is_direct: false })
    }

    /// Some file systems refuse the flag, and others take it and refuse the first write.
    pub fn bypass_the_cache_if_possible(&mut self) {
        let write_a_sector = || self.file.write_all_at(&MmapMut::map_anon(SECTOR.0 as usize)?, 0);
        self.is_direct = os::set_direct_io(&self.file, true).and_then(|()| write_a_sector()).is_ok();
        if !self.is_direct {
            drop(os::set_direct_io(&self.file, false));
        }
    }
}
