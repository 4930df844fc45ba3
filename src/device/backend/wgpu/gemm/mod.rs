//! GEMM: cuts a product into blocks whose operands each lie in one binding.

mod design;

use std::ops::Range;
use std::rc::Rc;

pub use design::Design;
use wgpu::Features;

use super::Kernels;
use super::array::Array;
use super::gpu::Gpu;
use super::launch::{self, Grid};
use super::shader::{Shader, wgsl};
use crate::base::units::{Bytes, Precision};
use crate::device::backend::in_place::Kernel;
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

pub struct Product {
    gpu: Rc<Gpu>,
    precision: Precision,
    shape: Shape,
    /// The size of a row of A, of a column of B and of a column of D.
    line_sizes: [Bytes; 3],
    /// Copies of A, B and D.
    operands: Vec<[Rc<Array>; 3]>,
}

/// A buffer, and the lines of a matrix that it holds.
type Lines = (wgpu::Buffer, Range<u64>);

impl Product {
    pub fn new(
        gpu: &Rc<Gpu>,
        precision: Precision,
        shape: Shape,
        operands: Vec<[Rc<Array>; 3]>,
    ) -> Result<Self> {
        let input_line = precision.size_of(shape.k);
        let line_sizes = [input_line, input_line, output(gpu, precision)?.size() * shape.m];
        for (array, line) in operands.iter().flat_map(|set| set.iter().zip(line_sizes)) {
            array.keep_whole(line)?;
        }
        Ok(Self { gpu: gpu.clone(), precision, shape, line_sizes, operands })
    }

    pub fn kernels(&self) -> Kernels {
        design::candidates(&self.gpu, self.precision, self.shape)
            .iter()
            .map(|design| self.kernel(design))
            .collect()
    }

    pub fn kernel(&self, design: &Design) -> Result<Box<dyn Kernel>> {
        let types = match self.precision {
            Precision::Fp64 => "enable wgpu_f64; alias Input = f64; alias Sum = f64;",
            Precision::Fp16 => "enable f16; alias Input = f16; alias Sum = f32;",
            _ => "alias Input = f32; alias Sum = f32;",
        };
        let ([rows, columns], is_in_passes) = (design.tile, self.shape.k > LONGEST_PASS);
        let constants =
            format!("const TILE = vec2({rows}u, {columns}u); const IS_IN_PASSES = {is_in_passes};");
        let pieces = [design.directives, types, &constants, wgsl!("gemm/block"), &design.source];
        let shader = Shader::compile(&self.gpu, &pieces, 2)?;
        let rotation = self.operands.iter().map(|set| self.grids(set, &shader, design.tile)).collect();
        let sums = if self.precision == Precision::Fp16 { ", fp32 sums and output" } else { "" };
        Ok(launch::kernel(&self.gpu, format!("WGSL, {}{sums}", design.name), Some(design.units), rotation))
    }

    fn grids(&self, operands: &[Rc<Array>; 3], shader: &Shader, tile: [u32; 2]) -> Vec<Grid> {
        let Shape { m, n, k } = self.shape;
        let [of_a, of_b, of_d] = [(0, m), (1, n), (2, n)]
            .map(|(operand, count)| lines(&operands[operand], self.line_sizes[operand], count));
        let mut grids = Vec::new();
        for pass in stretches(0..k, LONGEST_PASS) {
            for ((b, in_b), (d, in_d)) in of_b.iter().flat_map(|b| of_d.iter().map(move |d| (b, d))) {
                let first = in_b.start.max(in_d.start);
                let columns = in_b.end.min(in_d.end).saturating_sub(first);
                for (a, in_a) in of_a.iter().filter(|_| columns > 0) {
                    let rows = in_a.end - in_a.start;
                    let (b_start, d_start) = (first - in_b.start, (first - in_d.start) * m + in_a.start);
                    let parameters = [rows, columns, b_start, d_start, m, k, pass.start, pass.end];
                    let groups = rows.div_ceil(tile[0].into()) * columns.div_ceil(tile[1].into());
                    grids.push(Grid::new(
                        &self.gpu,
                        shader,
                        &[d, a, b],
                        &parameters.map(|word| word as u32),
                        groups,
                    ));
                }
            }
        }
        grids
    }
}

pub fn lines(array: &Array, line: Bytes, count: u64) -> Vec<Lines> {
    let pieces = array.pieces(0..line.0 * count).into_iter();
    pieces.map(|piece| (piece.buffer, piece.range.start / line.0..piece.range.end / line.0)).collect()
}
