//! Open adapters: their buffers, and kernels bound to them.

use std::ops::Range;
use std::rc::Rc;

use super::array::Array;
use super::gemm::{self, Design, Product};
use super::gpu::Gpu;
use super::memory::Memory;
use super::stream::{self, Arrays};
use super::{Kernels, pattern, reference, staged, transfer};
use crate::base::units::{Bytes, Precision};
use crate::device::backend::operand_sizes;
use crate::device::backend::pattern::{Fill, Sequence};
use crate::device::backend::reference::{Comparison, Reference};
use crate::device::backend::{
    Buffer, DType, Error, GemmOperands, Kernel, MemoryKernel, Operation, Place, Result, SUM_SLOTS, Session,
    checksum_on_host, too_small,
};
use crate::device::telemetry::Watcher;
use crate::domain::benchmark::gemm::Shape;
use crate::domain::record::Telemetry;

pub struct WgpuSession {
    /// In rank order, and never empty.
    gpus: Vec<Rc<Gpu>>,
    watcher: Option<Rc<Watcher>>,
    buffers: Vec<Memory>,
}

impl WgpuSession {
    pub(super) fn new(gpus: Vec<Rc<Gpu>>, watcher: Option<Rc<Watcher>>) -> Result<Self> {
        if gpus.is_empty() {
            return Err(Error::Device("there is no adapter to open".into()));
        }
        Ok(Self { gpus, watcher, buffers: Vec::new() })
    }

    /// A GEMM by a shader that is none of the candidates, for benches to hold them against.
    pub fn gemm_by(
        &self,
        design: &Design,
        precision: Precision,
        shape: Shape,
        operands: &[GemmOperands],
    ) -> Result<Box<dyn Kernel>> {
        self.product(precision, shape, operands)?.kernel(design)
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

    fn product(&self, precision: Precision, shape: Shape, operands: &[GemmOperands]) -> Result<Product> {
        let [a, b, d] = operand_sizes(shape, precision, gemm::output(&self.gpus[0], precision)?);
        let resolve = |set: &GemmOperands| {
            Ok([self.on_device(set.a, a)?, self.on_device(set.b, b)?, self.on_device(set.d, d)?])
        };
        Product::new(&self.gpus[0], precision, shape, operands.iter().map(resolve).collect::<Result<_>>()?)
    }
}

impl Session for WgpuSession {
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

    fn prepare(&mut self, operation: &Operation) -> Kernels {
        match *operation {
            Operation::Gemm { precision, shape, ref operands } => {
                self.product(precision, shape, operands)?.kernels()
            }
            Operation::Stream { kernel, ref inputs, output, words, scalar } => {
                let output_words = if kernel == MemoryKernel::Read { SUM_SLOTS } else { words };
                let arrays = self.arrays(&inputs[..kernel.inputs()], output, output_words, words)?;
                stream::memory_kernels(kernel, &arrays, scalar)
            }
            Operation::Intensity { input, output, words, flops, factor, term } => {
                stream::intensity_kernels(&self.arrays(&[input], output, words, words)?, flops, factor, term)
            }
            Operation::Transfer { opposing: Some(_), .. } => {
                Err(Error::Unsupported("wgpu's one queue cannot keep both directions busy".into()))
            }
            Operation::Transfer { timed, opposing: None, words } => {
                let size = Bytes(4) * words;
                let (from, to) = (self.memory(timed.from, size)?, self.memory(timed.to, size)?);
                Ok(vec![transfer::kernel(from.clone(), to.clone(), size)?])
            }
            Operation::Collective { kind, ref send, ref receive, words_per_rank } => {
                let (sent, received) = kind.blocks(send.len() as u64);
                let send = self.all_on_device(send, sent * words_per_rank)?;
                let receive = self.all_on_device(receive, received * words_per_rank)?;
                Ok(vec![staged::collective(kind, &send, &receive, Bytes(4) * words_per_rank)])
            }
        }
    }

    fn start_telemetry(&mut self, ranks: &[u32]) {
        self.watcher.iter().for_each(|watcher| watcher.start_window(ranks));
    }

    fn finish_telemetry(&mut self) -> Telemetry {
        self.watcher.as_ref().map(|watcher| watcher.finish_window()).unwrap_or_default()
    }
}
