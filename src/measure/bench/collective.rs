//! Collectives, with sizes and bus bandwidth as nccl-tests defines them.

use serde::{Deserialize, Serialize};

use super::check::{INTEGER_DATA, Span};
use super::verifier::Check;
use super::{AnyCase, Effort, Footprint, Point, Prepared, Role, Sizes, Stage, Verifier, WORD, Workload};
use crate::base::units::Bytes;
use crate::device::backend::pattern::{Fill, Sequence};
use crate::device::backend::{Call, Error, Op, Place, Result, Session};
use crate::domain::benchmark::collective::{self, Collective};
use crate::domain::benchmark::{BenchmarkId, Params};
use crate::domain::record::Work;

/// A rank's block is a whole number of these words: 16 bytes.
const BLOCK_UNIT: u64 = 4;
/// The smallest message between processes: 8 bytes, from each rank where the buffer has a block for each.
const LEAST_COUNT: u64 = 2;
const SMALL_COLLECTIVE: Bytes = Bytes::kib(1);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct CollectiveCase {
    pub kind: Collective,
    pub ranks: u32,
    /// In the whole buffer.
    pub words: u64,
}

impl CollectiveCase {
    /// The largest case whose whole buffer is within `size`, or else the smallest that there is.
    pub fn sized(kind: Collective, ranks: u32, size: Bytes) -> Self {
        let unit = BLOCK_UNIT * u64::from(ranks);
        Self { kind, ranks, words: (size.0 / WORD.0 / unit).max(1) * unit }
    }

    /// The same for ranks that are processes, whose libraries take any count.
    pub fn between_processes(kind: Collective, ranks: u32, size: Bytes) -> Self {
        let count = kind.count(ranks, size.0 / WORD.0);
        let blocks = if kind.has_blocks() { ranks.into() } else { 1 };
        Self { kind, ranks, words: (count - count % BLOCK_UNIT).max(LEAST_COUNT) * blocks }
    }

    pub fn size(&self) -> Bytes {
        WORD * self.words
    }

    pub fn count(&self) -> u64 {
        self.kind.count(self.ranks, self.words)
    }

    pub fn is_smallest(&self) -> bool {
        self.count() == LEAST_COUNT
    }

    /// For the one rank in this process, at `position` in its group.
    pub fn set_up_rank(&self, session: &mut dyn Session, position: u32) -> Result<Prepared> {
        // A position in a group is not the rank in the job.
        self.set_up_ranks(session, [(position, Place::Device, "its output".into())].into_iter())
    }

    /// Each rank comes with its place, and its name for messages.
    fn set_up_ranks(
        &self,
        session: &mut dyn Session,
        own: impl Iterator<Item = (u32, Place, String)>,
    ) -> Result<Prepared> {
        let Self { kind, ranks, words } = *self;
        let [sent, received] = kind.words(ranks, words).map(|words| WORD * words);
        let (mut inputs, mut checks) = (Vec::new(), Vec::<Box<dyn Check>>::new());
        for (rank, place, name) in own {
            inputs.push(session.tensor(place, sent, &Fill::Sequence(self.data(rank)))?);
            checks.push(Box::new(self.expected(rank, &name)));
        }
        let calls = vec![Call::new(Op::Collective { kind, ranks, words }, inputs)];
        Ok(Prepared { calls, data: INTEGER_DATA.into(), verifier: Verifier::new(checks, received) })
    }

    /// What rank `rank` sends.
    fn data(&self, rank: u32) -> Sequence {
        Sequence::random(1 + rank, self.ranks)
    }

