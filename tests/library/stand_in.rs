//! A device with the CPU's memory, whose one kernel does whatever a test says.

use std::cell::RefCell;
use std::rc::Rc;

use roofmark::base::units::{Bytes, Precision, Seconds};
use roofmark::device::backend::in_place::{self, Bound, Buffer, Device, Kernels, Memory};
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
        let cpu = Box::new(kernels::cpu(emulated_avx512::isa(), 2, kernels::USUAL_CACHE));
        Self { cpu: Rc::new(RefCell::new(cpu)), launch: Rc::new(launch), gemm_output: None }
    }
}

impl Device for StandIn {
    fn allocate(&mut self, place: Place, size: Bytes, number: usize) -> Result<Rc<dyn Memory>> {
        self.cpu.borrow_mut().allocate(place, size, number)
    }

    fn compare(&mut self, product: &Buffer, reference: &Reference) -> Result<Comparison> {
        self.cpu.borrow_mut().compare(product, reference)
    }

    fn gemm_output(&mut self, precision: Precision) -> Result<DType> {
        self.gemm_output.map_or_else(|| self.cpu.borrow_mut().gemm_output(precision), Ok)
    }

    fn prepare(&mut self, operation: &[Bound]) -> Kernels {
        let (device, operation) = (self.clone(), operation.to_vec());
        let info = KernelInfo { name: "stand-in".into(), units: None, portable: false, timer: "none" };
        Ok(vec![in_place::kernel(info, move |launches| {
            (device.launch)(device.cpu.borrow_mut().as_mut(), &operation);
            // So slow, it says, that the runner launches it as seldom as it can.
            Ok(Seconds(10.0) * launches as f64)
        })])
    }
}
