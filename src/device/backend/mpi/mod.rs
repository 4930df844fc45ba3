//! MPI, loaded at run time: it carries what the ranks tell each other, and the collectives of CPU ranks.

/// Calls a function of the library, and turns its status into a result.
macro_rules! mpi {
    ($world:expr, $function:ident($($argument:expr),* $(,)?)) => {
        $world.check(stringify!($function), ($world.functions.$function)($($argument),*))
    };
}

pub mod hydra;
mod library;
mod rank;

use std::ffi::c_int;
use std::path::PathBuf;
use std::ptr::null_mut;
use std::time::{Duration, Instant};

pub use rank::Rank;

use crate::device::backend::{Error, Result};
use library::{Constants, Functions, Handle};

/// More than any interface's longest version text, error text or status.
const TEXT_ROOM: usize = 16 << 10;
type Status = [u64; 8];

pub struct World {
    functions: Functions,
    constants: Constants,
    /// All ranks, in the launcher's order.
    job: Handle,
    rank: usize,
    pub size: usize,
    /// As in `Open MPI v4.1.4`.
    pub version: String,
    pub file: PathBuf,
}

impl World {
    /// `Unavailable` if no candidate is an MPI library. `rank` is the launcher's.
    pub fn start(candidates: &[PathBuf], rank: usize) -> Result<Self> {
        let (file, functions, constants) = library::open(candidates).map_err(Error::Unavailable)?;
        let (everyone, file) = (constants.world, file.to_owned());
        let mut world = Self { functions, constants, job: 0, rank, size: 0, version: String::new(), file };
        let (mut text, mut length, mut size, mut job) = (vec![0; TEXT_ROOM], 0, 0, 0);
        // SAFETY: the pointers are to locals, and `MPI_Init` takes null for the arguments.
        unsafe {
            mpi!(world, MPI_Get_library_version(text.as_mut_ptr(), &mut length))?;
            mpi!(world, MPI_Init(null_mut(), null_mut()))?;
            mpi!(world, MPI_Comm_set_errhandler(everyone, world.constants.errors_return))?;
            mpi!(world, MPI_Comm_size(everyone, &mut size))?;
            mpi!(world, MPI_Comm_split(everyone, 0, rank as c_int, &mut job))?;
        }
        (world.job, world.size) = (job, size as usize);
        world.version = words_of(text.split(|byte| b",\n".contains(byte)).next().unwrap_or_default());
        Ok(world)
    }

    fn check(&self, function: &str, status: c_int) -> Result<()> {
        if status == 0 {
            return Ok(());
        }
        let (mut text, mut length) = (vec![0; TEXT_ROOM], 0);
        // SAFETY: the buffer is longer than any message.
        unsafe { (self.functions.MPI_Error_string)(status, text.as_mut_ptr(), &mut length) };
        Err(Error::Device(format!("{function} gave {}", console::truncate_str(&words_of(&text), 300, "..."))))
    }

    /// MPI's own waits spin, which would take CPUs from the ranks that are measuring.
    fn sleep_until_all_are_here(&self) -> Result<()> {
        let (mut request, mut is_done, mut status, started) = (0, 0, Status::default(), Instant::now());
        // SAFETY: the pointers are to locals, which outlive the request unless the job is at an end.
        unsafe {
            mpi!(self, MPI_Ibarrier(self.job, &mut request))?;
            loop {
                // A call moves the barrier on by one stage at most, and some look at the network only now and then.
                for _ in 0..8 {
                    mpi!(self, MPI_Test(&mut request, &mut is_done, status.as_mut_ptr().cast()))?;
                    if is_done != 0 {
                        return Ok(());
                    }
                }
                std::thread::sleep(
                    (started.elapsed() / 16).clamp(Duration::from_micros(200), Duration::from_millis(10)),
                );
            }
        }
    }

    /// Every rank's message on rank 0, and none elsewhere.
    pub fn gather(&self, own: &str) -> Result<Vec<String>> {
        self.sleep_until_all_are_here()?;
        let (length, byte) = (count(own.len())?, self.constants.byte);
        let mut lengths: Vec<c_int> = vec![0; if self.rank == 0 { self.size } else { 0 }];
        // SAFETY: rank 0, which alone receives, has four bytes for each rank.
        unsafe {
            let (from, to) = ((&raw const length).cast(), lengths.as_mut_ptr().cast());
            mpi!(self, MPI_Gather(from, 4, byte, to, 4, byte, 0, self.job))?;
        }
        let (mut starts, mut total) = (Vec::new(), 0);
        for length in &lengths {
            starts.push(count(total)?);
            total += *length as usize;
        }
        let mut all = vec![0u8; total];
        // SAFETY: rank 0 has room for what each rank said that it would send.
        unsafe {
            let (from, to) = (own.as_ptr().cast(), all.as_mut_ptr().cast());
            mpi!(
                self,
                MPI_Gatherv(from, length, byte, to, lengths.as_ptr(), starts.as_ptr(), byte, 0, self.job)
            )?;
        }
        let message = |(start, length): (c_int, c_int)| {
            String::from_utf8_lossy(&all[start as usize..][..length as usize]).into_owned()
        };
        Ok(starts.into_iter().zip(lengths).map(message).collect())
    }

    /// Rank 0's message, on every rank.
    pub fn broadcast(&self, own: String) -> Result<String> {
        self.sleep_until_all_are_here()?;
        let (mut length, mut message) = (count(own.len())?, own.into_bytes());
        // SAFETY: every rank has room for the length that it was told.
        unsafe {
            mpi!(self, MPI_Bcast((&raw mut length).cast(), 4, self.constants.byte, 0, self.job))?;
            message.resize(length as usize, 0);
            mpi!(self, MPI_Bcast(message.as_mut_ptr().cast(), length, self.constants.byte, 0, self.job))?;
        }
        Ok(String::from_utf8_lossy(&message).into_owned())
    }

    /// Nothing may be called after this.
    pub fn finish(&self) -> Result<()> {
        self.sleep_until_all_are_here()?;
        // SAFETY: it takes nothing.
        unsafe { mpi!(self, MPI_Finalize()) }
    }
}

fn count(length: usize) -> Result<c_int> {
    length.try_into().map_err(|_| Error::Device(format!("MPI cannot count {length} items in one message")))
}

/// The text up to its first zero byte, with single spaces.
fn words_of(text: &[u8]) -> String {
    let text = String::from_utf8_lossy(text.split(|byte| *byte == 0).next().unwrap_or_default());
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
