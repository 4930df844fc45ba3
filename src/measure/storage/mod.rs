//! How fast a folder takes a checkpoint and gives it back.

mod scratch;
mod stream;
mod volume;

use std::hash::{BuildHasher, RandomState};
use std::panic::resume_unwind;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, mpsc};

pub use scratch::{SECTOR, Scratch};
pub use stream::{BLOCK, DEPTH, Stream};
pub use volume::Volume;

use crate::base::units::{ByteRate, Bytes, Seconds};
use crate::domain::benchmark::storage::{self, Kind};
use crate::domain::benchmark::{BenchmarkId, Params};
use crate::domain::finding::Code;
use crate::domain::record::{Cause, Failure, Finding, Measurement, Method, Severity, Work};
use crate::measure::sampling::{Sample, StoppingRule, blank, rated};
use crate::measure::worker::{Heard, Watchdog};

pub const FAMILY: &str = "storage";
pub const IDS: [BenchmarkId; 2] = [BenchmarkId::Storage(Kind::Write), BenchmarkId::Storage(Kind::Read)];

const FEWEST_PASSES: usize = 3;
const MOST_PASSES: usize = 10_000;
/// A flush shows no progress, so it gets the time that the whole file takes at this rate.
const SLOWEST_FLUSH: ByteRate = ByteRate(50e6);

/// The times of writing the file and of reading it back, in the order of [`IDS`].
pub type Pass = [Seconds; 2];

pub struct Watch<'a> {
    /// Passes go on until they add up to this.
    pub at_least: Seconds,
    pub timeout: Seconds,
    pub interruption: &'a dyn Fn() -> Option<Failure>,
    pub on_pass: &'a dyn Fn(usize, Pass),
}

/// The work is on a thread of its own, which a hung file system may keep for ever.
pub fn measure(stream: &Arc<Stream>, watch: &Watch) -> Result<Vec<Pass>, Failure> {
    let (sender, news) = mpsc::channel();
    let (own, at_least) = (Arc::clone(stream), watch.at_least);
    let work = move || make_passes(&own, at_least, |pass| _ = sender.send(pass));
    let worker = std::thread::Builder::new().spawn(work);
    let worker = worker.map_err(|error| stream::io_failure("starting a thread", &error))?;

    let step_timeout = watch.timeout + Seconds(stream.size.0 as f64 / SLOWEST_FLUSH.0);
    let (mut passes, mut blocks, mut watchdog) = (Vec::new(), 0, Watchdog::new(step_timeout));
    let failure = loop {
        match watchdog.listen(&news) {
            Heard::Message(pass) => {
                passes.push(pass);
                (watch.on_pass)(passes.len(), pass);
            }
            Heard::Nothing => {}
            Heard::TimedOut => break Failure::of(Cause::Hang, format!("nothing moved for {step_timeout}")),
            Heard::Gone => {
                return worker.join().unwrap_or_else(|panic| resume_unwind(panic)).map(|()| passes);
            }
        }
        if stream.blocks_done.load(Relaxed) != blocks {
            blocks = stream.blocks_done.load(Relaxed);
            watchdog.feed();
        }
        if let Some(failure) = (watch.interruption)() {
            break failure;
        }
    };
    stream.is_stopped.store(true, Relaxed);
    Err(failure)
}

fn make_passes(stream: &Stream, at_least: Seconds, on_pass: impl Fn(Pass)) -> Result<(), Failure> {
    // No two blocks are alike, in any pass or run, so stale data fails and none can be deduplicated.
    let mut seed = RandomState::new().hash_one(()) as u32;
    let pass = || {
        let [write, read] = [stream.write(seed)?, stream.read(seed)?];
        seed = seed.wrapping_add(stream.blocks() as u32);
        on_pass([write, read]);
        Ok(Sample { time: write + read, spent: write + read })
    };
    StoppingRule::timed(at_least, FEWEST_PASSES..=MOST_PASSES).sample(pass).map(drop)
}

/// A measurement for each of [`IDS`]. Wrong data counts against both, since either may have spoilt it.
pub fn measurements(stream: &Stream, device: &str, outcome: &Result<Vec<Pass>, Failure>) -> [Measurement; 2] {
    let access = if stream.scratch.is_direct { "direct I/O" } else { "buffered I/O" };
    let method = Method {
        kernel: format!("{access}, {DEPTH} blocks of {BLOCK} in flight"),
        candidates: 1,
        timer: "host clock, the flush included".into(),
        data: "random, no two blocks alike".into(),
        check: "every byte read back and compared".into(),
        ..Method::default()
    };
    let work = Work { bytes: stream.size, ..Work::default() };
    [Kind::Write, Kind::Read].map(|kind| {
        let params = Params::Storage(kind, storage::Params { bytes: Some(stream.size) });
        let blank = Measurement { headline: true, ..blank(params, &[device.into()]) };
        let times = |passes: &[Pass]| passes.iter().map(|pass| pass[kind as usize]).collect::<Vec<_>>();
        match outcome {
            Ok(passes) => rated(blank, &times(passes), stream.size.0 as f64, work, method.clone()),
            Err(failure) => blank.failed(failure.clone()),
        }
    })
}

/// Why the rates may not be those that a checkpoint gets.
pub fn caveats(volume: &Volume, stream: &Stream, device: &str) -> Vec<Finding> {
    const CHECKPOINT_SIZED: Bytes = Bytes::gib(1);
    let in_memory = "This folder is in memory, so the rates are not those of a disk.";
    let buffered = "This file system refuses direct I/O. Writes went through the page cache and were flushed \
                    inside the time. The kernel was asked to drop them before each read, and may not have.";
    let small = "A file this small may stay in the drive's or the server's cache. Give --bytes the size of one \
                 node's checkpoint.";
    let kinds = [
        (volume.is_memory(), Code::InMemory, Severity::Warn, in_memory),
        (!stream.scratch.is_direct, Code::PageCache, Severity::Warn, buffered),
        (stream.size < CHECKPOINT_SIZED, Code::SmallFile, Severity::Info, small),
    ];
    let found = kinds.into_iter().filter(|kind| kind.0);
    found
        .map(|(_, code, severity, message)| Finding::new(code, severity, &[device.into()], message))
        .collect()
}
