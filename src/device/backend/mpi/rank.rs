//! A CPU rank: buffers in ordinary memory, as an application would hand to MPI, and MPI's blocking collectives.

use std::cell::RefCell;
use std::ffi::c_int;
use std::rc::Rc;
use std::time::Instant;

use super::library::Handle;
use super::{Status, World, count};
use crate::base::units::{Bytes, Precision};
use crate::device::backend::in_place::{self, Bound, Buffer, Kernels, Memory};
use crate::device::backend::reference::{Comparison, Reference};
use crate::device::backend::{DType, Error, KernelInfo, Op, Place, RankGroup, Result};
use crate::domain::benchmark::collective::Collective::{
    AllGather, AllReduce, AllToAll, ReduceScatter, SendReceive,
};

const TIMER: &str = "the monotonic clock on every rank, the slowest counting";

type Words = RefCell<Vec<f32>>;

pub struct Rank {
    world: Rc<World>,
    /// The ranks that are in no group form one too.
    group: Option<Handle>,
    position: c_int,
}

impl Rank {
    pub fn new(world: Rc<World>) -> Self {
        Self { world, group: None, position: 0 }
    }
}

fn only_collectives<T>() -> Result<T> {
    Err(Error::Unsupported("a rank of MPI runs only collectives".into()))
}

impl in_place::Device for Rank {
    fn allocate(&mut self, _place: Place, size: Bytes, _number: usize) -> Result<Rc<dyn Memory>> {
        let (mut words, length) = (Vec::new(), size.0.div_ceil(4) as usize);
        words
            .try_reserve_exact(length)
            .map_err(|error| Error::Device(format!("cannot allocate {size}: {error}")))?;
        words.resize(length, 0.0);
        Ok(Rc::new(Words::new(words)))
    }

    fn compare(&mut self, _product: &Buffer, _reference: &Reference) -> Result<Comparison> {
        only_collectives()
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
        let (world, peer) = (self.world.clone(), self.position ^ 1);
        let group = self.group.ok_or_else(|| Error::Bug("no group".into()))?;
        let (send, receive) =
            (sets[0].inputs[0].downcast::<Words>()?, sets[0].outputs[0].downcast::<Words>()?);
        let count = count(kind.count(ranks, words) as usize)?;
        let (float, sum) = (world.constants.float, world.constants.sum);
        let name = format!("{}, out of place", world.version);
        let time = move |launches| {
            let (send, mut receive, mut status) = (send.borrow(), receive.borrow_mut(), Status::default());
            let (from, to) = (send.as_ptr().cast(), receive.as_mut_ptr().cast());
            let status = status.as_mut_ptr().cast();
            // SAFETY: the session checked the sizes of the buffers, and the group has not been freed.
            unsafe {
                mpi!(world, MPI_Barrier(group))?;
                let started = Instant::now();
                (0..launches).try_for_each(|_| match kind {
                    AllReduce => mpi!(world, MPI_Allreduce(from, to, count, float, sum, group)),
                    ReduceScatter => {
                        mpi!(world, MPI_Reduce_scatter_block(from, to, count, float, sum, group))
                    }
                    AllGather => mpi!(world, MPI_Allgather(from, count, float, to, count, float, group)),
                    AllToAll => mpi!(world, MPI_Alltoall(from, count, float, to, count, float, group)),
                    SendReceive => mpi!(
                        world,
                        MPI_Sendrecv(from, count, float, peer, 0, to, count, float, peer, 0, group, status)
                    ),
                    other => Err(Error::Unsupported(format!("there is no {other} through MPI"))),
                })?;
                Ok(started.elapsed().into())
            }
        };
        Ok(vec![in_place::kernel(KernelInfo { name, units: None, portable: false, timer: TIMER }, time)])
    }
}
