//! Collectives, with sizes and bus bandwidth as nccl-tests defines them.

use serde::{Deserialize, Serialize};

use super::check::{INTEGER_DATA, Span};
use super::{Audit, Footprint, Output, Staged, WORD, Workload, Writing, filled};
use crate::base::units::Bytes;
use crate::device::backend::pattern::{Fill, Sequence};
use crate::device::backend::{Buffer, Error, Operation, Place, Result, Session};
use crate::domain::benchmark::Params;
use crate::domain::benchmark::collective;
use crate::domain::benchmark::collective::Collective;
use crate::domain::record::Work;

/// A rank's block is a whole number of these words: 16 bytes.
const BLOCK_UNIT: u64 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct CollectiveCase {
    pub kind: Collective,
    pub ranks: u32,
    pub words_per_rank: u64,
}

impl CollectiveCase {
    /// The largest case whose whole buffer is within `size`, or else the smallest that there is.
    pub fn sized(kind: Collective, ranks: u32, size: Bytes) -> Self {
        let units = size.0 / (WORD * BLOCK_UNIT * ranks.into()).0;
        Self { kind, ranks, words_per_rank: units.max(1) * BLOCK_UNIT }
    }

    /// What rank `rank` sends.
    pub(super) fn data(&self, rank: u32) -> Sequence {
        Sequence::random(1 + rank, self.ranks)
    }

    pub(super) fn expected(&self, rank: u32, buffer: Buffer) -> Vec<Span> {
        let block = self.words_per_rank;
        let span = |blocks: std::ops::Range<u32>, expected| Span {
            owner: format!("rank {rank}"),
            buffer,
            words: u64::from(blocks.start) * block..u64::from(blocks.end) * block,
            expected,
        };
        let sum = Sequence { terms: self.ranks, ..self.data(0) };
        let own_block = u64::from(rank) * block;
        let from_each =
            |skipped| (0..self.ranks).map(move |peer| span(peer..peer + 1, self.data(peer).skip(skipped)));
        match self.kind {
            Collective::AllReduce => vec![span(0..self.ranks, sum)],
            Collective::ReduceScatter => vec![span(0..1, sum.skip(own_block))],
            Collective::AllGather => from_each(0).collect(),
            _ => from_each(own_block).collect(),
        }
    }
}

impl Workload for CollectiveCase {
    fn params(&self) -> Params {
        let (bytes, ranks) = (Some(self.work().bytes), Some(self.ranks));
        Params::Collective(self.kind, collective::Params { bytes, ranks, ..Default::default() })
    }

    fn work(&self) -> Work {
        Work { bytes: WORD * self.words_per_rank * self.ranks.into(), ..Work::default() }
    }

    /// The bytes that cross one rank's link in each direction.
    fn counted(&self) -> f64 {
        let passes = if self.kind == Collective::AllReduce { 2.0 } else { 1.0 };
        passes * f64::from(self.ranks - 1) / f64::from(self.ranks) * self.work().bytes.0 as f64
    }

    fn footprint(&self) -> Footprint {
        let (sent, received) = self.kind.blocks(self.ranks.into());
        Footprint::on_device(WORD * self.words_per_rank * (sent + received))
    }

    fn stage(&self, session: &mut dyn Session) -> Result<Staged> {
        let Self { kind, ranks, words_per_rank } = *self;
        if ranks < 2 {
            return Err(Error::Unsupported("it needs two or more ranks".into()));
        }
        let (sent, received) = kind.blocks(ranks.into());
        let block = WORD * words_per_rank;
        let (mut send, mut receive, mut outputs) = (Vec::new(), Vec::new(), Vec::new());
        for rank in 0..ranks {
            let place = Place::Rank(rank);
            send.push(filled(session, place, block * sent, Fill::Sequence(self.data(rank)))?);
            let output = session.allocate(place, block * received)?;
            receive.push(output);
            outputs.push(Output { buffer: output, check: Box::new(self.expected(rank, output)) });
        }
        Ok(Staged {
            operation: Operation::Collective { kind, send, receive, words_per_rank },
            rotation: 1,
            data: INTEGER_DATA.into(),
            audit: Audit::new(outputs, block * received, Writing::Together),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bus_bytes_follow_the_factors_of_nccl_tests() {
        let counted = Collective::MEASURED.map(|kind| CollectiveCase::sized(kind, 8, Bytes(8192)).counted());
        assert_eq!(counted, [14_336.0, 7168.0, 7168.0, 7168.0]);
    }

    #[test]
    fn a_rank_s_share_is_rounded_down_to_sixteen_bytes() {
        let case = CollectiveCase::sized(Collective::AllGather, 3, Bytes(1000));
        assert_eq!(case.case().bytes(), Some(Bytes(960)));
    }
}
