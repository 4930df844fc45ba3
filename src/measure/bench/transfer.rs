//! Copies between host and device. Two-way traffic is reported one direction at a time.

use serde::{Deserialize, Serialize};

use super::check::{INTEGER_DATA, Span};
use super::{Audit, Footprint, Staged, WORD, Workload, Writing, filled};
use crate::device::backend::pattern::{Fill, Sequence};
use crate::device::backend::{Operation, Place, Result, Route, Session};
use crate::domain::benchmark::Params;
use crate::domain::benchmark::transfer;
use crate::domain::benchmark::transfer::Direction;
use crate::domain::benchmark::transfer::HostMemory;
use crate::domain::record::Work;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct TransferCase {
    /// The direction that is timed.
    pub direction: Direction,
    /// Whether the other direction is busy meanwhile.
    pub two_way: bool,
    pub host_memory: HostMemory,
    pub words: u64,
}

impl Workload for TransferCase {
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

    fn stage(&self, session: &mut dyn Session) -> Result<Staged> {
        let host = match self.host_memory {
            HostMemory::Pinned => Place::PinnedHost,
            HostMemory::Pageable => Place::PageableHost,
        };
        let mut outputs = Vec::new();
        let mut route = |to_device: bool| -> Result<Route> {
            let (from, to, owner) = match to_device {
                true => (host, Place::Device, "the copy on the device"),
                false => (Place::Device, host, "the copy on the host"),
            };
            let data = Sequence::random(1 + u32::from(to_device), 1);
            let from = filled(session, from, WORD * self.words, Fill::Sequence(data))?;
            let to = session.allocate(to, WORD * self.words)?;
            outputs.push(Span::whole(owner, to, self.words, data).into_output());
            Ok(Route { from, to })
        };
        let timed = route(self.direction == Direction::H2d)?;
        let opposing = self.two_way.then(|| route(self.direction != Direction::H2d)).transpose()?;
        Ok(Staged {
            operation: Operation::Transfer { timed, opposing, words: self.words },
            rotation: 1,
            data: INTEGER_DATA.into(),
            audit: Audit::new(outputs, WORD * self.words, Writing::Together),
        })
    }
}
