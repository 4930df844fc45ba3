//! One timed pass over the file: from its start to its end, with several blocks in flight.

use std::io;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::Instant;

use memmap2::MmapMut;
use multiversion::multiversion;

use super::Scratch;
use crate::base::os;
use crate::base::units::{Bytes, Seconds};
use crate::device::backend::pattern::{POISON, mix};
use crate::domain::record::{Failure, Status};

pub const BLOCK: Bytes = Bytes::mib(4);
/// Blocks in flight, a thread each.
pub const DEPTH: usize = 8;

pub struct Stream {
    pub scratch: Scratch,
    pub size: Bytes,
    /// Moves with every block, so that a watcher can tell slow from hung.
    pub blocks_done: AtomicU64,
    pub is_stopped: AtomicBool,
}

impl Stream {
    pub fn new(scratch: Scratch, size: Bytes) -> Self {
        Self { scratch, size, blocks_done: AtomicU64::new(0), is_stopped: AtomicBool::new(false) }
    }

    pub fn blocks(&self) -> u64 {
        self.size.0.div_ceil(BLOCK.0)
    }

    /// Block `n` gets the data of `seed + n`. The time ends when the device has it all.
    pub fn write(&self, seed: u32) -> Result<Seconds, Failure> {
        let (file, failed) = (&self.scratch.file, |error| io_failure("writing", &error));
        // Gives the blocks back, so that each pass writes a new file as a checkpoint does.
        file.set_len(0).and_then(|()| file.sync_all()).map_err(failed)?;
        let mut buffers = buffers().map_err(failed)?;
        let started = Instant::now();
        // Writes that lengthen a file wait for each other, so it gets its length first.
        os::allocate_blocks(file, self.size.0).or_else(|_| file.set_len(self.size.0)).map_err(failed)?;
        self.each_block(&mut buffers, |number, block| {
            fill(seed.wrapping_add(number as u32), bytemuck::cast_slice_mut(block));
            file.write_all_at(block, number * BLOCK.0).map_err(failed)
        })?;
        file.sync_all().map_err(failed)?;
        Ok(started.elapsed().into())
    }

    /// Compares every word with what `write` was to put there.
    pub fn read(&self, seed: u32) -> Result<Seconds, Failure> {
        let failed = |error| io_failure("reading", &error);
        os::drop_from_the_cache(&self.scratch.file).map_err(failed)?;
        let mut buffers = buffers().map_err(failed)?;
        let started = Instant::now();
        self.each_block(&mut buffers, |number, block| {
            let offset = number * BLOCK.0;
            self.scratch.file.read_exact_at(block, offset).map_err(failed)?;
            if holds(seed.wrapping_add(number as u32), bytemuck::cast_slice(block)) {
                return Ok(());
            }
            let reason = format!("the block at byte {offset} was not read back as it was written");
            Err(Failure::new(Status::WrongResult, reason))
        })?;
        Ok(started.elapsed().into())
    }

    fn each_block(
        &self,
        buffers: &mut [MmapMut],
        transfer: impl Fn(u64, &mut [u8]) -> Result<(), Failure> + Sync,
    ) -> Result<(), Failure> {
        let next = AtomicU64::new(0);
        let work = |buffer: &mut MmapMut| loop {
            let number = next.fetch_add(1, Relaxed);
            if number >= self.blocks() {
                return Ok(());
            }
            if self.is_stopped.load(Relaxed) {
                return Err(Failure::new(Status::Skipped, "it was stopped"));
            }
            let length = BLOCK.0.min(self.size.0 - number * BLOCK.0) as usize;
            transfer(number, &mut buffer[..length]).inspect_err(|_| next.store(self.blocks(), Relaxed))?;
            self.blocks_done.fetch_add(1, Relaxed);
        };
        thread::scope(|scope| {
            let start = |buffer| thread::Builder::new().spawn_scoped(scope, move || work(buffer));
            let threads: Vec<_> = buffers.iter_mut().map(start).collect();
            threads.into_iter().try_for_each(|thread| {
                let thread = thread.map_err(|error| io_failure("starting a thread", &error))?;
                thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            })
        })
    }
}

pub(super) fn io_failure(doing: &str, error: &io::Error) -> Failure {
    Failure::new(Status::Error, format!("{doing} failed: {error}"))
}

/// Aligned as direct I/O needs, and touched so that their page faults stay out of the time.
fn buffers() -> io::Result<Vec<MmapMut>> {
    let buffer = |_| {
        let mut buffer = MmapMut::map_anon(BLOCK.0 as usize)?;
        buffer.fill(POISON);
        Ok(buffer)
    };
    (0..DEPTH).map(buffer).collect()
}

#[multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
fn fill(seed: u32, words: &mut [u32]) {
    for (index, word) in words.iter_mut().enumerate() {
        *word = mix(seed, index as u32);
    }
}

#[multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
fn holds(seed: u32, words: &[u32]) -> bool {
    // With no early exit the loop is vectorised.
    let mut differences = 0;
    for (index, word) in words.iter().enumerate() {
        differences |= word ^ mix(seed, index as u32);
    }
    differences == 0
}
