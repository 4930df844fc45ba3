//! The pointer chase, on one thread of the GPU.

use std::cell::RefCell;

use super::driver::{Grid, Module, argument};
use super::launch::Work;
use super::memory::DeviceMemory;
use crate::device::backend::chain::Chain;
use crate::device::backend::in_place::Operands;
use crate::device::backend::{Error, Result};

pub fn work(set: &Operands, chain: Chain, hops: u32) -> Result<Work> {
    let (table, output) =
        (set.inputs[0].downcast::<DeviceMemory>()?, set.outputs[0].downcast::<DeviceMemory>()?);
    let (gpu, walks) = (table.gpu.clone(), RefCell::new(chain.walks(hops)));
    let function = gpu.function(Module::Pattern, "chase")?;
    Ok(Work::on(&gpu, "one thread, dependent loads".into(), None, move |stream, _| {
        let walk = walks.borrow_mut().next().ok_or_else(|| Error::Bug("a cycle has ended".into()))?;
        let arguments = [argument(&table.address), argument(&output.address), argument(&walk)];
        // SAFETY: these are what kernels/cuda/pattern.cu declares, and the work keeps both buffers alive.
        unsafe { table.gpu.driver.launch(function, Grid { blocks: 1, threads: 1 }, &arguments, stream) }
    }))
}
