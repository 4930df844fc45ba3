//! Traffic that the host has to carry, since wgpu has no way from one adapter to another.

use std::rc::Rc;
use std::time::Instant;

use super::array::Array;
use super::gpu::STAGING;
use super::timer::HOST_TIMER;
use crate::base::units::Bytes;
use crate::device::backend::in_place::{self, Kernel, Memory};
use crate::device::backend::{KernelInfo, Result, stretches};
use crate::domain::benchmark::collective::Collective;

/// `launch` returns when the devices have finished.
pub fn on_host(name: &str, mut launch: impl FnMut() -> Result<()> + 'static) -> Box<dyn Kernel> {
    let info = KernelInfo { name: name.into(), units: None, portable: true, timer: HOST_TIMER };
    in_place::kernel(info, move |launches| {
        let started = Instant::now();
        (0..launches).try_for_each(|_| launch())?;
        Ok(started.elapsed().into())
    })
}

/// An array, and the number of one of its blocks.
type Block = (Rc<Array>, u64);

/// The sum of some blocks, delivered to others.
struct Delivery {
    from: Vec<Block>,
    to: Vec<Block>,
}

pub fn peer_copy(from: Rc<Array>, to: Rc<Array>, size: Bytes) -> Box<dyn Kernel> {
    deliver(vec![Delivery { from: vec![(from, 0)], to: vec![(to, 0)] }], size)
}

pub fn collective(
    kind: Collective,
    send: &[Rc<Array>],
    receive: &[Rc<Array>],
    block: Bytes,
) -> Box<dyn Kernel> {
    let of_all = |arrays: &[Rc<Array>], block| arrays.iter().map(|array| (array.clone(), block)).collect();
    let of_one = |arrays: &[Rc<Array>], rank: u64, block| vec![(arrays[rank as usize].clone(), block)];
    let ranks = 0..send.len() as u64;
    let deliveries = ranks.clone().flat_map(|rank| match kind {
        Collective::AllReduce => vec![Delivery { from: of_all(send, rank), to: of_all(receive, rank) }],
        Collective::AllGather => vec![Delivery { from: of_one(send, rank, 0), to: of_all(receive, rank) }],
        Collective::ReduceScatter => {
            vec![Delivery { from: of_all(send, rank), to: of_one(receive, rank, 0) }]
        }
        _ => (ranks.clone())
            .map(|peer| Delivery { from: of_one(send, rank, peer), to: of_one(receive, peer, rank) })
            .collect(),
    });
    deliver(deliveries.collect(), block)
}

fn deliver(deliveries: Vec<Delivery>, block: Bytes) -> Box<dyn Kernel> {
    let mut sum = vec![0f32; (block.min(STAGING).0 / 4) as usize];
    let mut term = sum.clone();
    on_host("staged through the host", move || {
        for Delivery { from, to } in &deliveries {
            for range in stretches(0..block.0, STAGING.0) {
                let words = ((range.end - range.start) / 4) as usize;
                let (sum, term) = (&mut sum[..words], &mut term[..words]);
                for (position, (array, number)) in from.iter().enumerate() {
                    let offset = Bytes(number * block.0 + range.start);
                    if position == 0 {
                        array.read(offset, bytemuck::cast_slice_mut(sum))?;
                    } else {
                        array.read(offset, bytemuck::cast_slice_mut(term))?;
                        sum.iter_mut().zip(&*term).for_each(|(sum, term)| *sum += term);
                    }
                }
                for (array, number) in to {
                    array.write(Bytes(number * block.0 + range.start), bytemuck::cast_slice(sum))?;
                }
            }
        }
        Ok(())
    })
}
