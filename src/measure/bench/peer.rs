//! A copy from one device's memory to another's.

use serde::{Deserialize, Serialize};

use super::check::{INTEGER_DATA, Span};
use super::{AnyCase, Footprint, Point, Prepared, Role, Sizes, Stage, Verifier, WORD, Workload};
use crate::base::units::Bytes;
use crate::device::backend::pattern::{Fill, Sequence};
use crate::device::backend::{Call, Error, Op, Place, Result, Session};
use crate::domain::benchmark::{BenchmarkId, Params, transfer};
use crate::domain::record::Work;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PeerCase {
    /// Ranks.
    pub from: u32,
    pub to: u32,
    pub words: u64,
}

impl Workload for PeerCase {
    fn ids() -> Vec<BenchmarkId> {
        vec![transfer::P2P]
    }

    /// Every ordered pair; or, with one device, the one case that says why there is none.
    fn points(_: &BenchmarkId, sizes: &Sizes) -> Vec<Point> {
        let case = |from, to, size: Bytes| AnyCase::Peer(PeerCase { from, to, words: size.0 / WORD.0 });
        let size = sizes.large(sizes.info.limits.large_transfer, |size| case(0, 0, size));
        let pairs = (0..sizes.devices).flat_map(|from| (0..sizes.devices).map(move |to| (from, to)));
        let pairs = pairs.filter(|(from, to)| from != to || sizes.devices == 1);
        pairs.map(|(from, to)| Point { case: case(from, to, size), role: Role::Headline }).collect()
    }

    fn conformance_cases(ranks: u32) -> Vec<Self> {
        let last = ranks.saturating_sub(1);
        [(0, last, 65_537), (last, 0, 3)].map(|(from, to, words)| Self { from, to, words }).into()
    }

    fn stage(&self) -> Stage {
        Stage::BetweenDevices
    }

    fn params(&self) -> Params {
        let bytes = Some(WORD * self.words);
        Params::Transfer(transfer::Kind::P2p, transfer::Params { bytes, ..Default::default() })
    }

    fn ranks(&self) -> Vec<u32> {
        if self.from == self.to { vec![self.from] } else { vec![self.from, self.to] }
    }

    fn work(&self) -> Work {
        Work { bytes: WORD * self.words, ..Work::default() }
    }

    fn footprint(&self) -> Footprint {
        Footprint::on_device(WORD * self.words)
    }

    fn set_up(&self, session: &mut dyn Session) -> Result<Prepared> {
        let Self { from, to, words } = *self;
        if from == to {
            return Err(Error::Unsupported("it needs two devices".into()));
        }
        let data = Sequence::random(1, 1);
        let input = session.tensor(Place::Rank(from), WORD * words, &Fill::Sequence(data))?;
        Ok(Prepared {
            calls: vec![Call::new(Op::Copy { to: Place::Rank(to), words }, vec![input])],
            data: INTEGER_DATA.into(),
            verifier: Verifier::new(vec![Span::whole("the copy", words, data)], WORD * words),
        })
    }
}
