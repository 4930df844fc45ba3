//! GEMM: cuts a product into blocks whose operands each lie in one binding.

mod design;

use std::ops::Range;
use std::rc::Rc;

pub use design::Design;
use itertools::Itertools;
use wgpu::{ComputePipeline, Features};

use super::array::Array;
use super::gpu::Gpu;
use super::launch::{self, Grid};
use super::shader::{self, wgsl};
use crate::base::units::{Bytes, Precision};
use crate::device::backend::in_place::Kernels;
use crate::device::backend::{DType, Error, Result, stretches};
use crate::domain::benchmark::gemm::Shape;

/// A longer sum is added up in passes. That bounds the time of a workgroup, and its loops, which some
/// versions of Mesa end in silence after 65,535 turns.
pub const LONGEST_PASS: u64 = 8192;

pub fn output(gpu: &Gpu, precision: Precision) -> Result<DType> {
    let (needed, output) = match precision {
        Precision::Fp64 => (Features::SHADER_F64, DType::Fp64),
        Precision::Fp32 => (Features::empty(), DType::Fp32),
        Precision::Fp16 => (Features::SHADER_F16, DType::Fp32),
        _ => return Err(Error::Unsupported("WGSL has no such type".into())),
    };
    gpu.has(needed).then_some(output).ok_or_else(|| Error::Unsupported("the adapter has no such type".into()))
}

/// A buffer, and the lines of a matrix that it holds.
type Lines = (wgpu::Buffer, Range<u64>);

/// `operands` are copies of A, B and D. `baseline` comes before the usual designs.
pub fn kernels(
    gpu: &Rc<Gpu>,
    precision: Precision,
    shape: Shape,
    operands: &[[Rc<Array>; 3]],
    baseline: Option<&Design>,
) -> Kernels {
    let (input_line, output_line) = (precision.size_of(shape.k), output(gpu, precision)?.size() * shape.m);
    let split = |[a, b, d]: &[Rc<Array>; 3]| {
        Ok([lines(a, input_line, shape.m)?, lines(b, input_line, shape.n)?, lines(d, output_line, shape.n)?])
    };
    let operands: Vec<_> = operands.iter().map(split).collect::<Result<_>>()?;
    let types = match precision {
        Precision::Fp64 => "enable wgpu_f64; alias Input = f64; alias Sum = f64;",
        Precision::Fp16 => "enable f16; alias Input = f16; alias Sum = f32;",
        _ => "alias Input = f32; alias Sum = f32;",
    };
    let sums = if precision == Precision::Fp16 { ", fp32 sums and output" } else { "" };
    let kernel = |design: &Design| {
        let ([rows, columns], is_in_passes) = (design.tile, shape.k > LONGEST_PASS);
        let constants =
            format!("const TILE = vec2({rows}u, {columns}u); const IS_IN_PASSES = {is_in_passes};");
        let pieces = [design.directives, types, &constants, wgsl!("gemm/block"), &design.source];
        let shader = shader::compile(gpu, &pieces, 2)?;
        let rotation = operands.iter().map(|set| grids(gpu, shape, set, &shader, design.tile)).collect();
        Ok(launch::kernel(gpu, format!("WGSL, {}{sums}", design.name), Some(design.units), rotation))
    };
    baseline.into_iter().chain(&design::candidates(gpu, precision, shape)).map(kernel).collect()
}

fn grids(
    gpu: &Gpu,
    shape: Shape,
    operands: &[Vec<Lines>; 3],
    shader: &ComputePipeline,
    tile: [u32; 2],
) -> Vec<Grid> {
    let (Shape { m, k, .. }, [of_a, of_b, of_d]) = (shape, operands);
    let mut grids = Vec::new();
    for pass in stretches(0..k, LONGEST_PASS) {
        for ((b, in_b), (d, in_d)) in of_b.iter().cartesian_product(of_d) {
            let first = in_b.start.max(in_d.start);
            let columns = in_b.end.min(in_d.end).saturating_sub(first);
            for (a, in_a) in of_a.iter().filter(|_| columns > 0) {
                let rows = in_a.end - in_a.start;
                let (b_start, d_start) = (first - in_b.start, (first - in_d.start) * m + in_a.start);
                let parameters = [rows, columns, b_start, d_start, m, k, pass.start, pass.end];
                let groups = rows.div_ceil(tile[0].into()) * columns.div_ceil(tile[1].into());
                grids.push(Grid::new(gpu, shader, &[d, a, b], &parameters.map(|word| word as u32), groups));
            }
        }
    }
    grids
}

/// The parts of a matrix of `count` lines, none of which straddles two.
pub fn lines(array: &Array, line: Bytes, count: u64) -> Result<Vec<Lines>> {
    array.keep_whole(line)?;
    let pieces = array.pieces(0..line.0 * count).into_iter();
    Ok(pieces.map(|piece| (piece.buffer, piece.range.start / line.0..piece.range.end / line.0)).collect())
}
