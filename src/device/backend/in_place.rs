//! [`Session`] and [`Program`] for back ends whose kernels write into buffers that were allocated beforehand.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::ops::Range;
use std::rc::Rc;

use super::pattern::{self, Fill, Fp8Format, Sequence};
use super::reference::{Comparison, Reference};
use super::{
    Batch, Call, DType, Error, KernelInfo, Op, Place, Program, RankGroup, Reset, Result, Session, Signature,
    Tensor, Ticket, no_groups,
};
use crate::base::units::{Bytes, Precision, Seconds};
use crate::domain::record::Telemetry;

/// Memory of a [`Device`], valid until [`Device::release`].
pub use super::Tensor as Buffer;
pub type Kernels = Result<Vec<Box<dyn Kernel>>>;
/// Waits for queued launches, and gives their time.
pub type Pending = Box<dyn FnOnce() -> Result<Seconds>>;

/// A call with its outputs allocated.
#[derive(Clone, Debug)]
pub struct Bound {
    pub op: Op,
    /// Launch `n` of a batch takes the set `n % len`. Only a GEMM has several.
    pub sets: Vec<Operands>,
}

#[derive(Clone, Debug)]
pub struct Operands {
    pub inputs: Vec<Buffer>,
    pub outputs: Vec<Buffer>,
}

/// Every method returns only when its work has finished. Those named as in [`Session`] mean the same.
pub trait Device {
    /// Buffers are numbered from zero, in order.
    fn allocate(&mut self, place: Place, size: Bytes) -> Result<Buffer>;

    fn release(&mut self);

    fn fill(&mut self, buffer: Buffer, fill: &Fill) -> Result<()>;

    fn read(&mut self, buffer: Buffer, offset: Bytes, into: &mut [u8]) -> Result<()>;

    fn write(&mut self, buffer: Buffer, offset: Bytes, bytes: &[u8]) -> Result<()>;

    fn count_matches(&mut self, buffer: Buffer, words: Range<u64>, expected: &Sequence) -> Result<u64>;

    fn compare(&mut self, product: Buffer, reference: &Reference) -> Result<Comparison>;

    fn checksums(&mut self, buffers: &[Buffer], words: u64) -> Result<Vec<u32>> {
        buffers.iter().map(|buffer| checksum_on_host(self, *buffer, words)).collect()
    }

    /// [`Reset::EveryTile`] for these products.
    fn spoil(&mut self, products: &[Buffer], _size: Bytes) -> Result<()> {
        products.iter().try_for_each(|product| self.fill(*product, &Fill::Poison))
    }

    /// The type that a GEMM of this precision writes, or why there is no such GEMM.
    fn gemm_output(&mut self, precision: Precision) -> Result<DType>;

    fn fp8_format(&self) -> Fp8Format {
        Fp8Format::E4m3
    }

    /// See [`Session::compile`].
    fn prepare(&mut self, together: &[Bound]) -> Kernels;

    fn unique_id(&mut self) -> Result<Vec<u8>> {
        no_groups()
    }

    fn join(&mut self, _group: Option<&RankGroup>) -> Result<()> {
        no_groups()
    }

    fn observe(&mut self, _sensed: Option<&mut Telemetry>) {}
}

pub trait Kernel {
    fn describe(&self) -> KernelInfo;

    /// Queues the launches, waits once, and gives the time that they took on the device.
    fn time(&mut self, launches: u64) -> Result<Seconds>;

    /// The same without the wait, where the device has a queue.
    fn enqueue(&mut self, launches: u64) -> Result<Pending> {
        let time = self.time(launches)?;
        Ok(Box::new(move || Ok(time)))
    }
}

pub fn too_small(buffer: Buffer, needed: Bytes) -> Error {
    Error::Bug(format!("{buffer:?} does not hold {needed}"))
}

/// One of [`Device::checksums`], by reading everything back.
pub fn checksum_on_host(device: &mut (impl Device + ?Sized), buffer: Buffer, words: u64) -> Result<u32> {
    const PIECE: u64 = 1 << 20;
    let mut piece = vec![0u32; words.min(PIECE) as usize];
    (0..words).step_by(PIECE as usize).try_fold(0u32, |sum, first| {
        let piece = &mut piece[..(words - first).min(PIECE) as usize];
        device.read(buffer, Bytes(4 * first), bytemuck::cast_slice_mut(piece))?;
        Ok(sum.wrapping_add(pattern::checksum(first, piece)))
    })
}

pub fn session(device: impl Device + 'static) -> Box<dyn Session> {
    Box::new(InPlace { device: Rc::new(RefCell::new(device)), buffers: Vec::new() })
}

struct InPlace {
    device: Rc<RefCell<dyn Device>>,
    buffers: Vec<(Place, Bytes)>,
}

impl InPlace {
    fn allocate(&mut self, place: Place, size: Bytes) -> Result<Buffer> {
        let buffer = self.device.borrow_mut().allocate(place, size)?;
        self.buffers.push((place, size));
        Ok(buffer)
    }

