//! Copies between the host and a device.

use std::cell::RefCell;
use std::rc::Rc;

use memmap2::MmapMut;

use super::array::{Array, CopyCommand};
use super::gpu::Gpu;
use super::memory::Pinned;
use super::staged;
use super::timer::{END, START, Timer};
use crate::base::units::{Bytes, Seconds};
use crate::device::backend::in_place::{Buffer, Kernel, Memory};
use crate::device::backend::{KernelInfo, Place, Result};

/// A tenth of a second's traffic on one lane of a slow bus.
const SUBMISSION: Bytes = Bytes::mib(64);
const MOST_COPIES_A_SUBMISSION: u64 = 4096;

/// Both ends hold `size` bytes.
pub fn kernel(from: &Buffer, to: &Buffer, size: Bytes) -> Result<Box<dyn Kernel>> {
    const PAGEABLE: &str = "pageable memory, through a staging buffer";
    let length = size.0 as usize;
    let copies = |from: &Array, to: &Array| Copies {
        gpu: from.gpu.clone(),
        launch: from.copies_to(to, size, SUBMISSION),
    };
    Ok(match (from.place, to.place) {
        (Place::PinnedHost, _) => Box::new(copies(&from.downcast::<Pinned>()?.0, &*to.downcast()?)),
        (_, Place::PinnedHost) => Box::new(copies(&*from.downcast()?, &to.downcast::<Pinned>()?.0)),
        (Place::PageableHost, _) => {
            let (from, to) = (from.downcast::<RefCell<MmapMut>>()?, to.downcast::<Array>()?);
            staged::on_host(PAGEABLE, move || to.write(Bytes(0), &from.borrow()[..length]))
        }
        (_, Place::PageableHost) => {
            let (from, to) = (from.downcast::<Array>()?, to.downcast::<RefCell<MmapMut>>()?);
            staged::on_host(PAGEABLE, move || from.read(Bytes(0), &mut to.borrow_mut()[..length]))
        }
        _ => staged::peer_copy(from.downcast()?, to.downcast()?, size),
    })
}

struct Copies {
    gpu: Rc<Gpu>,
    launch: Vec<CopyCommand>,
}

impl Kernel for Copies {
    fn describe(&self) -> KernelInfo {
        let timer = Timer::for_copies(&self.gpu).name();
        KernelInfo { name: "copy commands, mapped host memory".into(), units: None, portable: true, timer }
    }

    fn time(&mut self, launches: u64) -> Result<Seconds> {
        let timer = Timer::for_copies(&self.gpu);
        let largest = self.launch.iter().map(CopyCommand::size).max().unwrap_or(SUBMISSION);
        let at_once = (SUBMISSION.0 / largest.0).min(MOST_COPIES_A_SUBMISSION) as usize;
        let copies: Vec<_> = (0..launches).flat_map(|_| &self.launch).collect();
        let last = copies.len().saturating_sub(1) / at_once;
        let encode = |(number, copies): (usize, &[&CopyCommand])| {
            let mut encoder = self.gpu.encoder();
            if let Some(queries) = timer.queries().filter(|_| number == 0) {
                encoder.write_timestamp(queries, START);
            }
            copies.iter().for_each(|copy| copy.encode(&mut encoder));
            if let Some(queries) = timer.queries().filter(|_| number == last) {
                encoder.write_timestamp(queries, END);
            }
            encoder.finish()
        };
        timer.time(copies.chunks(at_once).enumerate().map(encode).collect())
    }
}
