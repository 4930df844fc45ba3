//! A device with the CPU's memory, whose one kernel does whatever a test says.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use roofmark::base::units::{Bytes, Precision, Seconds};
use roofmark::device::backend::in_place::{Bound, Buffer, Device, Kernel};
use roofmark::device::backend::pattern::{Fill, Sequence};
use roofmark::device::backend::reference::{Comparison, Reference};
use roofmark::device::backend::{DType, KernelInfo, Place, Result};

use crate::emulated_avx512;
use crate::kernels;

type Launch = dyn Fn(&mut dyn Device, &[Bound]);

#[derive(Clone)]
pub struct StandIn {
    cpu: Rc<RefCell<Box<dyn Device>>>,
    launch: Rc<Launch>,
    /// Replaces the CPU's answer, for products that the test works out itself.
    pub gemm_output: Option<DType>,
}

impl StandIn {
    pub fn new(launch: impl Fn(&mut dyn Device, &[Bound]) + 'static) -> Self {
        let cpu = Box::new(kernels::cpu(emulated_avx512::isa(), 2, kernels::USUAL_CACHE).device());
        Self { cpu: Rc::new(RefCell::new(cpu)), launch: Rc::new(launch), gemm_output: None }
    }
}

impl Device for StandIn {
    fn allocate(&mut self, place: Place, size: Bytes) -> Result<Buffer> {
        self.cpu.borrow_mut().allocate(place, size)
    }

    fn release(&mut self) {
        self.cpu.borrow_mut().release();
    }

    fn fill(&mut self, buffer: Buffer, fill: &Fill) -> Result<()> {
        self.cpu.borrow_mut().fill(buffer, fill)
    }

    fn read(&mut self, buffer: Buffer, offset: Bytes, into: &mut [u8]) -> Result<()> {
        self.cpu.borrow_mut().read(buffer, offset, into)
    }

    fn write(&mut self, buffer: Buffer, offset: Bytes, bytes: &[u8]) -> Result<()> {
        self.cpu.borrow_mut().write(buffer, offset, bytes)
    }

    fn count_matches(&mut self, buffer: Buffer, words: Range<u64>, expected: &Sequence) -> Result<u64> {
        self.cpu.borrow_mut().count_matches(buffer, words, expected)
    }

    fn compare(&mut self, product: Buffer, reference: &Reference) -> Result<Comparison> {
        self.cpu.borrow_mut().compare(product, reference)
    }

    fn gemm_output(&mut self, precision: Precision) -> Result<DType> {
        self.gemm_output.map_or_else(|| self.cpu.borrow_mut().gemm_output(precision), Ok)
    }

    fn prepare(&mut self, operation: &[Bound]) -> Result<Vec<Box<dyn Kernel>>> {
        Ok(vec![Box::new(Prepared(self.clone(), operation.to_vec()))])
    }
}

struct Prepared(StandIn, Vec<Bound>);

impl Kernel for Prepared {
    fn describe(&self) -> KernelInfo {
        KernelInfo { name: "stand-in".into(), units: None, portable: false, timer: "none" }
    }

    /// So slow, it says, that the runner launches it as seldom as it can.
    fn time(&mut self, launches: u64) -> Result<Seconds> {
        let Self(device, operation) = self;
        (device.launch)(device.cpu.borrow_mut().as_mut(), operation);
        Ok(Seconds(10.0) * launches as f64)
    }
}