    /// With the size of each output.
    fn bind(&mut self, Call { op, inputs, kept }: &Call) -> Result<(Bound, Bytes)> {
        let size = op.output_size(self.signature(*op)?.output);
        let set = |inputs: &Vec<Tensor>| {
            let places = match *op {
                Op::Copy { to, .. } => vec![to],
                Op::Collective { .. } => inputs.iter().map(|input| self.buffers[input.0].0).collect(),
                _ => vec![Place::Device],
            };
            let outputs =
                places.into_iter().map(|place| self.allocate(place, size)).collect::<Result<_>>()?;
            Ok(Operands { inputs: inputs.clone(), outputs })
        };
        let sets = inputs.iter().cycle().take(*kept as usize).map(set).collect::<Result<_>>()?;
        Ok((Bound { op: *op, sets }, size))
    }
}

impl Session for InPlace {
    fn signature(&mut self, op: Op) -> Result<Signature> {
        let mut device = self.device.borrow_mut();
        let output =
            if let Op::Gemm { precision, .. } = op { device.gemm_output(precision)? } else { DType::Fp32 };
        Ok(Signature { fp8: device.fp8_format(), output })
    }

    fn tensor(&mut self, at: Place, size: Bytes, data: &Fill) -> Result<Tensor> {
        let buffer = self.allocate(at, size)?;
        self.device.borrow_mut().fill(buffer, data)?;
        Ok(buffer)
    }

    fn compile(&mut self, together: &[Call]) -> Result<Vec<Box<dyn Program>>> {
        let calls: Rc<[_]> = together.iter().map(|call| self.bind(call)).collect::<Result<_>>()?;
        let bound: Vec<Bound> = calls.iter().map(|(call, _)| call.clone()).collect();
        let kernels = self.device.borrow_mut().prepare(&bound)?;
        let program = |kernel| -> Box<dyn Program> {
            Box::new(Candidate {
                queued: VecDeque::new(),
                kernel,
                calls: calls.clone(),
                device: self.device.clone(),
            })
        };
        Ok(kernels.into_iter().map(program).collect())
    }

    fn release(&mut self) {
        self.buffers.clear();
        self.device.borrow_mut().release();
    }

    fn read(&mut self, tensor: Tensor, offset: Bytes, into: &mut [u8]) -> Result<()> {
        self.device.borrow_mut().read(tensor, offset, into)
    }

    fn flipped(&mut self, tensor: Tensor, offset: Bytes, bits: u8) -> Result<Tensor> {
        let (place, size) = self.buffers[tensor.0];
        let mut bytes = vec![0; size.0 as usize];
        self.read(tensor, Bytes(0), &mut bytes)?;
        bytes[offset.0 as usize] ^= bits;
        let copy = self.allocate(place, size)?;
        self.device.borrow_mut().write(copy, Bytes(0), &bytes)?;
        Ok(copy)
    }

    fn count_matches(&mut self, tensor: Tensor, words: Range<u64>, expected: &Sequence) -> Result<u64> {
        self.device.borrow_mut().count_matches(tensor, words, expected)
    }

    fn compare(&mut self, product: Tensor, reference: &Reference) -> Result<Comparison> {
        self.device.borrow_mut().compare(product, reference)
    }

    fn checksums(&mut self, tensors: &[Tensor], words: u64) -> Result<Vec<u32>> {
        self.device.borrow_mut().checksums(tensors, words)
    }

    fn unique_id(&mut self) -> Result<Vec<u8>> {
        self.device.borrow_mut().unique_id()
    }

    fn join(&mut self, group: Option<&RankGroup>) -> Result<()> {
        self.device.borrow_mut().join(group)
    }

    fn observe(&mut self, sensed: Option<&mut Telemetry>) {
        self.device.borrow_mut().observe(sensed);
    }
}

/// The candidates for some calls share one set of outputs, which can be most of a device's memory.
struct Candidate {
    queued: VecDeque<Pending>,
    kernel: Box<dyn Kernel>,
    calls: Rc<[(Bound, Bytes)]>,
    device: Rc<RefCell<dyn Device>>,
}

impl Candidate {
    fn outputs(&self, launches: u64) -> Vec<Buffer> {
        let kept = (launches as usize).min(self.calls[0].0.sets.len());
        let of_launch =
            |launch| self.calls.iter().filter_map(move |(call, _)| call.sets.get::<usize>(launch));
        (0..kept).flat_map(of_launch).flat_map(|set| set.outputs.iter().copied()).collect()
    }
}

impl Program for Candidate {
    fn describe(&self) -> KernelInfo {
        self.kernel.describe()
    }

    fn reset_outputs(&mut self, launches: u64, extent: Reset) -> Result<Vec<Tensor>> {
        let mut device = self.device.borrow_mut();
        for (Bound { op, sets }, size) in self.calls.iter() {
            let written: Vec<_> =
                sets.iter().take(launches as usize).flat_map(|set| set.outputs.clone()).collect();
            match (op, extent) {
                (Op::Gemm { .. }, Reset::EveryTile) => device.spoil(&written, *size)?,
                _ => written.iter().try_for_each(|output| device.fill(*output, &op.blank()))?,
            }
        }
        Ok(self.outputs(launches))
    }

    fn enqueue(&mut self, launches: u64) -> Result<Ticket> {
        self.queued.push_back(self.kernel.enqueue(launches)?);
        Ok(Ticket { launches })
    }

    fn wait(&mut self, Ticket { launches }: Ticket) -> Result<Batch> {
        let pending =
            self.queued.pop_front().ok_or_else(|| Error::Bug("a wait with nothing queued".into()))?;
        Ok(Batch { launches, time: pending()?, outputs: self.outputs(launches) })
    }
}
