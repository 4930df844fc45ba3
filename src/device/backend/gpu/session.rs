//! Open GPUs: their buffers, and kernels bound to them.

use std::ops::Range;
use std::rc::Rc;

use super::Runtime;
use super::checksum::Verifier;
use super::device::Gpu;
use super::gemm::{self, Blas};
use super::group::Group;
use super::launch::{Together, Work};
use super::memory::{DeviceMemory, HostMemory, Memory};
use super::stream::{self, Arrays};
use super::{reference, transfer};
use crate::base::units::{Bytes, Precision, Seconds};
use crate::device::backend::in_place::{self, Bound, Buffer, Kernel, Kernels, Operands, too_small};
use crate::device::backend::pattern::{Fill, Fp8Format, Sequence};
use crate::device::backend::reference::{Comparison, Reference};
use crate::device::backend::{
    Address, DType, Error, MemoryKernel, Op, Place, RankGroup, Result, SUM_SLOTS, Session, operand_sizes,
};
use crate::device::host::pci;
use crate::domain::benchmark::collective::Collective;
use crate::domain::benchmark::gemm::Shape;

/// `devices` are in rank order.
pub fn open(
    runtime: impl Runtime + 'static,
    devices: &[Address],
    timeout: Seconds,
) -> Result<Box<dyn Session>> {
    let node = match devices {
        [] => return Err(Error::Bug("no GPU to open".into())),
        [only] => only.pci.as_deref().and_then(pci::move_near),
        _ => None,
    };
    Ok(in_place::session(GpuSession {
        gpus: devices.iter().map(|device| Gpu::new(runtime.driver(device)?)).collect::<Result<_>>()?,
        runtime,
        placement: node.map_or("not bound to a NUMA node".into(), |node| format!("on NUMA node {node}")),
        timeout,
        state: State::default(),
    }))
}

struct GpuSession<R> {
    runtime: R,
    gpus: Vec<Rc<Gpu>>,
    /// Where host buffers lie, in words.
    placement: String,
    timeout: Seconds,
    state: State,
}

#[derive(Default)]
struct State {
    buffers: Vec<Memory>,
    blas: Option<Rc<dyn Blas>>,
    verifiers: Vec<Verifier>,
    /// Groups of this process's own GPUs, one of each size.
    groups: Vec<Rc<Group>>,
    /// The group that it has joined with other processes.
    joined: Option<Rc<Group>>,
}

impl<R: Runtime> GpuSession<R> {
    /// The kernels trust this check for every byte that they touch.
    fn memory(&self, buffer: Buffer, needed: Bytes) -> Result<&Memory> {
        self.state
            .buffers
            .get(buffer.0)
            .filter(|memory| memory.size() >= needed)
            .ok_or_else(|| too_small(buffer, needed))
    }

    fn on_device(&self, buffer: Buffer, needed: Bytes) -> Result<Rc<DeviceMemory>> {
        match self.memory(buffer, needed)? {
            Memory::Device(memory) => Ok(memory.clone()),
            Memory::Host(_) => Err(Error::Bug(format!("{buffer:?} is not on a GPU"))),
        }
    }

    fn all_on_device(&self, buffers: &[Buffer], words: u64) -> Result<Vec<Rc<DeviceMemory>>> {
        buffers.iter().map(|buffer| self.on_device(*buffer, Bytes(4) * words)).collect()
    }

    fn verifier(&mut self, gpu: &Rc<Gpu>) -> Result<&mut Verifier> {
        let verifiers = &mut self.state.verifiers;
        let place =
            verifiers.iter().position(|verifier| Rc::ptr_eq(verifier.gpu(), gpu)).unwrap_or(verifiers.len());
        if place == verifiers.len() {
            verifiers.push(Verifier::new(gpu)?);
        }
        Ok(&mut verifiers[place])
    }

    fn arrays(&self, inputs: &[Buffer], output: Buffer, output_words: u64, words: u64) -> Result<Arrays> {
        Ok(Arrays {
            inputs: self.all_on_device(inputs, words)?,
            output: self.on_device(output, Bytes(4) * output_words)?,
            words,
        })
    }

