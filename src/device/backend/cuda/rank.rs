//! NCCL with one GPU to a process. Each group gets a communicator of its own, so that a broken
//! node holds up only the groups that it is in.

use std::rc::Rc;

use super::gpu::Gpu;
use super::memory::DeviceMemory;
use super::nccl::{self, Member};
use crate::base::units::{Bytes, Seconds};
use crate::device::backend::in_place::Kernel;
use crate::device::backend::{KernelInfo, RankGroup, Result, Session};
use crate::domain::benchmark::collective::Collective;

pub struct Rank {
    /// Two words, for the all-reduce that lines the ranks up.
    signal: Rc<DeviceMemory>,
    member: Rc<Member>,
}

impl Rank {
    pub fn join(gpu: &Rc<Gpu>, group: &RankGroup) -> Result<Self> {
        let signal = Rc::new(DeviceMemory::new(gpu, Bytes(8))?);
        signal.set_bytes(0)?;
        Ok(Self { signal, member: Rc::new(Member::join(gpu, group)?) })
    }

    pub fn leave(self) -> Result<()> {
        Rc::into_inner(self.member).map_or(Ok(()), Member::leave)
    }

    pub fn kernel(
        &self,
        traffic: Collective,
        [send, receive]: [Rc<DeviceMemory>; 2],
        count: u64,
    ) -> Box<dyn Kernel> {
        let (signal, member) = (self.signal.clone(), self.member.clone());
        Box::new(Exchange { send, receive, signal, member, traffic, count: count as usize })
    }
}

struct Exchange {
    member: Rc<Member>,
    traffic: Collective,
    send: Rc<DeviceMemory>,
    receive: Rc<DeviceMemory>,
    signal: Rc<DeviceMemory>,
    count: usize,
}

impl Kernel for Exchange {
    fn describe(&self) -> KernelInfo {
        let name = format!("NCCL {}, a process for each GPU, out of place", nccl::version_text());
        KernelInfo { name, units: None, portable: false, timer: nccl::TIMER }
    }

    fn time(&mut self, launches: u64) -> Result<Seconds> {
        let (member, gpu) = (&self.member, &self.member.gpu);
        let (line_up, signal) = (Collective::AllReduce, self.signal.address);
        // SAFETY: `prepare` checked the sizes, and this value keeps the buffers alive.
        unsafe {
            nccl::grouped(|| member.post(line_up, signal, signal + 4, 1))?;
            gpu.mark_start()?;
            for _ in 0..launches {
                nccl::grouped(|| {
                    member.post(self.traffic, self.send.address, self.receive.address, self.count)
                })?;
            }
        }
        gpu.mark_end()?;
        while !member.is_finished()? {
            std::thread::yield_now();
        }
        gpu.elapsed()
    }
}
