//! The memory test, and how much of a device's memory it takes.

use serde::{Deserialize, Serialize};

use super::{AnyCase, Footprint, Point, Prepared, Role, Sizes, Workload};
use crate::base::units::Bytes;
use crate::device::backend::{Error, Result, Session};
use crate::domain::benchmark::{BenchmarkId, Params, memory};
use crate::domain::record::{DeviceKind, Work};

pub const CELL: Bytes = Bytes(8);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct IntegrityCase {
    pub cells: u64,
}

impl IntegrityCase {
    pub fn size(self) -> Bytes {
        CELL * self.cells
    }
}

impl Workload for IntegrityCase {
    fn ids() -> Vec<BenchmarkId> {
        vec![memory::INTEGRITY]
    }

    fn points(id: &BenchmarkId, Sizes { options, info, .. }: &Sizes) -> Vec<Point> {
        let is_named = options.benchmarks.iter().any(|chosen| chosen.required && chosen.benchmark == *id);
        if info.device.kind != DeviceKind::Accelerator && !is_named {
            return Vec::new();
        }
        // The job that is using the device may be about to ask for more.
        let is_busy = info.device.state.as_ref().is_some_and(|state| state.in_use);
        let spare = info.limits.memory_capacity / if is_busy { 4 } else { 1 };
        let cells = (options.bytes.unwrap_or(spare).0 / CELL.0).max(1);
        vec![Point { case: AnyCase::Integrity(Self { cells }), role: Role::Headline }]
    }

    fn conformance_cases(_: u32) -> Vec<Self> {
        [1, 3, 1023, 65_537].map(|cells| Self { cells }).into()
    }

    fn params(&self) -> Params {
        Params::Memory(memory::Kind::Integrity, memory::Params { bytes: Some(self.size()) })
    }

    /// One pattern, written and read.
    fn work(&self) -> Work {
        Work { bytes: self.size() * 2, ..Work::default() }
    }

    fn footprint(&self) -> Footprint {
        Footprint::on_device(self.size())
    }

    fn set_up(&self, _: &mut dyn Session) -> Result<Prepared> {
        Err(Error::Bug("the memory test is a scan, and has no program to sample".into()))
    }
}
