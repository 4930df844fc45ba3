//! A CPU rank: buffers in ordinary memory, as an application would hand to MPI, and MPI's blocking collectives.

use std::cell::RefCell;
use std::ffi::c_int;
use std::ops::Range;
use std::rc::Rc;
use std::time::Instant;

use bytemuck::{cast_slice, cast_slice_mut};

use super::library::Handle;
use super::{Status, World, count};
use crate::base::units::{Bytes, Precision, Seconds};
use crate::device::backend::in_place::{self, Bound, Buffer, Kernel, Kernels, too_small};
use crate::device::backend::pattern::{self, Fill, Sequence};
use crate::device::backend::reference::{Comparison, Reference};
use crate::device::backend::{DType, Error, KernelInfo, Op, Place, RankGroup, Result};
use crate::domain::benchmark::collective::Collective;

type Words = Rc<RefCell<Vec<f32>>>;

pub struct Rank {
    world: Rc<World>,
    buffers: Vec<Words>,
    /// The ranks that are in no group form one too.
    group: Option<Handle>,
    position: c_int,
}

impl Rank {
    pub fn new(world: Rc<World>) -> Self {
        Self { world, buffers: Vec::new(), group: None, position: 0 }
    }

    fn words(&self, buffer: Buffer, needed: Bytes) -> Result<&Words> {
        let is_enough = |words: &&Words| 4 * words.borrow().len() as u64 >= needed.0;
        self.buffers.get(buffer.0).filter(is_enough).ok_or_else(|| too_small(buffer, needed))
    }
}

fn only_collectives<T>() -> Result<T> {
    Err(Error::Unsupported("a rank of MPI runs only collectives".into()))
}

impl in_place::Device for Rank {
    fn allocate(&mut self, _place: Place, size: Bytes) -> Result<Buffer> {
        let (mut words, length) = (Vec::new(), size.0.div_ceil(4) as usize);
        words
            .try_reserve_exact(length)
            .map_err(|error| Error::Device(format!("cannot allocate {size}: {error}")))?;
        words.resize(length, 0.0);
        self.buffers.push(Rc::new(RefCell::new(words)));
        Ok(Buffer(self.buffers.len() - 1))
    }

    fn release(&mut self) {
        self.buffers.clear();
    }

    fn fill(&mut self, buffer: Buffer, fill: &Fill) -> Result<()> {
        fill.write(0, cast_slice_mut(&mut self.words(buffer, Bytes(0))?.borrow_mut()));
        Ok(())
    }

    fn read(&mut self, buffer: Buffer, offset: Bytes, into: &mut [u8]) -> Result<()> {
        let words = self.words(buffer, offset + Bytes(into.len() as u64))?.borrow();
        into.copy_from_slice(&cast_slice(&words)[offset.0 as usize..][..into.len()]);
        Ok(())
    }

    fn write(&mut self, buffer: Buffer, offset: Bytes, bytes: &[u8]) -> Result<()> {
        let mut words = self.words(buffer, offset + Bytes(bytes.len() as u64))?.borrow_mut();
        cast_slice_mut(&mut words)[offset.0 as usize..][..bytes.len()].copy_from_slice(bytes);
        Ok(())
    }

    fn count_matches(&mut self, buffer: Buffer, words: Range<u64>, expected: &Sequence) -> Result<u64> {
        let all = self.words(buffer, Bytes(4) * words.end)?.borrow();
        Ok(expected.count_matches(&all[words.start as usize..words.end as usize]))
    }

    fn compare(&mut self, _product: Buffer, _reference: &Reference) -> Result<Comparison> {
        only_collectives()
    }

    fn checksums(&mut self, buffers: &[Buffer], words: u64) -> Result<Vec<u32>> {
        let checksum = |buffer: &Buffer| {
            let all = self.words(*buffer, Bytes(4) * words)?.borrow();
            Ok(pattern::checksum(0, cast_slice(&all[..words as usize])))
        };
        buffers.iter().map(checksum).collect()
    }

    fn gemm_output(&mut self, _precision: Precision) -> Result<DType> {
        only_collectives()
    }

    fn unique_id(&mut self) -> Result<Vec<u8>> {
        Ok(Vec::new())
    }

    fn join(&mut self, place: Option<&RankGroup>) -> Result<()> {
        let (colour, key) = place.map_or((0, 0), |place| (1 + place.group as c_int, place.position as c_int));
        let (world, mut group) = (&self.world, 0);
        // SAFETY: the pointers are to locals, and the kernels of the last group are gone.
        unsafe {
            self.group.take().map(|mut last| mpi!(world, MPI_Comm_free(&mut last))).transpose()?;
            mpi!(world, MPI_Comm_split(world.job, colour, key, &mut group))?;
        }
        (self.group, self.position) = (Some(group), key);
        Ok(())
    }

    fn prepare(&mut self, together: &[Bound]) -> Kernels {
        let [Bound { op: Op::Collective { kind, ranks, words }, ref sets }] = *together else {
            return only_collectives();
        };
        let [sent, received] = kind.words(ranks, words);
        Ok(vec![Box::new(Exchange {
            world: self.world.clone(),
            group: self.group.ok_or_else(|| Error::Bug("no group".into()))?,
            traffic: kind,
            peer: self.position ^ 1,
            send: self.words(sets[0].inputs[0], Bytes(4) * sent)?.clone(),
            receive: self.words(sets[0].outputs[0], Bytes(4) * received)?.clone(),
            count: count(kind.count(ranks, words) as usize)?,
        })])
    }
}

struct Exchange {
    world: Rc<World>,
    group: Handle,
    traffic: Collective,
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
                Collective::AllReduce => {
                    mpi!(world, MPI_Allreduce(from, to, count, float, sum, group))
                }
                Collective::ReduceScatter => {
                    mpi!(world, MPI_Reduce_scatter_block(from, to, count, float, sum, group))
                }
                Collective::AllGather => {
                    mpi!(world, MPI_Allgather(from, count, float, to, count, float, group))
                }
                Collective::AllToAll => {
                    mpi!(world, MPI_Alltoall(from, count, float, to, count, float, group))
                }
                Collective::SendReceive => {
                    mpi!(
                        world,
                        MPI_Sendrecv(from, count, float, peer, 0, to, count, float, peer, 0, group, status)
                    )
                }
                other => Err(Error::Unsupported(format!("there is no {other} through MPI"))),
            })?;
            Ok(started.elapsed().into())
        }
    }
}
