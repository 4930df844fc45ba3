//! Open adapters: their buffers, and kernels bound to them.

use std::ops::Range;
use std::rc::Rc;

use super::array::Array;
use super::gemm::{self, Design, Product};
use super::gpu::Gpu;
use super::memory::Memory;
use super::stream::{self, Arrays};
use super::{pattern, reference, staged, transfer};
use crate::base::units::{Bytes, Precision};
use crate::device::backend::in_place::Kernels;
use crate::device::backend::in_place::{self, Bound, Buffer, Operands, checksum_on_host, too_small};
use crate::device::backend::operand_sizes;
use crate::device::backend::pattern::{Fill, Sequence};
use crate::device::backend::reference::{Comparison, Reference};
use crate::device::backend::{DType, Error, MemoryKernel, Op, Place, Result, SUM_SLOTS};
use crate::domain::benchmark::collective::Collective;
use crate::domain::benchmark::gemm::Shape;

pub struct WgpuSession {
    /// In rank order, and never empty.
    gpus: Vec<Rc<Gpu>>,
    /// A GEMM shader that benches hold the candidates against.
    baseline: Option<Design>,
    buffers: Vec<Memory>,
}

impl WgpuSession {
    pub(super) fn new(gpus: Vec<Rc<Gpu>>, baseline: Option<Design>) -> Result<Self> {
        if gpus.is_empty() {
            return Err(Error::Device("there is no adapter to open".into()));
        }
        Ok(Self { gpus, baseline, buffers: Vec::new() })
    }

    /// The shaders trust this check for every byte that they touch.
    fn memory(&self, buffer: Buffer, needed: Bytes) -> Result<&Memory> {
        let memory = self.buffers.get(buffer.0).filter(|memory| memory.size() >= needed);
        memory.ok_or_else(|| too_small(buffer, needed))
    }

    fn on_device(&self, buffer: Buffer, needed: Bytes) -> Result<Rc<Array>> {
        match self.memory(buffer, needed)? {
            Memory::Device(array) => Ok(array.clone()),
            _ => Err(Error::Bug(format!("{buffer:?} is not on an adapter"))),
        }
    }

    fn all_on_device(&self, buffers: &[Buffer], words: u64) -> Result<Vec<Rc<Array>>> {
        buffers.iter().map(|buffer| self.on_device(*buffer, Bytes(4) * words)).collect()
    }

    fn arrays(&self, inputs: &[Buffer], output: Buffer, output_words: u64, words: u64) -> Result<Arrays> {
        let output = self.on_device(output, Bytes(4) * output_words)?;
        Ok(Arrays { inputs: self.all_on_device(inputs, words)?, output, words })
    }

    fn product(&self, precision: Precision, shape: Shape, operands: &[Operands]) -> Result<Product> {
        let [a, b, d] = operand_sizes(shape, precision, gemm::output(&self.gpus[0], precision)?);
        let resolve = |set: &Operands| {
            Ok([
                self.on_device(set.inputs[0], a)?,
                self.on_device(set.inputs[1], b)?,
                self.on_device(set.outputs[0], d)?,
            ])
        };
        Product::new(&self.gpus[0], precision, shape, operands.iter().map(resolve).collect::<Result<_>>()?)
    }
}

impl in_place::Device for WgpuSession {
    fn allocate(&mut self, place: Place, size: Bytes) -> Result<Buffer> {
        let on_rank = |rank: u32| {
            let gpu = self.gpus.get(rank as usize);
            let gpu =
                gpu.ok_or_else(|| Error::Unsupported(format!("there is no adapter for rank {rank}")))?;
            Ok(Memory::Device(Rc::new(Array::on_device(gpu, size)?)))
        };
        self.buffers.push(match place {
            Place::Device => on_rank(0)?,
            Place::Rank(rank) => on_rank(rank)?,
            Place::PinnedHost => Memory::Pinned(Rc::new(Array::pinned(&self.gpus[0], size)?)),
            Place::PageableHost => Memory::pageable(size)?,
        });
        Ok(Buffer(self.buffers.len() - 1))
    }

    fn release(&mut self) {
        self.buffers.clear();
    }

    fn fill(&mut self, buffer: Buffer, fill: &Fill) -> Result<()> {
        self.memory(buffer, Bytes(0))?.fill(fill)
    }

    fn read(&mut self, buffer: Buffer, offset: Bytes, into: &mut [u8]) -> Result<()> {
        self.memory(buffer, offset + Bytes(into.len() as u64))?.read(offset.0, into)
    }

    fn write(&mut self, buffer: Buffer, offset: Bytes, bytes: &[u8]) -> Result<()> {
        self.memory(buffer, offset + Bytes(bytes.len() as u64))?.write(offset.0, bytes)
    }

    fn count_matches(&mut self, buffer: Buffer, words: Range<u64>, expected: &Sequence) -> Result<u64> {
        self.memory(buffer, Bytes(4) * words.end)?.count_matches(words, expected)
    }

    fn compare(&mut self, product: Buffer, expected: &Reference) -> Result<Comparison> {
        let column = expected.output.size() * expected.shape.m;
        let product = self.on_device(product, column * expected.shape.n)?;
        product.keep_whole(column)?;
        reference::compare(&product, expected)
    }

    fn checksums(&mut self, buffers: &[Buffer], words: u64) -> Result<Vec<u32>> {
        let checksum = |buffer: &Buffer| match self.memory(*buffer, Bytes(4) * words)? {
            Memory::Device(array) => pattern::checksum(array, words),
            Memory::Pinned(_) | Memory::Pageable(_) => checksum_on_host(self, *buffer, words),
        };
        buffers.iter().map(checksum).collect()
    }

    fn gemm_output(&mut self, precision: Precision) -> Result<DType> {
        gemm::output(&self.gpus[0], precision)
    }

    fn prepare(&mut self, together: &[Bound]) -> Kernels {
        let (Bound { op, sets }, beside) = (&together[0], &together[1..]);
        let (inputs, outputs) = (&sets[0].inputs, &sets[0].outputs);
        match *op {
            _ if !beside.is_empty() => {
                Err(Error::Unsupported("wgpu's one queue cannot keep both directions busy".into()))
            }
            Op::Gemm { precision, shape } => {
                let product = self.product(precision, shape, sets)?;
                let mut kernels: Vec<_> =
                    self.baseline.iter().map(|design| product.kernel(design)).collect::<Result<_>>()?;
                kernels.extend(product.kernels()?);
                Ok(kernels)
            }
            Op::Memory { kernel, words, scalar } => {
                let output_words = if kernel == MemoryKernel::Read { SUM_SLOTS } else { words };
                stream::memory_kernels(kernel, &self.arrays(inputs, outputs[0], output_words, words)?, scalar)
            }
            Op::Intensity { words, flops, factor, term } => stream::intensity_kernels(
                &self.arrays(inputs, outputs[0], words, words)?,
                flops,
                factor,
                term,
            ),
            Op::Copy { words, .. } => {
                let size = Bytes(4) * words;
                let (from, to) = (self.memory(inputs[0], size)?, self.memory(outputs[0], size)?);
                Ok(vec![transfer::kernel(from.clone(), to.clone(), size)?])
            }
            Op::Collective { kind, ranks, words } if Collective::MEASURED.contains(&kind) => {
                let [sent, received] = kind.words(ranks, words);
                let (send, receive) =
                    (self.all_on_device(inputs, sent)?, self.all_on_device(outputs, received)?);
                Ok(vec![staged::collective(kind, &send, &receive, Bytes(4) * words / u64::from(ranks))])
            }
            op => Err(Error::unknown(op)),
        }
    }
}
