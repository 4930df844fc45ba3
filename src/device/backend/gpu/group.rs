//! The ranks of a collective that this process drives: all of them, as nccl-tests does, or one in a
//! job. Each group has communicators of its own, so that a broken node holds up only its own groups.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use super::collectives::{Collectives, Communicator, Primitive};
use super::device::Gpu;
use super::driver::{DevicePointer, Stream};
use super::memory::DeviceMemory;
use crate::base::units::{Bytes, Seconds};
use crate::device::backend::{Error, RankGroup, Result};
use crate::domain::benchmark::collective::Collective;

/// Setting up may take this many time-outs: on eight GPUs behind a switch, ten seconds is normal.
pub const SETUP_TIMEOUTS: f64 = 3.0;
/// The library's search of the topology can outgrow a thread's default stack.
const SETUP_STACK: usize = 16 << 20;
const ABORT_TIME: Duration = Duration::from_secs(3);

pub struct Group {
    pub library: &'static dyn Collectives,
    pub local: Vec<Rank>,
    pub size: usize,
    span: Span,
    is_aborted: Cell<bool>,
}

pub struct Rank {
    pub gpu: Rc<Gpu>,
    communicator: Communicator,
    position: usize,
}

enum Span {
    OneProcess {
        timeout: Seconds,
    },
    /// The supervisor keeps the deadlines. The two words are for the all-reduce that lines the ranks up.
    Job {
        signal: DeviceMemory,
    },
}

impl Group {
    pub fn connect(library: &'static dyn Collectives, gpus: &[Rc<Gpu>], timeout: Seconds) -> Result<Self> {
        let ordinals: Vec<_> = gpus.iter().map(|gpu| gpu.chip().ordinal).collect();
        let (sender, receiver) = mpsc::channel();
        let set_up = move || drop(sender.send(library.connect(&ordinals)));
        let thread = std::thread::Builder::new().stack_size(SETUP_STACK).spawn(set_up);
        thread.map_err(|error| Error::Device(format!("cannot start a thread: {error}")))?;
        let (size, limit) = (gpus.len(), timeout * SETUP_TIMEOUTS);
        let too_slow =
            |_| Error::Timeout(format!("{} did not connect {size} ranks within {limit}", library.name()));
        let communicators = receiver.recv_timeout(limit.duration()).map_err(too_slow)??;
        let rank = |(position, communicator): (usize, _)| Rank {
            gpu: gpus[position].clone(),
            communicator,
            position,
        };
        let local = communicators.into_iter().enumerate().map(rank).collect();
        Ok(Self { library, local, size, span: Span::OneProcess { timeout }, is_aborted: Cell::default() })
    }

    /// Waits for the other ranks of the group.
    pub fn join(library: &'static dyn Collectives, gpu: &Rc<Gpu>, group: &RankGroup) -> Result<Self> {
        let signal = DeviceMemory::new(gpu, Bytes(8))?;
        signal.set_bytes(0)?;
        let (position, size) = (group.position as usize, group.ranks as usize);
        let communicator = library.join(&group.unique_id, position, size)?;
        let local = vec![Rank { gpu: gpu.clone(), communicator, position }];
        Ok(Self { library, local, size, span: Span::Job { signal }, is_aborted: Cell::default() })
    }

    pub fn leave(self) -> Result<()> {
        // SAFETY: this value is the communicators' only user.
        self.local.iter().try_for_each(|rank| unsafe { self.library.destroy(rank.communicator) })
    }

    pub fn describe(&self) -> String {
        let processes = if matches!(self.span, Span::Job { .. }) { "a process for each GPU, " } else { "" };
        format!("{} {}, {processes}out of place", self.library.name(), self.library.version())
    }

    fn check_alive(&self) -> Result<()> {
        if self.is_aborted.get() { Err(Error::Device("the group was aborted".into())) } else { Ok(()) }
    }

    /// Queues one exchange. There is a pair of buffers and a stream for each local rank.
    ///
    /// # Safety
    /// The buffers must be on their ranks' GPUs, as large as `kind` says, and outlive the work.
    pub unsafe fn post(
        &self,
        kind: Collective,
        buffers: &[[DevicePointer; 2]],
        count: usize,
        streams: &[Stream],
    ) -> Result<()> {
        self.check_alive()?;
        let post_for = |((rank, buffers), stream): ((&Rank, &[DevicePointer; 2]), &Stream)| {
            rank.gpu.driver.bind()?;
            let post = |primitive, block: usize| {
                let ends = buffers.map(|start| start + (4 * count * block) as u64);
                // SAFETY: passed on from the caller.
                unsafe { self.library.post(primitive, ends, count, rank.communicator, *stream) }
            };
            match kind {
                Collective::AllReduce => post(Primitive::AllReduce, 0),
                Collective::AllGather => post(Primitive::AllGather, 0),
                Collective::ReduceScatter => post(Primitive::ReduceScatter, 0),
                // NCCL has had a call of its own for this only since 2.28.
                Collective::AllToAll => {
                    (0..self.size).try_for_each(|peer| post(Primitive::SendReceive(peer), peer))
                }
                Collective::SendReceive if self.size == 2 => {
                    post(Primitive::SendReceive(rank.position ^ 1), 0)
                }
                _ => Err(Error::Unsupported(format!("there is no {kind:?} among {} GPUs", self.size))),
            }
        };
        self.library.grouped(&|| self.local.iter().zip(buffers).zip(streams).try_for_each(post_for))
    }

    /// Holds the stream back until the ranks in other processes have come as far.
    pub fn line_up(&self, streams: &[Stream]) -> Result<()> {
        let Span::Job { signal } = &self.span else { return Ok(()) };
        let words = [signal.address, signal.address + 4];
        // SAFETY: each of the two buffers is one word of this group's own.
        unsafe { self.post(Collective::AllReduce, &[words], 1, streams) }
    }

    /// Never blocks in the driver, since a collective that lacks a rank would never return.
    pub fn wait(&self, streams: &[Stream]) -> Result<()> {
        self.check_alive()?;
        let started = Instant::now();
        loop {
            let mut busy = Vec::new();
            for (rank, stream) in self.local.iter().zip(streams) {
                self.library.poll(rank.communicator, rank.position)?;
                busy.extend((!rank.gpu.bound()?.is_idle(*stream)?).then(|| rank.position.to_string()));
            }
            match self.span {
                _ if busy.is_empty() => return Ok(()),
                Span::OneProcess { timeout } if started.elapsed() > timeout.duration() => {
                    let busy = busy.join(", ");
                    return Err(Error::Timeout(format!(
                        "after {timeout}, these ranks had not finished: {busy}"
                    )));
                }
                _ => std::thread::yield_now(),
            }
        }
    }

    /// After a failure. All ranks abort at once, since each may wait for the others. In a job, the
    /// supervisor ends the process instead.
    pub fn abort(&self) {
        if matches!(self.span, Span::Job { .. }) || self.is_aborted.replace(true) {
            return;
        }
        let (sender, receiver) = mpsc::channel::<()>();
        for rank in &self.local {
            let (library, communicator, sender) = (self.library, rank.communicator, sender.clone());
            let _ = std::thread::Builder::new().spawn(move || {
                let _held_until_done = sender;
                // SAFETY: the group is marked as aborted, so the communicator is not used again.
                unsafe { library.abort(communicator) };
            });
        }
        drop(sender);
        let _ = receiver.recv_timeout(ABORT_TIME);
    }
}
