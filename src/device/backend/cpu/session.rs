//! The CPU as an open device: its buffers, and kernels bound to them.

use std::ops::Range;

use super::block::Block;
use super::collective::Exchange;
use super::intensity::Recurrence;
use super::isa::{Arithmetic, Isa};
use super::stream::{Arrays, Walk};
use super::team::{Member, TIMER, Team};
use super::{Cpu, gemm, reference};
use crate::base::units::{Bytes, Precision, Seconds};
use crate::device::backend::in_place::{self, Bound, Buffer, Kernel, Kernels, Operands, too_small};
use crate::device::backend::operand_sizes;
use crate::device::backend::pattern::{self, Fill, POISON, Sequence};
use crate::device::backend::reference::{Comparison, Reference};
use crate::device::backend::{DType, Error, KernelInfo, MemoryKernel, Op, Place, Result, SUM_SLOTS};
use crate::domain::benchmark::collective::Collective;
use crate::domain::benchmark::gemm::Shape;
use crate::domain::record::Telemetry;

pub struct CpuSession {
    isa: Isa,
    team: Team,
    cores: usize,
    private_cache: Bytes,
    last_cache: Option<Bytes>,
    /// Each with the threads that fill it, and so decide where its pages lie.
    buffers: Vec<(Block, Team)>,
}

/// A kernel whose launch is the same call on every thread.
struct EachThread<F> {
    info: KernelInfo,
    team: Team,
    launch: F,
}

impl<F: Fn(&Member) + Sync> Kernel for EachThread<F> {
    fn describe(&self) -> KernelInfo {
        self.info.clone()
    }

    fn time(&mut self, launches: u64) -> Result<Seconds> {
        // Hidden from the optimiser, which could otherwise see that the launches repeat.
        self.team.time(|member| (0..launches).for_each(|_| (self.launch)(std::hint::black_box(member))))
    }
}

impl CpuSession {
    pub fn new(Cpu { isa, topology }: &Cpu) -> Self {
        let threads = topology.cpus.len() as u64;
        Self {
            isa: isa.clone(),
            team: Team::new(topology.cpus.clone()),
            cores: topology.cores,
            private_cache: topology.caches.get(1).map_or(Bytes::kib(512), |total| *total / threads),
            last_cache: topology.caches.last().copied(),
            buffers: Vec::new(),
        }
    }

    /// The kernels trust this check for every byte that they touch.
    fn block(&self, buffer: Buffer, needed: Bytes) -> Result<Block> {
        match self.buffers.get(buffer.0) {
            Some((block, _)) if block.size() as u64 >= needed.0 => Ok(block.clone()),
            _ => Err(too_small(buffer, needed)),
        }
    }

    fn words(&self, buffer: Buffer, words: u64) -> Result<Block> {
        self.block(buffer, Bytes(4) * words)
    }

    /// Ordinary stores would leave the cache full of dirty lines, for the next timed launch to write back.
    fn poison_past_cache(&self, block: &Block, owners: &Team) -> Result<()> {
        let (stream, walk) = (self.isa.stream, Walk { cursors: 1, past_cache: true, lookahead: 0 });
        owners.run(|member| {
            let scalar = f32::from_le_bytes([POISON; 4]);
            let arrays = Arrays { inputs: [block.start(); 2], output: block.start(), scalar };
            // SAFETY: shares lie inside the block and do not overlap, and no kernel is running.
            unsafe { stream(MemoryKernel::Write, walk, arrays, member.share_of_words(block.size() / 4)) }
        })?;
        Ok(())
    }

    /// By the threads that own the buffer, so that it stays in their caches.
    fn checksum(&self, buffer: Buffer, words: u64) -> Result<u32> {
        let block = self.words(buffer, words)?;
        let sums = self.buffers[buffer.0].1.run(|member| {
            let share = member.share_of_words(words as usize);
            // SAFETY: the size was checked, and no kernel is running.
            let words =
                unsafe { std::slice::from_raw_parts(block.start::<u32>().add(share.start), share.len()) };
            pattern::checksum(share.start as u64, words)
        })?;
        Ok(sums.into_iter().fold(0, u32::wrapping_add))
    }

    fn arithmetic(&self, precision: Precision) -> Result<&Arithmetic> {
        let found = self.isa.arithmetic.iter().find(|arithmetic| arithmetic.precision == precision);
        found.ok_or_else(|| {
            let is_arm = cfg!(target_arch = "aarch64");
            Error::Unsupported(match precision {
                Precision::Bf16 if is_arm => "the CPU lacks BF16".into(),
                Precision::Int8 if is_arm => "the CPU lacks DotProd".into(),
                Precision::Bf16 => "the CPU lacks AVX-512 BF16".into(),
                Precision::Int8 => "the CPU lacks VNNI".into(),
                _ => "the CPU back end has no such kernel".into(),
            })
        })
    }

    fn kernel(
        &self,
        team: &Team,
        name: String,
        launch: impl Fn(&Member) + Sync + 'static,
    ) -> Box<dyn Kernel> {
        let info = KernelInfo { name, units: None, portable: self.isa.portable, timer: TIMER };
        Box::new(EachThread { info, team: team.clone(), launch })
    }

