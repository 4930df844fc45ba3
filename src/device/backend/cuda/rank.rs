//! NCCL with one GPU to a process. Each group gets a communicator of its own, so that a broken
//! node holds up only the groups that it is in.

use std::rc::Rc;

use super::memory::DeviceMemory;
use super::nccl::{self, Member};
use super::session::CudaSession;
use super::{Cuda, libraries};
use crate::base::units::{Bytes, Seconds};
use crate::device::backend::{
    Buffer, Error, Fabric, Kernel, KernelInfo, Result, Seat, Session, Setup, Traffic,
};
use crate::device::telemetry::Reporter;
use crate::domain::benchmark::collective::Collective;

/// Restarts the process, so it comes before all else.
pub fn prepare_rank(setup: &Setup) -> std::io::Result<()> {
    // The node's other GPUs stay visible, or NCCL could not choose its best path to them.
    libraries::restart_with_libraries(&Setup { devices: Vec::new(), ..setup.clone() })
}

/// Opens the one device of `setup`.
pub fn open_rank(setup: &Setup, reporter: Reporter) -> Result<Box<dyn Fabric>> {
    let session = Cuda::new(setup, reporter).session()?;
    session.libraries.nccl.as_ref().map_err(|why| Error::Unavailable(why.clone()))?;
    let signal = Rc::new(DeviceMemory::new(&session.gpus[0], Bytes(8))?);
    signal.set_bytes(0)?;
    Ok(Box::new(Rank { session, signal, member: None }))
}

struct Rank {
    session: CudaSession,
    /// Two words, for the all-reduce that lines the ranks up.
    signal: Rc<DeviceMemory>,
    member: Option<Rc<Member>>,
}

impl Fabric for Rank {
    fn memory(&mut self) -> &mut dyn Session {
        &mut self.session
    }

    fn invite(&mut self) -> Result<Vec<u8>> {
        nccl::unique_id()
    }

    fn join(&mut self, seat: Option<&Seat>) -> Result<()> {
        self.member.take().and_then(Rc::into_inner).map(Member::leave).transpose()?;
        self.member = seat.map(|seat| Member::join(&self.session.gpus[0], seat).map(Rc::new)).transpose()?;
        Ok(())
    }

    fn prepare(&mut self, traffic: Traffic, buffers: [Buffer; 2], count: u64) -> Result<Box<dyn Kernel>> {
        let member = self.member.clone().ok_or_else(|| Error::Bug("no group".into()))?;
        let (sent, received) = traffic.blocks(member.ranks as u32);
        Ok(Box::new(Exchange {
            send: self.session.on_device(buffers[0], Bytes(4) * count * sent)?,
            receive: self.session.on_device(buffers[1], Bytes(4) * count * received)?,
            signal: self.signal.clone(),
            member,
            traffic,
            count: count as usize,
        }))
    }
}

struct Exchange {
    member: Rc<Member>,
    traffic: Traffic,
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
        let (line_up, signal) = (Traffic::Collective(Collective::AllReduce), self.signal.address);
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
