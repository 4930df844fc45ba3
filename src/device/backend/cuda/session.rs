//! Open GPUs: their buffers, and kernels bound to them.

use std::ops::Range;
use std::rc::Rc;

use super::audit::Auditor;
use super::blas::Blas;
use super::gpu::Gpu;
use super::group::{Exchange, Group};
use super::libraries::Libraries;
use super::memory::{DeviceMemory, HostMemory, Memory};
use super::recipe::Recipe;
use super::reference;
use super::stream::{self, Arrays};
use super::transfer::{self, Leg};
use crate::base::units::{Bytes, Precision, Seconds};
use crate::device::backend::operand_sizes;
use crate::device::backend::pattern::{Fill, Sequence};
use crate::device::backend::reference::{Comparison, Reference};
use crate::device::backend::{
    Buffer, DType, Error, GemmOperands, Kernel, MemoryKernel, Operation, Place, Result, Route, SUM_SLOTS,
    Session, too_small,
};
use crate::device::telemetry::Watcher;
use crate::domain::benchmark::collective::Collective;
use crate::domain::benchmark::gemm::Shape;
use crate::domain::record::Telemetry;

type Kernels = Result<Vec<Box<dyn Kernel>>>;

pub struct CudaSession {
    /// In rank order.
    pub gpus: Vec<Rc<Gpu>>,
    pub libraries: Libraries,
    pub watcher: Option<Rc<Watcher>>,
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

    fn gemm(&mut self, precision: Precision, shape: Shape, operands: &[GemmOperands]) -> Kernels {
        let sizes = operand_sizes(shape, precision, self.gemm_output(precision)?);
        let resolve = |set: &GemmOperands| {
            Ok([
                self.on_device(set.a, sizes[0])?,
                self.on_device(set.b, sizes[1])?,
                self.on_device(set.d, sizes[2])?,
            ])
        };
        let operands = operands.iter().map(resolve).collect::<Result<_>>()?;
        let blas = match &mut self.state.blas {
            Some(blas) => blas,
            unopened => unopened.insert(Rc::new(Blas::open(&self.gpus[0])?)),
        };
        blas.kernels(precision, shape, operands)
    }

    fn leg(&self, route: Route, words: u64) -> Result<Leg> {
        let size = Bytes(4) * words;
        Ok(Leg {
            from: self.memory(route.from, size)?.clone(),
            to: self.memory(route.to, size)?.clone(),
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

impl Session for CudaSession {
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

    fn prepare(&mut self, operation: &Operation) -> Kernels {
        match *operation {
            Operation::Gemm { precision, shape, ref operands } => self.gemm(precision, shape, operands),
            Operation::Stream { kernel, ref inputs, output, words, scalar } => {
                let output_words = if kernel == MemoryKernel::Read { SUM_SLOTS } else { words };
                stream::memory_kernels(
                    kernel,
                    &self.arrays(&inputs[..kernel.inputs()], output, output_words, words)?,
                    scalar,
                )
            }
            Operation::Intensity { input, output, words, flops, factor, term } => {
                stream::intensity_kernels(&self.arrays(&[input], output, words, words)?, flops, factor, term)
            }
            Operation::Transfer { timed, opposing, words } => {
                let opposing = opposing.map(|route| self.leg(route, words)).transpose()?;
                Ok(vec![transfer::kernel(self.leg(timed, words)?, opposing, &self.placement)?])
            }
            Operation::Collective { kind, ref send, ref receive, words_per_rank } => {
                self.collective(kind, send, receive, words_per_rank)
            }
        }
    }

    fn start_telemetry(&mut self, ranks: &[u32]) {
        if let Some(watcher) = &self.watcher {
            watcher.start_window(ranks);
        }
    }

    fn finish_telemetry(&mut self) -> Telemetry {
        self.watcher.as_ref().map(|watcher| watcher.finish_window()).unwrap_or_default()
    }
}