    fn gemm(&mut self, precision: Precision, shape: Shape, operands: &[Operands]) -> Kernels {
        let [a, b, d] = operand_sizes(shape, precision, in_place::Device::gemm_output(self, precision)?);
        let blocks = |set: &Operands| {
            Ok([self.block(set.inputs[0], a)?, self.block(set.inputs[1], b)?, self.block(set.outputs[0], d)?])
        };
        let operands = operands.iter().map(blocks).collect::<Result<_>>()?;
        let problem =
            gemm::Problem { shape, operands, team: self.team.clone(), private_cache: self.private_cache };
        // SAFETY: an `Isa` holds only what this CPU runs, and the sizes were checked above.
        self.arithmetic(precision)?.tiles.iter().map(|build| unsafe { build(&problem) }).collect()
    }

    fn stream(
        &self,
        kernel: MemoryKernel,
        inputs: &[Buffer],
        output: Buffer,
        words: u64,
        scalar: f32,
    ) -> Kernels {
        let output = self.words(output, if kernel == MemoryKernel::Read { SUM_SLOTS } else { words })?;
        let mut blocks = [output.clone(), output.clone()];
        for (block, input) in blocks.iter_mut().zip(&inputs[..kernel.inputs()]) {
            *block = self.words(*input, words)?;
        }
        let candidate = |walk: Walk| {
            let (stream, inputs, output) = (self.isa.stream, blocks.clone(), output.clone());
            self.kernel(&self.team, format!("{}, {}", self.isa.name, walk.describe(kernel)), move |member| {
                let inputs = inputs.each_ref().map(|input| input.start::<f32>().cast_const());
                let arrays = Arrays { inputs, output: output.start(), scalar };
                // SAFETY: sizes were checked, shares do not overlap, and each thread has its own
                // cache line among the sum slots.
                unsafe {
                    let sum = stream(kernel, walk, arrays, member.share_of_words(words as usize));
                    if kernel == MemoryKernel::Read {
                        output.start::<u32>().add(32 * member.index % SUM_SLOTS as usize).write(sum);
                    }
                }
            })
        };
        Ok(Walk::candidates(kernel).into_iter().map(candidate).collect())
    }

    fn intensity(&self, set: &Operands, words: u64, recurrence: Recurrence) -> Result<Box<dyn Kernel>> {
        let (iterate, input, output) =
            (self.isa.iterate, self.words(set.inputs[0], words)?, self.words(set.outputs[0], words)?);
        let stores = if recurrence.past_cache { "non-temporal" } else { "cached" };
        Ok(self.kernel(&self.team, format!("{}, {stores} stores", self.isa.name), move |member| {
            // SAFETY: sizes were checked, and shares do not overlap.
            unsafe {
                iterate(recurrence, input.start(), output.start(), member.share_of_words(words as usize))
            }
        }))
    }

    /// There is no link to cross, so these are copies in host memory. With two routes, neighbouring
    /// threads take them in opposite order, and a launch lasts until both are done.
    fn transfer(&self, copies: &[Bound], words: u64) -> Kernels {
        let blocks =
            |set: &Operands| Ok((self.words(set.inputs[0], words)?, self.words(set.outputs[0], words)?));
        let routes: Vec<_> = copies.iter().map(|copy| blocks(&copy.sets[0])).collect::<Result<_>>()?;
        let candidate = |walk: Walk| {
            let (stream, routes) = (self.isa.stream, routes.clone());
            let name = format!("host copy, {}, {}", self.isa.name, walk.describe(MemoryKernel::Copy));
            self.kernel(&self.team, name, move |member| {
                for (from, to) in routes.iter().cycle().skip(member.index % 2).take(routes.len()) {
                    let arrays = Arrays { inputs: [from.start(); 2], output: to.start(), scalar: 0.0 };
                    // SAFETY: sizes were checked, and shares do not overlap.
                    unsafe {
                        stream(MemoryKernel::Copy, walk, arrays, member.share_of_words(words as usize))
                    };
                }
            })
        };
        Ok(Walk::candidates(MemoryKernel::Copy).into_iter().map(candidate).collect())
    }

    fn collective(
        &self,
        kind: Collective,
        send: &[Buffer],
        receive: &[Buffer],
        words_per_rank: u64,
    ) -> Kernels {
        let team = self.team.part(0..send.len())?;
        let (sent, received) = kind.blocks(send.len() as u64);
        let blocks = |buffers: &[Buffer], count: u64| -> Result<Vec<Block>> {
            buffers.iter().map(|buffer| self.words(*buffer, count * words_per_rank)).collect()
        };
        let (send, receive) = (blocks(send, sent)?, blocks(receive, received)?);
        let exchange = Exchange { kind, send, receive, words_per_rank: words_per_rank as usize };
        // SAFETY: sizes were checked, and the team has one thread for each rank.
        let launch = move |member: &Member| unsafe { exchange.run(member) };
        Ok(vec![self.kernel(&team, "pinned threads, shared memory".into(), launch)])
    }
}

