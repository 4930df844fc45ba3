//! Copies between host and device. Two-way traffic is reported one direction at a time.

use serde::{Deserialize, Serialize};

use super::check::{INTEGER_DATA, Span};
use super::{AnyCase, Effort, Footprint, Point, Prepared, Role, Sizes, Stage, Verifier, WORD, Workload};
use crate::base::units::Bytes;
use crate::device::backend::pattern::{Fill, Sequence};
use crate::device::backend::{Call, Op, Place, Result, Session};
use crate::domain::benchmark::transfer::{self, Direction, HostMemory};
use crate::domain::benchmark::{BenchmarkId, Params};
use crate::domain::record::{DeviceKind, Work};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct TransferCase {
    /// The direction that is timed.
    pub direction: Direction,
    /// Whether the other direction is busy meanwhile.
    pub two_way: bool,
    pub host_memory: HostMemory,
    pub words: u64,
}

const DIRECTIONS: [Direction; 2] = [Direction::H2d, Direction::D2h];
const SMALL_TRANSFER: Bytes = Bytes(64);

/// The points at which `direction` is timed.
fn one_way(sizes: &Sizes, direction: Direction, two_way: bool) -> Vec<Point> {
    let large = sizes.info.limits.large_transfer;
    let large = if sizes.options.effort == Effort::Quick { large.min(Bytes::mib(64)) } else { large };
    let case = |host_memory, size: Bytes| {
        AnyCase::Transfer(TransferCase { direction, two_way, host_memory, words: size.0 / WORD.0 })
    };
    let pinned = |size| case(HostMemory::Pinned, size);
    let large = sizes.large(large, pinned);
    let mut points = sizes.sweep(SMALL_TRANSFER, 4, !two_way, large, pinned);
    if !two_way && sizes.info.device.kind != DeviceKind::Cpu {
        points.push(Point { case: case(HostMemory::Pageable, large), role: Role::Sweep });
    }
    points
}

impl Workload for TransferCase {
    fn ids() -> Vec<BenchmarkId> {
        [transfer::Kind::H2d, transfer::Kind::D2h, transfer::Kind::Bidirectional]
            .map(BenchmarkId::Transfer)
            .into()
    }

    fn points(id: &BenchmarkId, sizes: &Sizes) -> Vec<Point> {
        match id {
            BenchmarkId::Transfer(transfer::Kind::H2d) => one_way(sizes, Direction::H2d, false),
            BenchmarkId::Transfer(transfer::Kind::D2h) => one_way(sizes, Direction::D2h, false),
            _ => DIRECTIONS.into_iter().flat_map(|direction| one_way(sizes, direction, true)).collect(),
        }
    }

    fn conformance_cases(_: u32) -> Vec<Self> {
        let sizes = [(1, HostMemory::Pinned), (65_537, HostMemory::Pinned), (1023, HostMemory::Pageable)];
        let cases = |(words, host_memory)| {
            DIRECTIONS
                .map(|direction| [false, true].map(|two_way| Self { direction, two_way, host_memory, words }))
        };
        sizes.into_iter().flat_map(cases).flatten().collect()
    }

    fn stage(&self) -> Stage {
        Stage::HostLink { then_together: !self.two_way }
    }

    fn params(&self) -> Params {
        let kind = match self.direction {
            _ if self.two_way => transfer::Kind::Bidirectional,
            Direction::H2d => transfer::Kind::H2d,
            Direction::D2h => transfer::Kind::D2h,
        };
        let (bytes, direction) = (Some(WORD * self.words), self.two_way.then_some(self.direction));
        Params::Transfer(kind, transfer::Params { bytes, direction, host_memory: Some(self.host_memory) })
    }

    fn work(&self) -> Work {
        Work { bytes: WORD * self.words, ..Work::default() }
    }

    fn footprint(&self) -> Footprint {
        let each_side = WORD * self.words * (1 + u64::from(self.two_way));
        Footprint { device: each_side, host: each_side }
    }

    fn set_up(&self, session: &mut dyn Session) -> Result<Prepared> {
        let Self { words, .. } = *self;
        let host = match self.host_memory {
            HostMemory::Pinned => Place::PinnedHost,
            HostMemory::Pageable => Place::PageableHost,
        };
        let (mut calls, mut checks) = (Vec::new(), Vec::new());
        let is_h2d = self.direction == Direction::H2d;
        for to_device in [is_h2d].into_iter().chain(self.two_way.then_some(!is_h2d)) {
            let (from, to, owner) = match to_device {
                true => (host, Place::Device, "the copy on the device"),
                false => (Place::Device, host, "the copy on the host"),
            };
            let data = Sequence::random(1 + u32::from(to_device), 1);
            let input = session.tensor(from, WORD * words, &Fill::Sequence(data))?;
            calls.push(Call::new(Op::Copy { to, words }, vec![input]));
            checks.push(Span::whole(owner, words, data));
        }
        Ok(Prepared { calls, data: INTEGER_DATA.into(), verifier: Verifier::new(checks, WORD * words) })
    }
}
