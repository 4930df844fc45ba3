//! A kernel that is a way of queueing work on one GPU, between two events.

use std::rc::Rc;

use super::gpu::{Gpu, TIMER};
use crate::base::units::Seconds;
use crate::device::backend::in_place::Kernel;
use crate::device::backend::{KernelInfo, Result};
use crate::domain::record::ExecutionUnit;

struct Timed<F> {
    gpu: Rc<Gpu>,
    info: KernelInfo,
    queue: F,
}

/// `queue` is called with the number of each launch of a batch, with the GPU bound. It owns the
/// memory that the launch touches.
pub fn timed(
    gpu: &Rc<Gpu>,
    name: String,
    units: Option<ExecutionUnit>,
    queue: impl Fn(u64) -> Result<()> + 'static,
) -> Box<dyn Kernel> {
    Box::new(Timed {
        gpu: gpu.clone(),
        info: KernelInfo { name, units, portable: false, timer: TIMER },
        queue,
    })
}

impl<F: Fn(u64) -> Result<()>> Kernel for Timed<F> {
    fn describe(&self) -> KernelInfo {
        self.info.clone()
    }

    fn time(&mut self, launches: u64) -> Result<Seconds> {
        self.gpu.time(|| (0..launches).try_for_each(&self.queue))
    }
}