impl in_place::Device for CpuSession {
    fn allocate(&mut self, place: Place, size: Bytes) -> Result<Buffer> {
        let owners = match place {
            Place::Rank(rank) => self.team.part(rank as usize..rank as usize + 1)?,
            Place::Device | Place::PinnedHost | Place::PageableHost => self.team.clone(),
        };
        self.buffers.push((Block::new(size, self.buffers.len())?, owners));
        Ok(Buffer(self.buffers.len() - 1))
    }

    fn release(&mut self) {
        self.buffers.clear();
    }

    fn fill(&mut self, buffer: Buffer, fill: &Fill) -> Result<()> {
        let block = self.block(buffer, Bytes(0))?;
        let outgrows_cache = self.last_cache.is_some_and(|cache| block.size() as u64 > cache.0);
        if matches!(fill, Fill::Poison) && outgrows_cache && block.size().is_multiple_of(4) {
            return self.poison_past_cache(&block, &self.buffers[buffer.0].1);
        }
        self.buffers[buffer.0].1.run(|member| {
            let share = member.share(block.size());
            // SAFETY: shares lie inside the block and do not overlap, and no kernel is running.
            let bytes =
                unsafe { std::slice::from_raw_parts_mut(block.start::<u8>().add(share.start), share.len()) };
            fill.write(share.start as u64, bytes);
        })?;
        Ok(())
    }

    fn read(&mut self, buffer: Buffer, offset: Bytes, into: &mut [u8]) -> Result<()> {
        let block = self.block(buffer, offset + Bytes(into.len() as u64))?;
        // SAFETY: the range was checked, and no kernel is running.
        unsafe {
            block.start::<u8>().add(offset.0 as usize).copy_to_nonoverlapping(into.as_mut_ptr(), into.len())
        };
        Ok(())
    }

    fn write(&mut self, buffer: Buffer, offset: Bytes, bytes: &[u8]) -> Result<()> {
        let block = self.block(buffer, offset + Bytes(bytes.len() as u64))?;
        // SAFETY: the range was checked, and no kernel is running.
        unsafe {
            block.start::<u8>().add(offset.0 as usize).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len())
        };
        Ok(())
    }

    fn count_matches(&mut self, buffer: Buffer, words: Range<u64>, expected: &Sequence) -> Result<u64> {
        let block = self.words(buffer, words.end)?;
        let counts = self.team.run(|member| {
            let share = member.share_of_words(words.end.saturating_sub(words.start) as usize);
            let first = block.start::<f32>().wrapping_add(words.start as usize + share.start);
            // SAFETY: the range was checked, and no kernel is running.
            expected
                .skip(share.start as u64)
                .count_matches(unsafe { std::slice::from_raw_parts(first, share.len()) })
        })?;
        Ok(counts.into_iter().sum())
    }

    fn compare(&mut self, product: Buffer, expected: &Reference) -> Result<Comparison> {
        let block = self.block(product, expected.output.size() * expected.shape.m * expected.shape.n)?;
        // SAFETY: these are the block's own bytes, and no kernel is running.
        reference::compare(&self.team, expected, unsafe {
            std::slice::from_raw_parts(block.start(), block.size())
        })
    }

    fn checksums(&mut self, buffers: &[Buffer], words: u64) -> Result<Vec<u32>> {
        buffers.iter().map(|buffer| self.checksum(*buffer, words)).collect()
    }

    fn gemm_output(&mut self, precision: Precision) -> Result<DType> {
        Ok(match self.arithmetic(precision)?.precision {
            Precision::Fp64 => DType::Fp64,
            Precision::Int8 => DType::Int32,
            _ => DType::Fp32,
        })
    }

    fn prepare(&mut self, together: &[Bound]) -> Kernels {
        let (Bound { op, sets }, beside) = (&together[0], &together[1..]);
        let (inputs, outputs) = (&sets[0].inputs, &sets[0].outputs);
        match *op {
            Op::Copy { words, .. } if beside.iter().all(|call| matches!(call.op, Op::Copy { .. })) => {
                self.transfer(together, words)
            }
            _ if !beside.is_empty() => Err(Error::Unsupported("a CPU runs one kernel at a time".into())),
            Op::Gemm { precision, shape } => self.gemm(precision, shape, sets),
            Op::Memory { kernel, words, scalar } => self.stream(kernel, inputs, outputs[0], words, scalar),
            Op::Intensity { words, flops, factor, term } => {
                let candidate = |past_cache| {
                    self.intensity(&sets[0], words, Recurrence { flops, factor, term, past_cache })
                };
                [true, false].into_iter().map(candidate).collect()
            }
            Op::Collective { kind, ranks, words } if Collective::MEASURED.contains(&kind) => {
                self.collective(kind, inputs, outputs, words / u64::from(ranks))
            }
            op => Err(Error::unknown(op)),
        }
    }

    fn observe(&mut self, sensed: Option<&mut Telemetry>) {
        let contention = self.team.take_contention();
        let clock =
            || self.isa.arithmetic.first()?.probe.clock(&self.team.part(0..self.cores).ok()?, 12).ok()?;
        if let Some(sensed) = sensed {
            (sensed.clock, sensed.contention) = (clock(), contention);
        }
    }
}
