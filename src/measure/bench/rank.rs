//! One rank's part in an exchange between processes: its buffers, what it counts as, and its check.

use serde::{Deserialize, Serialize};

use super::check::{INTEGER_DATA, Span};
use super::{Audit, CollectiveCase, Output, WORD, Workload, Writing, filled};
use crate::base::units::Bytes;
use crate::device::backend::pattern::{Fill, Sequence};
use crate::device::backend::{Buffer, Place, Result, Session, Traffic};
use crate::domain::benchmark::collective::Collective;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct RankCase {
    pub traffic: Traffic,
    pub ranks: u32,
    /// The words of a block; of the whole buffer in an all-reduce or a swap.
    pub count: u64,
}

pub struct StagedRank {
    /// To send, and to receive into.
    pub buffers: [Buffer; 2],
    pub data: &'static str,
    pub audit: Audit,
}

impl RankCase {
    /// The smallest message: 8 bytes, from each rank where the buffer has a block for each.
    const LEAST_COUNT: u64 = 2;

    /// The largest case whose whole buffer is within `size`, or else the smallest that there is.
    pub fn sized(traffic: Traffic, ranks: u32, size: Bytes) -> Self {
        let one = Self { traffic, ranks, count: 1 };
        let count = size.0 / one.size().0;
        Self { count: (count - count % 4).max(Self::LEAST_COUNT), ..one }
    }

    /// The size of the whole buffer, as nccl-tests defines it.
    pub fn size(&self) -> Bytes {
        let (sent, received) = self.traffic.blocks(self.ranks);
        WORD * self.count * sent.max(received)
    }

    pub fn is_smallest(&self) -> bool {
        self.count == Self::LEAST_COUNT
    }

    /// The bytes that cross one rank's link in each direction.
    pub fn counted(&self) -> f64 {
        let size = self.size().0 as f64;
        match self.traffic {
            Traffic::Collective(kind) => {
                let case = self.as_collective(kind);
                size * case.counted() / case.work().bytes.0 as f64
            }
            Traffic::Swap => size,
        }
    }

    fn as_collective(&self, kind: Collective) -> CollectiveCase {
        CollectiveCase { kind, ranks: self.ranks, words_per_rank: self.count }
    }

    /// Allocates the buffers of the rank at `position`, and fills its input.
    pub fn stage(&self, session: &mut dyn Session, position: u32) -> Result<StagedRank> {
        let data = |position| self.as_collective(Collective::AllReduce).data(position);
        let (sent, received) = self.traffic.blocks(self.ranks);
        let send = filled(session, Place::Device, WORD * self.count * sent, Fill::Sequence(data(position)))?;
        let size = WORD * self.count * received;
        let receive = filled(session, Place::Device, size, Fill::Poison)?;
        let whole = |expected| vec![Span::whole("", receive, self.count, expected)];
        let mut spans = match self.traffic {
            Traffic::Swap => whole(data(position ^ 1)),
            Traffic::Collective(Collective::AllReduce) => whole(Sequence { terms: self.ranks, ..data(0) }),
            Traffic::Collective(kind) => self.as_collective(kind).expected(position, receive),
        };
        // A place in a group is not the rank in the job.
        spans.iter_mut().for_each(|span| span.owner = "its output".into());
        let audit =
            Audit::new(vec![Output { buffer: receive, check: Box::new(spans) }], size, Writing::Together);
        Ok(StagedRank { buffers: [send, receive], data: INTEGER_DATA, audit })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_and_bus_bytes_are_those_of_nccl_tests() {
        let cases =
            |size| Collective::MEASURED.map(|kind| RankCase::sized(Traffic::Collective(kind), 8, size));
        assert_eq!(cases(Bytes(8192)).map(|case| case.counted()), [14_336.0, 7168.0, 7168.0, 7168.0]);
        assert_eq!(cases(Bytes(0)).map(|case| case.size().0), [8, 64, 64, 64]);
        assert_eq!(RankCase::sized(Traffic::Swap, 2, Bytes(1000)).counted(), 992.0);
    }
}
