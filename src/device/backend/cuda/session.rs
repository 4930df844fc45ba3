//! Open GPUs: their buffers, and kernels bound to them.

use std::ops::Range;
use std::rc::Rc;

use super::audit::Auditor;
use super::blas::Blas;
use super::gpu::Gpu;
use super::group::{Exchange, Group};
use super::libraries::Libraries;
use super::memory::{DeviceMemory, HostMemory, Memory};
use super::rank::Rank;
use super::recipe::Recipe;
use super::reference;
use super::stream::{self, Arrays};
use super::transfer::{self, Leg};
use crate::base::units::{Bytes, Precision, Seconds};
use crate::device::backend::RankGroup;
use crate::device::backend::in_place::{self, Bound, Buffer, Kernel, Kernels, Operands, too_small};
use crate::device::backend::operand_sizes;
use crate::device::backend::pattern::{Fill, Sequence};
use crate::device::backend::reference::{Comparison, Reference};
use crate::device::backend::{DType, Error, MemoryKernel, Op, Place, Result, SUM_SLOTS};
use crate::domain::benchmark::collective::Collective;
use crate::domain::benchmark::gemm::Shape;

pub struct CudaSession {
    /// In rank order.
    pub gpus: Vec<Rc<Gpu>>,
    pub libraries: Libraries,
    /// Where host buffers lie, in words.
    pub placement: String,
    pub timeout: Seconds,
    pub state: State,
}

#[derive(Default)]
pub struct State {
    buffers: Vec<Memory>,
    blas: Option<Rc<Blas>>,
    auditors: Vec<Auditor>,
    groups: Vec<Rc<Group>>,
    rank: Option<Rank>,
}

impl CudaSession {
    /// The kernels trust this check for every byte that they touch.
    fn memory(&self, buffer: Buffer, needed: Bytes) -> Result<&Memory> {
        self.state
            .buffers
            .get(buffer.0)
            .filter(|memory| memory.size() >= needed)
            .ok_or_else(|| too_small(buffer, needed))
    }

    pub fn on_device(&self, buffer: Buffer, needed: Bytes) -> Result<Rc<DeviceMemory>> {
        match self.memory(buffer, needed)? {
            Memory::Device(memory) => Ok(memory.clone()),
            Memory::Host(_) => Err(Error::Bug(format!("{buffer:?} is not on a GPU"))),
        }
    }

    fn all_on_device(&self, buffers: &[Buffer], words: u64) -> Result<Vec<Rc<DeviceMemory>>> {
        buffers.iter().map(|buffer| self.on_device(*buffer, Bytes(4) * words)).collect()
    }

    fn auditor(&mut self, gpu: &Rc<Gpu>) -> Result<&mut Auditor> {
        let auditors = &mut self.state.auditors;
        let place =
            auditors.iter().position(|auditor| Rc::ptr_eq(auditor.gpu(), gpu)).unwrap_or(auditors.len());
        if place == auditors.len() {
            auditors.push(Auditor::new(gpu)?);
        }
        Ok(&mut auditors[place])
    }

    fn arrays(&self, inputs: &[Buffer], output: Buffer, output_words: u64, words: u64) -> Result<Arrays> {
        Ok(Arrays {
            inputs: self.all_on_device(inputs, words)?,
            output: self.on_device(output, Bytes(4) * output_words)?,
            words,
        })
    }

    fn gemm(&mut self, precision: Precision, shape: Shape, operands: &[Operands]) -> Kernels {
        let sizes = operand_sizes(shape, precision, in_place::Device::gemm_output(self, precision)?);
        let resolve = |set: &Operands| {
            Ok([
                self.on_device(set.inputs[0], sizes[0])?,
                self.on_device(set.inputs[1], sizes[1])?,
                self.on_device(set.outputs[0], sizes[2])?,
            ])
        };
        let operands = operands.iter().map(resolve).collect::<Result<_>>()?;
        let blas = match &mut self.state.blas {
            Some(blas) => blas,
            unopened => unopened.insert(Rc::new(Blas::open(&self.gpus[0])?)),
        };
        blas.kernels(precision, shape, operands)
    }

    fn leg(&self, set: &Operands, words: u64) -> Result<Leg> {
        let size = Bytes(4) * words;
        Ok(Leg {
            from: self.memory(set.inputs[0], size)?.clone(),
            to: self.memory(set.outputs[0], size)?.clone(),
            size: size.0 as usize,
        })
    }

    fn collective(
        &mut self,
        kind: Collective,
        send: &[Buffer],
        receive: &[Buffer],
        words_per_rank: u64,
    ) -> Kernels {
        self.libraries.nccl.as_ref().map_err(|why| Error::Unavailable(why.clone()))?;
        let (sent, received) = kind.blocks(send.len() as u64);
        let send = self.all_on_device(send, sent * words_per_rank)?;
        let receive = self.all_on_device(receive, received * words_per_rank)?;
        let group = match self.state.groups.iter().find(|group| group.size() == send.len()) {
            Some(group) => group.clone(),
            None => {
                let gpus: Vec<_> = send.iter().map(|memory| memory.gpu.clone()).collect();
                let group = Rc::new(Group::open(&gpus, self.timeout)?);
                self.state.groups.push(group.clone());
                group
            }
        };
        let mut exchange = Exchange { group, kind, send, receive, words_per_rank: words_per_rank as usize };
        // The first launch makes the connections, which takes far longer than the work.
        exchange.time(1)?;
        Ok(vec![Box::new(exchange)])
    }
}

