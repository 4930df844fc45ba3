//! Queues batches of launches, each call in streams of its own, and times the first call between events.

use std::rc::{Rc, Weak};

use super::device::{Gpu, Queue};
use super::driver::Stream;
use super::group::Group;
use super::memory::DeviceMemory;
use crate::base::units::Seconds;
use crate::device::backend::in_place::{Kernel, Pending};
use crate::device::backend::{KernelInfo, Result};
use crate::domain::benchmark::collective::Collective;
use crate::domain::record::ExecutionUnit;

/// A call beside the timed one is launched this many times as often, so that it outlasts a like one
/// even where it is the faster.
const LAUNCHES_BESIDE: u64 = 2;

type Launch = dyn Fn(&[Stream], u64) -> Result<()>;

/// One way of carrying out a call.
pub struct Work {
    info: KernelInfo,
    gpus: Vec<Rc<Gpu>>,
    group: Option<Rc<Group>>,
    /// Queues the launch of this number, with a stream for each GPU. It owns the memory that it touches.
    pub launch: Box<Launch>,
}

impl Work {
    /// `launch` is called with the GPU bound.
    pub fn on(
        gpu: &Rc<Gpu>,
        name: String,
        units: Option<ExecutionUnit>,
        launch: impl Fn(Stream, u64) -> Result<()> + 'static,
    ) -> Self {
        Self {
            info: KernelInfo { name, units, portable: false, timer: gpu.chip().timer },
            gpus: vec![gpu.clone()],
            group: None,
            launch: Box::new(move |streams, number| launch(streams[0], number)),
        }
    }

    /// Each local rank has a buffer to send and one to receive, on its GPU and as large as `kind` says.
    pub fn collective(
        group: Rc<Group>,
        kind: Collective,
        buffers: Vec<[Rc<DeviceMemory>; 2]>,
        count: usize,
    ) -> Self {
        let addresses: Vec<_> =
            buffers.iter().map(|pair| pair.each_ref().map(|buffer| buffer.address)).collect();
        Self {
            info: KernelInfo {
                name: group.describe(),
                units: None,
                portable: false,
                timer: group.library.timer(),
            },
            gpus: group.local.iter().map(|rank| rank.gpu.clone()).collect(),
            group: Some(group.clone()),
            launch: Box::new(move |streams, _| {
                let _kept_alive = &buffers;
                // SAFETY: the buffers are as the caller promised, and this work owns them.
                unsafe { group.post(kind, &addresses, count, streams) }
            }),
        }
    }

    fn take_queues(&self) -> Result<Vec<Rc<Queue>>> {
        self.gpus.iter().map(|gpu| gpu.take_queue()).collect()
    }

    fn wait(&self, streams: &[Stream]) -> Result<()> {
        match &self.group {
            Some(group) => group.wait(streams),
            None => self.gpus[0].bound()?.synchronize(streams[0]),
        }
    }
}

/// Calls that run side by side. The first is timed.
pub struct Together {
    calls: Rc<[Rc<Work>]>,
    /// The queues of a batch that is still running, which the next one has to follow.
    running: Weak<[Vec<Rc<Queue>>]>,
}

impl Together {
    pub fn new(timed: Work, beside: &[Rc<Work>]) -> Self {
        let calls = std::iter::once(Rc::new(timed)).chain(beside.iter().cloned()).collect();
        Self { calls, running: Weak::<[_; 0]>::new() }
    }
}

impl Kernel for Together {
    fn describe(&self) -> KernelInfo {
        self.calls[0].info.clone()
    }

    fn time(&mut self, launches: u64) -> Result<Seconds> {
        self.enqueue(launches)?()
    }

    fn enqueue(&mut self, launches: u64) -> Result<Pending> {
        let (queues, timers) = match self.running.upgrade() {
            Some(queues) => (queues, self.calls[0].take_queues()?),
            None => {
                let queues: Rc<[_]> =
                    self.calls.iter().map(|call| call.take_queues()).collect::<Result<_>>()?;
                (queues.clone(), queues[0].clone())
            }
        };
        self.running = Rc::downgrade(&queues);
        let batch = InFlight { calls: self.calls.clone(), queues, timers, is_finished: false };
        batch.queue(launches)?;
        Ok(Box::new(move || batch.wait()))
    }
}

struct InFlight {
    calls: Rc<[Rc<Work>]>,
    /// For each call, one on each of its GPUs.
    queues: Rc<[Vec<Rc<Queue>>]>,
    /// Their events time the first call.
    timers: Vec<Rc<Queue>>,
    is_finished: bool,
}

impl InFlight {
    fn streams(&self) -> Vec<(&Work, Vec<Stream>)> {
        let streams = self.queues.iter().map(|queues| queues.iter().map(|queue| queue.stream).collect());
        self.calls.iter().map(Rc::as_ref).zip(streams).collect()
    }

    fn queue(&self, launches: u64) -> Result<()> {
        let calls = self.streams();
        let ((timed, streams), beside) = (&calls[0], &calls[1..]);
        let mark = |event: fn(&Queue) -> _| {
            let mut each = timed.gpus.iter().zip(&self.timers).zip(streams);
            each.try_for_each(|((gpu, timer), stream)| gpu.bound()?.record(event(timer), *stream))
        };
        for (call, streams) in &calls {
            call.group.iter().try_for_each(|group| group.line_up(streams))?;
        }
        mark(|timer| timer.start)?;
        // Binding takes time that a small launch would feel, so it is done only where the GPU may change.
        let has_one_gpu =
            self.calls.iter().flat_map(|call| &call.gpus).all(|gpu| Rc::ptr_eq(gpu, &timed.gpus[0]));
        let launch = |call: &Work, streams: &[Stream], number| {
            if !has_one_gpu && call.group.is_none() {
                call.gpus[0].driver.bind()?;
            }
            (call.launch)(streams, number)
        };
        for number in 0..launches {
            for (call, streams) in beside {
                (0..LAUNCHES_BESIDE).try_for_each(|_| launch(call, streams, number))?;
            }
            launch(timed, streams, number)?;
        }
        mark(|timer| timer.end)
    }

    /// The time is that of the slowest GPU.
    fn wait(mut self) -> Result<Seconds> {
        self.streams().iter().try_for_each(|(call, streams)| call.wait(streams))?;
        self.is_finished = true;
        self.calls[0].gpus.iter().zip(&self.timers).try_fold(Seconds(0.0), |slowest, (gpu, timer)| {
            Ok(Seconds(slowest.0.max(gpu.bound()?.elapsed(timer.start, timer.end)?.0)))
        })
    }
}

/// After a failure too, no work may outlive its memory.
impl Drop for InFlight {
    fn drop(&mut self) {
        for (call, streams) in self.streams().iter().filter(|_| !self.is_finished) {
            match &call.group {
                Some(group) => group.abort(),
                None => drop(call.wait(streams)),
            }
        }
    }
}

#[cfg(test)]
mod tests;
