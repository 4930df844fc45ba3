//! Calls that only Linux has.

use std::fs::File;
use std::io;

use memmap2::MmapRaw;
use rustix::fs::{Advice, FallocateFlags, OFlags, fadvise, fallocate, fcntl_getfl, fcntl_setfl};
use rustix::process::{Signal, set_parent_process_death_signal};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

pub fn allowed_cpus() -> Option<Vec<usize>> {
    sched_getaffinity(None).ok().map(|mask| (0..CpuSet::MAX_CPU).filter(|cpu| mask.is_set(*cpu)).collect())
}

/// Keeps the calling thread on these CPUs, and says whether the system allowed it.
pub fn pin_to(cpus: &[usize]) -> bool {
    let mut mask = CpuSet::new();
    cpus.iter().filter(|cpu| **cpu < CpuSet::MAX_CPU).for_each(|cpu| mask.set(*cpu));
    sched_setaffinity(None, &mask).is_ok()
}

/// Keeps the memory that this thread and its later threads touch on one NUMA node, and says whether the system
/// allowed it. Containers often do not.
pub fn bind_memory_to(node: u32) -> bool {
    const MPOL_BIND: libc::c_long = 2;
    const BITS: usize = libc::c_ulong::BITS as usize;
    let mut mask: [libc::c_ulong; 16] = [0; 16];
    let Some(word) = mask.get_mut(node as usize / BITS) else { return false };
    *word = 1 << (node as usize % BITS);
    // SAFETY: the kernel only reads the mask, and no more bits of it than it is told.
    unsafe { libc::syscall(libc::SYS_set_mempolicy, MPOL_BIND, mask.as_ptr(), mask.len() * BITS) == 0 }
}

/// This reaches even a process that is stopped, or stuck inside a driver.
pub fn die_with_parent_where_possible() -> io::Result<()> {
    Ok(set_parent_process_death_signal(Some(Signal::KILL))?)
}

/// glibc reserves 64 MiB of address space for each thread's arena, which counts under `ulimit -v`.
pub fn keep_to_one_arena() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it takes no pointer, and may be called at any time.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}

/// A refusal only means ordinary pages.
pub fn ask_for_huge_pages(map: &MmapRaw) {
    let _ = map.advise(memmap2::Advice::HugePage);
}

pub fn set_direct_io(file: &File, is_direct: bool) -> io::Result<()> {
    let mut flags = fcntl_getfl(file)?;
    flags.set(OFlags::DIRECT, is_direct);
    Ok(fcntl_setfl(file, flags)?)
}

pub fn allocate_blocks(file: &File, bytes: u64) -> io::Result<()> {
    Ok(fallocate(file, FallocateFlags::empty(), 0, bytes)?)
}

pub fn drop_from_the_cache(file: &File) -> io::Result<()> {
    Ok(fadvise(file, 0, None, Advice::DontNeed)?)
}
