//! The GEMM shaders and tile shapes that are tried on a device.

use wgpu::{CooperativeScalarType, Features};

use crate::base::units::Precision;
use crate::device::backend::wgpu::gpu::Gpu;
use crate::device::backend::wgpu::shader::wgsl;
use crate::device::backend::wgpu::unroll::unrolled;
use crate::domain::benchmark::gemm::Shape;
use crate::domain::record::ExecutionUnit;

/// A shader that builds on `gemm/block.wgsl`.
pub struct Design {
    pub name: String,
    pub units: ExecutionUnit,
    /// The rows and columns of the product that one workgroup works out.
    pub tile: [u32; 2],
    pub directives: &'static str,
    pub source: String,
}

/// A design for the vector units. Pairs are rows and columns.
#[derive(Clone, Copy)]
struct Tiling {
    threads: [u32; 2],
    /// What one thread keeps in registers.
    patch: [u32; 2],
    /// How much of the sum passes through workgroup memory at a time, if that is used.
    depth: Option<u32>,
}

/// The first is the one that is taken where there is no time to try them all.
const TILINGS: [Tiling; 5] = [
    // Large discrete GPUs have the registers for the most reuse.
    Tiling { threads: [16, 16], patch: [8, 8], depth: Some(16) },
    Tiling { threads: [16, 16], patch: [8, 4], depth: Some(16) },
    // Small GPUs, small products and fp64.
    Tiling { threads: [16, 16], patch: [4, 4], depth: Some(16) },
    // Devices whose cache is as good as their workgroup memory.
    Tiling { threads: [8, 8], patch: [8, 8], depth: None },
    Tiling { threads: [64, 1], patch: [4, 8], depth: None },
];
/// Quads between the lines of a slab in workgroup memory.
const PADDING: u32 = 2;
/// Multiplications that even software gets through at once.
const BRIEF_WORK: u64 = 1 << 28;

pub fn candidates(gpu: &Gpu, precision: Precision, shape: Shape) -> Vec<Design> {
    let limits = gpu.device.limits();
    let fitting = TILINGS.into_iter().filter(|tiling| tiling.fits(&limits, precision));
    let mut designs = cooperative_designs(gpu, precision, shape);
    designs.extend(fitting.map(|tiling| tiling.design(shape)));
    // On a skinny product a wide tile spends long on entries beyond the edge, and could never win.
    let least = designs.iter().map(|design| design.padded_work(shape)).min().unwrap_or_default();
    designs.retain(|design| design.padded_work(shape) <= (least / 2 * 3).max(BRIEF_WORK));
    designs
}

impl Design {
    /// Multiplications, with those for entries beyond the product's edge.
    fn padded_work(&self, Shape { m, n, k }: Shape) -> u64 {
        m.next_multiple_of(self.tile[0].into()) * n.next_multiple_of(self.tile[1].into()) * k
    }
}

fn pair(name: &str, [rows, columns]: [u32; 2]) -> String {
    format!("const {name} = vec2({rows}u, {columns}u);")
}

fn largest_group(limits: &wgpu::Limits) -> u32 {
    limits.max_compute_invocations_per_workgroup.min(limits.max_compute_workgroup_size_x)
}

impl Tiling {
    fn tile(&self) -> [u32; 2] {
        [0, 1].map(|axis| self.threads[axis] * self.patch[axis])
    }

    fn fits(&self, limits: &wgpu::Limits, precision: Precision) -> bool {
        /// Sums that take more would be spilled from the registers of any GPU.
        const MOST_PATCH_BYTES: u32 = 256;
        let sum_bytes = if precision == Precision::Fp64 { 8 } else { 4 };
        let slab_lines: u32 = self.tile().iter().map(|side| side + PADDING).sum();
        self.threads[0] * self.threads[1] <= largest_group(limits)
            && self.patch[0] * self.patch[1] * sum_bytes <= MOST_PATCH_BYTES
            && self.depth.unwrap_or(0) * slab_lines * sum_bytes <= limits.max_compute_workgroup_storage_size
    }

