//! Memory latency: the time of one load whose address comes from the load before it.

use serde::{Deserialize, Serialize};

use super::verifier::Check;
use super::{AnyCase, Footprint, Point, Prepared, Role, Sizes, Verifier, WORD, Workload};
use crate::base::units::Bytes;
use crate::device::backend::chain::{Chain, LINK_WORDS};
use crate::device::backend::pattern::Fill;
use crate::device::backend::{Call, Error, Op, Place, Result, Session, Tensor};
use crate::domain::benchmark::{BenchmarkId, Params, memory};
use crate::domain::record::Work;

/// Enough to dwarf a launch. It is odd, so that no walk is a whole number of cycles.
const HOPS: u32 = 4095;
const LINK: Bytes = Bytes(WORD.0 * LINK_WORDS);
/// One thread reaches only its own part of the caches, and a larger table would time the page tables.
const LARGEST_TABLE: Bytes = Bytes::gib(2);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct LatencyCase {
    /// A power of two.
    pub links: u64,
}

impl LatencyCase {
    /// The largest table within `size`.
    fn within(size: Bytes) -> Self {
        Self { links: 1 << (size.0 / LINK.0).clamp(1, 1 << 32).ilog2() }
    }

    pub(super) fn sized(sizes: &Sizes) -> Self {
        let wanted = Bytes(sizes.beyond_cache().0.next_power_of_two()).clamp(Bytes::mib(256), LARGEST_TABLE);
        Self::within(sizes.large(wanted, |size| AnyCase::Latency(Self::within(size))))
    }
}

impl Workload for LatencyCase {
    fn ids() -> Vec<BenchmarkId> {
        vec![memory::LATENCY]
    }

    fn points(_: &BenchmarkId, sizes: &Sizes) -> Vec<Point> {
        vec![Point { case: AnyCase::Latency(Self::sized(sizes)), role: Role::Headline }]
    }

    fn conformance_cases(_: u32) -> Vec<Self> {
        [1, 2, 64, 8192].map(|links| Self { links }).into()
    }

    fn params(&self) -> Params {
        Params::Memory(memory::Kind::Latency, memory::Params { bytes: Some(LINK * self.links) })
    }

    fn work(&self) -> Work {
        Work { bytes: WORD * u64::from(HOPS), ..Work::default() }
    }

    fn counted(&self) -> f64 {
        HOPS.into()
    }

    fn footprint(&self) -> Footprint {
        Footprint::on_device(LINK * self.links)
    }

    fn set_up(&self, session: &mut dyn Session) -> Result<Prepared> {
        let chain = Chain { links: self.links };
        let op = Op::Chase { chain, hops: HOPS };
        session.signature(op)?;
        let table = session.tensor(Place::Device, op.input_size(0), &Fill::Chain(chain))?;
        let end = End((0..HOPS).fold(0, |link, _| chain.next(link)));
        Ok(Prepared {
            calls: vec![Call::new(op, vec![table])],
            data: format!("one cycle through links of {LINK}, in a scrambled order"),
            verifier: Verifier::new(vec![Box::new(end)], WORD),
        })
    }
}

/// The link at which a walk must end, worked out without the table.
struct End(u32);

impl Check for End {
    fn describe(&self) -> String {
        "the end of the walk, which depends on every link".into()
    }

    fn verify(&self, session: &mut dyn Session, output: Tensor) -> Result<Option<f64>> {
        let mut bytes = [0; 4];
        session.read(output, Bytes(0), &mut bytes)?;
        match u32::from_le_bytes(bytes) {
            found if found == self.0 => Ok(None),
            u32::MAX => Err(Error::WrongResult("the end of the walk was never written".into())),
            found => Err(Error::WrongResult(format!("the walk ended at link {found}, not at {}", self.0))),
        }
    }
}
