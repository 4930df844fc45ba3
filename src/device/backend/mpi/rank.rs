//! The collectives of a CPU rank, by MPI's blocking calls.

use std::ffi::c_int;
use std::rc::Rc;
use std::time::Instant;

use super::library::Handle;
use super::memory::{Memory, Words};
use super::{Status, World, count};
use crate::base::units::{Bytes, Seconds};
use crate::device::backend::{Buffer, Error, Fabric, Kernel, KernelInfo, Result, Seat, Session, Traffic};
use crate::domain::benchmark::collective::Collective;

pub struct Rank {
    world: Rc<World>,
    memory: Memory,
    /// The ranks without a seat form a group too.
    group: Option<Handle>,
    seat: Option<Seat>,
}

impl Rank {
    pub fn new(world: Rc<World>) -> Self {
        Self { world, memory: Memory::default(), group: None, seat: None }
    }
}

impl Fabric for Rank {
    fn memory(&mut self) -> &mut dyn Session {
        &mut self.memory
    }

    fn invite(&mut self) -> Result<Vec<u8>> {
        Ok(Vec::new())
    }

    fn join(&mut self, seat: Option<&Seat>) -> Result<()> {
        let (colour, key) = seat.map_or((0, 0), |seat| (1 + seat.group as c_int, seat.position as c_int));
        let (world, mut group) = (&self.world, 0);
        // SAFETY: the pointers are to locals, and the kernels of the last group are gone.
        unsafe {
            self.group.take().map(|mut last| mpi!(world, MPI_Comm_free(&mut last))).transpose()?;
            mpi!(world, MPI_Comm_split(world.job, colour, key, &mut group))?;
        }
        (self.group, self.seat) = (Some(group), seat.cloned());
        Ok(())
    }

    fn prepare(&mut self, traffic: Traffic, buffers: [Buffer; 2], words: u64) -> Result<Box<dyn Kernel>> {
        let joined = self.group.zip(self.seat.as_ref());
        let (group, seat) = joined.ok_or_else(|| Error::Bug("no group".into()))?;
        let (sent, received) = traffic.blocks(seat.ranks);
        Ok(Box::new(Exchange {
            world: self.world.clone(),
            group,
            traffic,
            peer: seat.position as c_int ^ 1,
            send: self.memory.words(buffers[0], Bytes(4) * words * sent)?.clone(),
            receive: self.memory.words(buffers[1], Bytes(4) * words * received)?.clone(),
            count: count(words as usize)?,
        }))
    }
}

struct Exchange {
    world: Rc<World>,
    group: Handle,
    traffic: Traffic,
    peer: c_int,
    send: Words,
    receive: Words,
    count: c_int,
}

impl Kernel for Exchange {
    fn describe(&self) -> KernelInfo {
        let name = format!("{}, out of place", self.world.version);
        let timer = "the monotonic clock on every rank, the slowest counting";
        KernelInfo { name, units: None, portable: false, timer }
    }

    fn time(&mut self, launches: u64) -> Result<Seconds> {
        let (send, mut receive, mut status) =
            (self.send.borrow(), self.receive.borrow_mut(), Status::default());
        let (from, to, status) =
            (send.as_ptr().cast(), receive.as_mut_ptr().cast(), status.as_mut_ptr().cast());
        let Self { ref world, group, peer, count, .. } = *self;
        let (float, sum) = (world.constants.float, world.constants.sum);
        // SAFETY: `prepare` checked the sizes of the buffers, and the group has not been freed.
        unsafe {
            mpi!(world, MPI_Barrier(group))?;
            let started = Instant::now();
            (0..launches).try_for_each(|_| match self.traffic {
                Traffic::Collective(Collective::AllReduce) => {
                    mpi!(world, MPI_Allreduce(from, to, count, float, sum, group))
                }
                Traffic::Collective(Collective::ReduceScatter) => {
                    mpi!(world, MPI_Reduce_scatter_block(from, to, count, float, sum, group))
                }
                Traffic::Collective(Collective::AllGather) => {
                    mpi!(world, MPI_Allgather(from, count, float, to, count, float, group))
                }
                Traffic::Collective(Collective::AllToAll) => {
                    mpi!(world, MPI_Alltoall(from, count, float, to, count, float, group))
                }
                _ => {
                    mpi!(
                        world,
                        MPI_Sendrecv(from, count, float, peer, 0, to, count, float, peer, 0, group, status)
                    )
                }
            })?;
            Ok(started.elapsed().into())
        }
    }
}
