//! Collectives through NCCL, with one process driving every rank as nccl-tests does.

use std::ffi::c_int;
use std::rc::Rc;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use super::gpu::Gpu;
use super::memory::DeviceMemory;
use super::nccl::{self, Handle, Member, SETUP_PATIENCE, version_text};
use crate::base::units::Seconds;
use crate::device::backend::in_place::Kernel;
use crate::device::backend::{Error, KernelInfo, Result};
use crate::domain::benchmark::collective::Collective;

/// NCCL's search of the topology can outgrow a thread's default stack.
const SETUP_STACK: usize = 16 << 20;
const ABORT_TIME: Duration = Duration::from_secs(3);

/// A communicator for each of some GPUs. They last as long as the worker, or until they are aborted.
pub struct Group {
    ranks: Vec<Member>,
    timeout: Seconds,
}

impl Group {
    pub fn open(gpus: &[Rc<Gpu>], timeout: Seconds) -> Result<Self> {
        // A `CUdevice` is the device's place among the visible ones, which is what NCCL takes.
        let ordinals: Vec<c_int> = gpus.iter().map(|gpu| gpu.properties.device).collect();
        let (sender, receiver) = mpsc::channel();
        let set_up = move || drop(sender.send(Handle::for_all(&ordinals)));
        let thread = std::thread::Builder::new().stack_size(SETUP_STACK).spawn(set_up);
        thread.map_err(|error| Error::Device(format!("cannot start a thread: {error}")))?;
        let patience = timeout * SETUP_PATIENCE;
        let too_slow =
            |_| Error::Timeout(format!("NCCL did not connect {} ranks within {patience}", gpus.len()));
        let handles = receiver.recv_timeout(patience.duration()).map_err(too_slow)??;
        let member = |(position, handle): (usize, Handle)| Member {
            gpu: gpus[position].clone(),
            handle,
            position,
            ranks: gpus.len(),
        };
        Ok(Self { ranks: handles.into_iter().enumerate().map(member).collect(), timeout })
    }

    pub fn size(&self) -> usize {
        self.ranks.len()
    }

    fn wait(&self) -> Result<()> {
        let started = Instant::now();
        loop {
            let mut busy = Vec::new();
            for member in &self.ranks {
                busy.extend((!member.is_finished()?).then(|| member.position.to_string()));
            }
            if busy.is_empty() {
                return Ok(());
            }
            if started.elapsed() > self.timeout.duration() {
                return Err(Error::Timeout(format!(
                    "after {}, these ranks had not finished: {}",
                    self.timeout,
                    busy.join(", ")
                )));
            }
            std::thread::yield_now();
        }
    }

    /// Ends the kernels that wait for a peer. All ranks abort at once, since each may wait for the others.
    fn abort(&self) {
        let (sender, receiver) = mpsc::channel::<()>();
        for member in &self.ranks {
            let (handle, sender) = (member.handle, sender.clone());
            let _ = std::thread::Builder::new().spawn(move || {
                let (handle, _held_until_done) = (handle, sender);
                // SAFETY: after a failure the worker is replaced, so the communicator is not used again.
                unsafe { handle.abort() };
            });
        }
        drop(sender);
        let _ = receiver.recv_timeout(ABORT_TIME);
    }
}

/// Each rank's buffers are as large as `kind` says.
pub struct Exchange {
    pub group: Rc<Group>,
    pub kind: Collective,
    pub send: Vec<Rc<DeviceMemory>>,
    pub receive: Vec<Rc<DeviceMemory>>,
    pub words_per_rank: usize,
}

impl Exchange {
    fn queue(&self) -> Result<()> {
        let blocks = if self.kind == Collective::AllReduce { self.group.size() } else { 1 };
        let post = |member: &Member| {
            let (from, to) = (self.send[member.position].address, self.receive[member.position].address);
            // SAFETY: the buffers are on this rank's GPU, large enough, and kept alive by this value.
            unsafe { member.post(self.kind, from, to, self.words_per_rank * blocks) }
        };
        nccl::grouped(|| self.group.ranks.iter().try_for_each(post))
    }

    fn run(&self, launches: u64) -> Result<Seconds> {
        let gpus = || self.group.ranks.iter().map(|member| &member.gpu);
        gpus().try_for_each(|gpu| gpu.mark_start())?;
        (0..launches).try_for_each(|_| self.queue())?;
        gpus().try_for_each(|gpu| gpu.mark_end())?;
        self.group.wait()?;
        gpus().try_fold(Seconds(0.0), |slowest, gpu| Ok(Seconds(slowest.0.max(gpu.elapsed()?.0))))
    }
}

impl Kernel for Exchange {
    fn describe(&self) -> KernelInfo {
        KernelInfo {
            name: format!("NCCL {}, out of place", version_text()),
            units: None,
            portable: false,
            timer: nccl::TIMER,
        }
    }

    fn time(&mut self, launches: u64) -> Result<Seconds> {
        self.run(launches).inspect_err(|_| self.group.abort())
    }
}