    fn gemm(&mut self, precision: Precision, shape: Shape, operands: &[Operands]) -> Result<Vec<Work>> {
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
            unopened => unopened.insert(self.runtime.blas(&self.gpus[0])?),
        };
        gemm::kernels(&self.gpus[0], blas.clone(), precision, shape, operands)
    }

    fn collective(&mut self, kind: Collective, ranks: u32, words: u64, set: &Operands) -> Result<Work> {
        let library = self.runtime.collectives()?;
        let [sent, received] = kind.words(ranks, words).map(|words| Bytes(4) * words);
        let resolve = |(from, to): (&Buffer, &Buffer)| {
            Ok([self.on_device(*from, sent)?, self.on_device(*to, received)?])
        };
        let buffers: Vec<_> = set.inputs.iter().zip(&set.outputs).map(resolve).collect::<Result<_>>()?;
        let fits = |group: &&Rc<Group>| (group.size, group.local.len()) == (ranks as usize, buffers.len());
        let group = match self.state.joined.iter().chain(&self.state.groups).find(fits) {
            Some(group) => group.clone(),
            None if buffers.len() != ranks as usize => return Err(Error::Bug("no group".into())),
            None => {
                let gpus: Vec<_> = buffers.iter().map(|[from, _]| from.gpu.clone()).collect();
                let group = Rc::new(Group::connect(library, &gpus, self.timeout)?);
                self.state.groups.push(group.clone());
                group
            }
        };
        let work =
            || Work::collective(group.clone(), kind, buffers.clone(), kind.count(ranks, words) as usize);
        if self.state.joined.is_none() {
            // The first launch makes the connections, which takes far longer than the work.
            Together::new(work(), &[]).time(1)?;
        }
        Ok(work())
    }

    fn candidates(&mut self, Bound { op, sets }: &Bound) -> Result<Vec<Work>> {
        let Operands { inputs, outputs } = &sets[0];
        match *op {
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
            Op::Copy { words, .. } => {
                let size = Bytes(4) * words;
                let (from, to) = (self.memory(inputs[0], size)?, self.memory(outputs[0], size)?);
                Ok(vec![transfer::copy(from.clone(), to.clone(), size.0 as usize, &self.placement)?])
            }
            Op::Collective { kind, ranks, words } => Ok(vec![self.collective(kind, ranks, words, &sets[0])?]),
        }
    }
}

impl<R: Runtime> in_place::Device for GpuSession<R> {
    fn allocate(&mut self, place: Place, size: Bytes) -> Result<Buffer> {
        let on_rank = |rank: u32| {
            let gpu = self
                .gpus
                .get(rank as usize)
                .ok_or_else(|| Error::Unsupported(format!("there is no GPU for rank {rank}")))?;
            match gpu.chip().isolation {
                Some(why) if rank > 0 => Err(Error::Unsupported(why.into())),
                _ => Ok(Memory::Device(Rc::new(DeviceMemory::new(gpu, size)?))),
            }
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
        let memory = |buffer: &Buffer| self.memory(*buffer, Bytes(4) * words).cloned();
        let mut all = buffers.iter().map(memory).collect::<Result<Vec<_>>>()?.into_iter().peekable();
        let mut checksums = Vec::new();
        while let Some(memory) = all.next() {
            match memory {
                Memory::Host(memory) => checksums.push(memory.checksum(words)?),
                Memory::Device(first) => {
                    // Neighbours on one GPU share a launch.
                    let (gpu, mut together) = (first.gpu.clone(), vec![first]);
                    let is_beside =
                        |next: &Memory| matches!(next, Memory::Device(next) if Rc::ptr_eq(&next.gpu, &gpu));
                    while let Some(Memory::Device(next)) = all.next_if(is_beside) {
                        together.push(next);
                    }
                    checksums.extend(self.verifier(&gpu)?.checksums(&together, words)?);
                }
            }
        }
        Ok(checksums)
    }

    fn spoil(&mut self, products: &[Buffer], size: Bytes) -> Result<()> {
        let products: Vec<_> =
            products.iter().map(|product| self.on_device(*product, size)).collect::<Result<_>>()?;
        // Products are on the first GPU, and their memory has room for a last word that is not whole.
        self.verifier(&self.gpus[0].clone())?.spoil(&products, size.0.div_ceil(4))
    }

    fn gemm_output(&mut self, precision: Precision) -> Result<DType> {
        self.runtime.gemm_output(self.gpus[0].chip(), precision)
    }

    fn fp8_format(&self) -> Fp8Format {
        self.runtime.fp8_format(self.gpus[0].chip())
    }

    /// Only the timed call has a choice of kernels.
    fn prepare(&mut self, together: &[Bound]) -> Kernels {
        let timed = self.candidates(&together[0])?;
        let first = |call: &Bound| {
            self.candidates(call)?.into_iter().next().map(Rc::new).ok_or(Error::unknown(call.op))
        };
        let beside = together[1..].iter().map(first).collect::<Result<Vec<_>>>()?;
        Ok(timed.into_iter().map(|work| Box::new(Together::new(work, &beside)) as Box<dyn Kernel>).collect())
    }

    fn unique_id(&mut self) -> Result<Vec<u8>> {
        self.runtime.collectives()?.unique_id()
    }

    fn join(&mut self, group: Option<&RankGroup>) -> Result<()> {
        let library = self.runtime.collectives()?;
        self.state.joined.take().and_then(Rc::into_inner).map(Group::leave).transpose()?;
        self.state.joined =
            group.map(|group| Group::join(library, &self.gpus[0], group).map(Rc::new)).transpose()?;
        Ok(())
    }
}