    fn expected(&self, rank: u32, owner: &str) -> Vec<Span> {
        let block = self.count();
        let span = |number: u32, expected| Span {
            owner: owner.into(),
            words: u64::from(number) * block..u64::from(number + 1) * block,
            expected,
        };
        let sum = Sequence { terms: self.ranks, ..self.data(0) };
        let own_block = u64::from(rank) * block;
        let from_each = |skipped| (0..self.ranks).map(move |peer| span(peer, self.data(peer).skip(skipped)));
        match self.kind {
            Collective::AllReduce => vec![span(0, sum)],
            Collective::ReduceScatter => vec![span(0, sum.skip(own_block))],
            Collective::AllGather => from_each(0).collect(),
            Collective::AllToAll => from_each(own_block).collect(),
            _ => vec![span(0, self.data(rank ^ 1))],
        }
    }
}

impl Workload for CollectiveCase {
    fn ids() -> Vec<BenchmarkId> {
        Collective::MEASURED.map(BenchmarkId::Collective).into()
    }

    fn points(id: &BenchmarkId, sizes: &Sizes) -> Vec<Point> {
        let BenchmarkId::Collective(kind) = *id else { return Vec::new() };
        let most = sizes.devices * sizes.info.limits.ranks;
        let case = |ranks, size| AnyCase::Collective(CollectiveCase::sized(kind, ranks, size));
        let large = sizes.large(sizes.info.limits.large_collective, |size| case(most, size));
        if most < 2 {
            return vec![Point { case: case(most, large), role: Role::Headline }];
        }
        let fewer = (1..).map(|power| 1 << power).take_while(|ranks| *ranks < most);
        let counts = fewer.filter(|_| sizes.options.effort != Effort::Quick).chain([most]);
        counts
            .flat_map(|ranks| sizes.sweep(SMALL_COLLECTIVE, 4, true, large, move |size| case(ranks, size)))
            .collect()
    }

    /// An odd number of ranks included.
    fn conformance_cases(most: u32) -> Vec<Self> {
        let mut counts = vec![2.min(most), 3.min(most), most];
        counts.dedup();
        let sized = |ranks| {
            [Bytes(1), Bytes(250_000)]
                .map(|size| Collective::MEASURED.map(|kind| Self::sized(kind, ranks, size)))
        };
        counts.into_iter().flat_map(sized).flatten().collect()
    }

    fn stage(&self) -> Stage {
        Stage::BetweenDevices
    }

    fn params(&self) -> Params {
        let (bytes, ranks) = (Some(self.work().bytes), Some(self.ranks));
        Params::Collective(self.kind, collective::Params { bytes, ranks, ..Default::default() })
    }

    fn work(&self) -> Work {
        Work { bytes: self.size(), ..Work::default() }
    }

    /// The bytes that cross one rank's link in each direction.
    fn counted(&self) -> f64 {
        self.kind.bus_factor(self.ranks) * self.size().0 as f64
    }

    fn footprint(&self) -> Footprint {
        Footprint::on_device(WORD * self.kind.words(self.ranks, self.words).iter().sum())
    }

    fn set_up(&self, session: &mut dyn Session) -> Result<Prepared> {
        if self.ranks < 2 {
            return Err(Error::Unsupported("it needs two or more ranks".into()));
        }
        let own = (0..self.ranks).map(|rank| (rank, Place::Rank(rank), format!("rank {rank}")));
        self.set_up_ranks(session, own)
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
    fn sizes_between_processes_are_those_of_nccl_tests() {
        let cases = |size| Collective::MEASURED.map(|kind| CollectiveCase::between_processes(kind, 8, size));
        assert_eq!(cases(Bytes(8192)).map(|case| case.counted()), [14_336.0, 7168.0, 7168.0, 7168.0]);
        assert_eq!(cases(Bytes(0)).map(|case| case.size().0), [8, 64, 64, 64]);
        assert_eq!(
            CollectiveCase::between_processes(Collective::SendReceive, 2, Bytes(1000)).counted(),
            992.0
        );
    }

    #[test]
    fn a_rank_s_share_is_rounded_down_to_sixteen_bytes() {
        let case = CollectiveCase::sized(Collective::AllGather, 3, Bytes(1000));
        assert_eq!(case.case().bytes(), Some(Bytes(960)));
    }
}
