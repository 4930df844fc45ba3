//! What other systems answer in place of Linux's own calls.

use std::fs::File;
use std::io;

use memmap2::MmapRaw;

pub fn allowed_cpus() -> Option<Vec<usize>> {
    None
}

pub fn pin_to(_: &[usize]) -> bool {
    false
}

pub fn bind_memory_to(_: u32) -> bool {
    false
}

/// A worker still ends when its standard input does.
pub fn die_with_parent_where_possible() -> io::Result<()> {
    Ok(())
}

pub fn keep_to_one_arena() {}

pub fn ask_for_huge_pages(_: &MmapRaw) {}

pub fn set_direct_io(_: &File, _: bool) -> io::Result<()> {
    Err(needs_linux("direct I/O"))
}

pub fn allocate_blocks(_: &File, _: u64) -> io::Result<()> {
    Err(needs_linux("allocating a file ahead"))
}

pub fn drop_from_the_cache(_: &File) -> io::Result<()> {
    Err(needs_linux("dropping a file from the cache"))
}

fn needs_linux(what: &str) -> io::Error {
    io::Error::new(io::ErrorKind::Unsupported, format!("{what} needs Linux"))
}