    fn design(&self, shape: Shape) -> Design {
        let (tile @ [rows, columns], [patch_rows, patch_columns]) = (self.tile(), self.patch);
        let loads =
            if shape.k.is_multiple_of(4) { wgsl!("gemm/vector_loads") } else { wgsl!("gemm/scalar_loads") };
        let (path, main) = match self.depth {
            Some(depth) => (
                format!("x{depth} tiles in workgroup memory"),
                format!(
                    "const DEPTH = {depth}u; const PADDING = {PADDING}u;\n{}",
                    wgsl!("gemm/shared_tiles")
                ),
            ),
            None => (" tiles in registers".into(), wgsl!("gemm/register_tiles").into()),
        };
        let constants = pair("THREADS", self.threads) + &pair("PATCH", self.patch);
        let fetches =
            tile.map(|side| side * self.depth.unwrap_or(0) / 4 / (self.threads[0] * self.threads[1]));
        let counts = [
            ("PATCH.x", patch_rows),
            ("PATCH.y", patch_columns),
            ("FETCHES.x", fetches[0]),
            ("FETCHES.y", fetches[1]),
        ];
        Design {
            name: format!("{rows}x{columns}{path}, {patch_rows}x{patch_columns} a thread"),
            units: ExecutionUnit::Vector,
            tile,
            directives: "",
            source: unrolled(&[&constants, loads, wgsl!("gemm/registers"), &main].join("\n"), &counts),
        }
    }
}

/// None unless the adapter has square fragments with fp32 sums, and they divide the shape.
fn cooperative_designs(gpu: &Gpu, precision: Precision, shape: Shape) -> Vec<Design> {
    let input = match precision {
        Precision::Fp32 => CooperativeScalarType::F32,
        Precision::Fp16 => CooperativeScalarType::F16,
        _ => return Vec::new(),
    };
    let suitable = gpu.matrices.iter().filter(|offer| {
        (offer.ab_type, offer.cr_type, offer.saturating_accumulation)
            == (input, CooperativeScalarType::F32, false)
            && [offer.n_size, offer.k_size] == [offer.m_size; 2]
            && [shape.m, shape.n, shape.k].iter().all(|side| side.is_multiple_of(offer.m_size.into()))
    });
    let is_enabled = gpu.has(Features::EXPERIMENTAL_COOPERATIVE_MATRIX | Features::SUBGROUP);
    let Some(side) = suitable.map(|offer| offer.m_size).max().filter(|_| is_enabled) else {
        return Vec::new();
    };
    let group = (4 * gpu.largest_subgroup).min(largest_group(&gpu.device.limits()));
    [[4, 4], [2, 2]].map(|patch| cooperative_design(side, patch, group)).into()
}

fn cooperative_design(side: u32, patch: [u32; 2], group: u32) -> Design {
    const PATCHES: [u32; 2] = [2, 2];
    let tile @ [rows, columns] = [0, 1].map(|axis| side * patch[axis] * PATCHES[axis]);
    let fragment = format!("coop_mat{side}x{side}");
    let definitions = format!(
        "const SIDE = {side}u; const GROUP = {group}u;
         alias Left = {fragment}<Input, A>; alias Right = {fragment}<Input, B>; alias Sums = {fragment}<Sum, C>;"
    );
    let counts = [("PATCH.x", patch[0]), ("PATCH.y", patch[1]), ("PATCH.x * PATCH.y", patch[0] * patch[1])];
    let main = unrolled(wgsl!("gemm/cooperative"), &counts);
    Design {
        name: format!("{rows}x{columns} tiles of {side}x{side} cooperative matrices"),
        units: ExecutionUnit::Matrix,
        tile,
        // The compiler cannot see that what depends on a subgroup's number is the same throughout it.
        directives: "enable wgpu_cooperative_matrix; diagnostic(off, derivative_uniformity);",
        source: [definitions, pair("PATCH", patch), pair("PATCHES", PATCHES), main].join("\n"),
    }
}