impl in_place::Device for CudaSession {
    fn allocate(&mut self, place: Place, size: Bytes) -> Result<Buffer> {
        let on_rank = |rank: u32| {
            let gpu = self
                .gpus
                .get(rank as usize)
                .ok_or_else(|| Error::Unsupported(format!("there is no GPU for rank {rank}")))?;
            if rank > 0 && gpu.properties.uuid.starts_with("MIG-") {
                return Err(Error::Unsupported(
                    "NCCL and peer copies do not work across MIG instances".into(),
                ));
            }
            Ok(Memory::Device(Rc::new(DeviceMemory::new(gpu, size)?)))
        };
        let memory = match place {
            Place::Device => on_rank(0)?,
            Place::Rank(rank) => on_rank(rank)?,
            Place::PinnedHost => Memory::Host(Rc::new(HostMemory::pinned(&self.gpus[0], size)?)),
            Place::PageableHost => Memory::Host(Rc::new(HostMemory::pageable(size)?)),
        };
        self.state.buffers.push(memory);
        Ok(Buffer(self.state.buffers.len() - 1))
    }

    fn release(&mut self) {
        self.state.buffers.clear();
    }

    fn fill(&mut self, buffer: Buffer, fill: &Fill) -> Result<()> {
        self.memory(buffer, Bytes(0))?.fill(fill)
    }

    fn read(&mut self, buffer: Buffer, offset: Bytes, into: &mut [u8]) -> Result<()> {
        self.memory(buffer, offset + Bytes(into.len() as u64))?.read(offset, into)
    }

    fn write(&mut self, buffer: Buffer, offset: Bytes, bytes: &[u8]) -> Result<()> {
        self.memory(buffer, offset + Bytes(bytes.len() as u64))?.write(offset, bytes)
    }

    fn count_matches(&mut self, buffer: Buffer, words: Range<u64>, expected: &Sequence) -> Result<u64> {
        self.memory(buffer, Bytes(4) * words.end)?.count_matches(words, expected)
    }

    fn compare(&mut self, product: Buffer, expected: &Reference) -> Result<Comparison> {
        let size = expected.output.size() * expected.shape.m * expected.shape.n;
        reference::compare(self.on_device(product, size)?.as_ref(), expected)
    }

    fn checksums(&mut self, buffers: &[Buffer], words: u64) -> Result<Vec<u32>> {
        let memory = |buffer: &Buffer| Ok((*buffer, self.memory(*buffer, Bytes(4) * words)?.clone()));
        let all: Vec<_> = buffers.iter().map(memory).collect::<Result<_>>()?;
        let mut checksums = Vec::new();
        for together in all.chunk_by(|(_, one), (_, next)| one.shares_a_gpu_with(next)) {
            match &together[0].1 {
                Memory::Host(memory) => checksums.push(memory.checksum(words)?),
                Memory::Device(first) => {
                    let buffers: Vec<_> = together.iter().map(|(buffer, _)| *buffer).collect();
                    let buffers = self.all_on_device(&buffers, words)?;
                    checksums.extend(self.auditor(&first.gpu)?.checksums(&buffers, words)?);
                }
            }
        }
        Ok(checksums)
    }

    fn spoil(&mut self, products: &[Buffer], size: Bytes) -> Result<()> {
        let products: Vec<_> =
            products.iter().map(|product| self.on_device(*product, size)).collect::<Result<_>>()?;
        // Products are on the first GPU, and their memory has room for a last word that is not whole.
        self.auditor(&self.gpus[0].clone())?.spoil(&products, size.0.div_ceil(4))
    }

    fn gemm_output(&mut self, precision: Precision) -> Result<DType> {
        let recipe = Recipe::new(precision, self.gpus[0].properties.capability)?;
        self.libraries.blas.as_ref().map_err(|why| Error::Unavailable(why.clone()))?;
        Ok(recipe.output)
    }

    fn prepare(&mut self, together: &[Bound]) -> Kernels {
        let (Bound { op, sets }, beside) = (&together[0], &together[1..]);
        let (inputs, outputs) = (&sets[0].inputs, &sets[0].outputs);
        match *op {
            Op::Copy { words, .. } if matches!(beside, [] | [Bound { op: Op::Copy { .. }, .. }]) => {
                let opposing = beside.first().map(|call| self.leg(&call.sets[0], words)).transpose()?;
                Ok(vec![transfer::kernel(self.leg(&sets[0], words)?, opposing, &self.placement)?])
            }
            _ if !beside.is_empty() => Err(Error::Unsupported("only copies run side by side".into())),
            Op::Gemm { precision, shape } => self.gemm(precision, shape, sets),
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
            Op::Collective { kind, ranks, words } if inputs.len() == 1 => {
                let rank = self.state.rank.as_ref().ok_or_else(|| Error::Bug("no group".into()))?;
                let [sent, received] = kind.words(ranks, words).map(|words| Bytes(4) * words);
                let buffers = [self.on_device(inputs[0], sent)?, self.on_device(outputs[0], received)?];
                Ok(vec![rank.kernel(kind, buffers, kind.count(ranks, words))])
            }
            Op::Collective { kind, ranks, words } if Collective::MEASURED.contains(&kind) => {
                self.collective(kind, inputs, outputs, words / u64::from(ranks))
            }
            op => Err(Error::unknown(op)),
        }
    }

    fn unique_id(&mut self) -> Result<Vec<u8>> {
        self.libraries.nccl.as_ref().map_err(|why| Error::Unavailable(why.clone()))?;
        super::nccl::unique_id()
    }

    fn join(&mut self, group: Option<&RankGroup>) -> Result<()> {
        self.libraries.nccl.as_ref().map_err(|why| Error::Unavailable(why.clone()))?;
        self.state.rank.take().map(Rank::leave).transpose()?;
        self.state.rank = group.map(|group| Rank::join(&self.gpus[0], group)).transpose()?;
        Ok(())
    }
}
