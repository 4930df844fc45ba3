//! The memory and intensity kernels, in each launch shape that is worth trying.

use std::rc::Rc;

use super::device::Gpu;
use super::driver::{DevicePointer, Grid, Module, Route, argument};
use super::launch::Work;
use super::memory::DeviceMemory;
use crate::device::backend::{MemoryKernel, Result, SUM_SLOTS};

/// `Arguments` of kernels/cuda/stream.cu.
#[derive(Clone, Copy)]
#[repr(C)]
struct Arguments {
    inputs: [DevicePointer; 2],
    output: DevicePointer,
    words: u64,
    scalar: f32,
    term: f32,
    flops: u32,
}

/// Arrays that are large enough for their `words`.
#[derive(Clone)]
pub struct Arrays {
    pub inputs: Vec<Rc<DeviceMemory>>,
    pub output: Rc<DeviceMemory>,
    pub words: u64,
}

#[derive(Clone, Copy)]
enum Cover {
    /// As many blocks as it takes for each to make one pass.
    OnePass,
    /// As many blocks as the GPU holds at once, each looping over the array.
    Resident,
}

/// Vectors for each thread, threads in a block, and the grid.
type LaunchShape = (u32, u32, Cover);

pub fn memory_kernels(kernel: MemoryKernel, arrays: &Arrays, scalar: f32) -> Result<Vec<Work>> {
    use Cover::{OnePass, Resident};
    let shapes: &[LaunchShape] = match kernel {
        // Each thread of a read has a slot for its sum, which bounds the grid.
        MemoryKernel::Read => {
            &[(4, 256, Resident), (4, 512, Resident), (4, 1024, Resident), (1, 512, Resident)]
        }
        _ => &[
            (1, 256, OnePass),
            (1, 512, OnePass),
            (1, 1024, OnePass),
            (4, 128, OnePass),
            (4, 256, OnePass),
            (4, 512, Resident),
        ],
    };
    let arguments = Arguments { scalar, ..arrays.arguments() };
    let mut kernels: Vec<_> = shapes
        .iter()
        .map(|shape| arrays.kernel(&kernel.kind().to_string(), *shape, arguments))
        .collect::<Result<_>>()?;
    if kernel == MemoryKernel::Copy {
        let arrays = arrays.clone();
        kernels.push(Work::on(
            &arrays.output.gpu.clone(),
            "the driver's own copy".into(),
            None,
            move |stream, _| {
                let (from, to, size) = (&arrays.inputs[0], &arrays.output, 4 * arrays.words as usize);
                // SAFETY: both arrays hold that many words, and the kernel keeps them alive.
                unsafe {
                    to.gpu.driver.copy(Route::OnDevice { from: from.address, to: to.address }, size, stream)
                }
            },
        ));
    }
    Ok(kernels)
}

pub fn intensity_kernels(arrays: &Arrays, flops: u32, factor: f32, term: f32) -> Result<Vec<Work>> {
    let arguments = Arguments { scalar: factor, term, flops, ..arrays.arguments() };
    let shapes = [(1, 256, Cover::OnePass), (2, 256, Cover::OnePass), (2, 512, Cover::Resident)];
    shapes.into_iter().map(|shape| arrays.kernel("intensity", shape, arguments)).collect()
}

impl Arrays {
    fn arguments(&self) -> Arguments {
        let inputs = [0, 1].map(|index| self.inputs.get(index).map_or(0, |input| input.address));
        Arguments { inputs, output: self.output.address, words: self.words, scalar: 0.0, term: 0.0, flops: 0 }
    }

    fn kernel(&self, name: &str, shape: LaunchShape, arguments: Arguments) -> Result<Work> {
        let (gpu, arrays) = (&self.output.gpu, self.clone());
        let function = gpu.function(Module::Stream, &format!("{name}_{}", shape.0))?;
        let grid = grid(gpu, shape, self.words);
        let name =
            format!("{} blocks of {} threads, {} x 128 bits at a time", grid.blocks, grid.threads, shape.0);
        // SAFETY: the kernel takes one `Arguments`, whose arrays `arrays` keeps alive.
        Ok(Work::on(gpu, name, None, move |stream, _| unsafe {
            arrays.output.gpu.driver.launch(function, grid, &[argument(&arguments)], stream)
        }))
    }
}

fn grid(gpu: &Gpu, (vectors, threads, cover): LaunchShape, words: u64) -> Grid {
    let most = match cover {
        Cover::OnePass => i32::MAX.unsigned_abs(),
        Cover::Resident => gpu.resident(threads).blocks.min(SUM_SLOTS as u32 / threads),
    };
    Grid { blocks: words.div_ceil(u64::from(4 * vectors * threads)).clamp(1, most.into()) as u32, threads }
}
