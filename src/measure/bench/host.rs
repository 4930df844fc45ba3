//! The triad and the pointer chase on the host, with the cores and memory of one NUMA node.

use serde::{Deserialize, Serialize};
use strum::IntoEnumIterator;

use super::latency::LatencyCase;
use super::memory::MemoryCase;
use super::{AnyCase, Footprint, Point, Prepared, Role, Sizes, Stage, WORD, Workload};
use crate::base::units::Bytes;
use crate::device::backend::{MemoryKernel, Result, Session};
use crate::device::host::NumaNode;
use crate::domain::benchmark::{BenchmarkId, Params, host};
use crate::domain::record::Work;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct HostCase {
    node: Option<u32>,
    cores: u32,
    few_cores: bool,
    test: Test,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Test {
    Triad(MemoryCase),
    Latency(LatencyCase),
}

impl HostCase {
    fn test(&self) -> &dyn Workload {
        match &self.test {
            Test::Triad(case) => case,
            Test::Latency(case) => case,
        }
    }
}

/// Like nodes use as many cores as each other, though a few of one may be kept for the system.
fn triad_cores(node: &NumaNode, all: &[NumaNode]) -> u32 {
    let alike = all.iter().filter(|other| other.all_cores == node.all_cores && !other.has_few_cores());
    alike.map(NumaNode::cores).fold(node.cores(), usize::min) as u32
}

impl Workload for HostCase {
    fn ids() -> Vec<BenchmarkId> {
        host::Kind::iter().map(BenchmarkId::Host).collect()
    }

    fn points(id: &BenchmarkId, sizes: &Sizes) -> Vec<Point> {
        let triad = |size: Bytes| MemoryCase { kernel: MemoryKernel::Triad, words: size.0 / WORD.0 };
        let array = sizes.large(sizes.beyond_cache(), |size| AnyCase::Memory(triad(size)));
        let on = |node: &NumaNode| {
            let (cores, few_cores, test) = match id {
                BenchmarkId::Host(host::Kind::Triad) => {
                    (triad_cores(node, sizes.numa_nodes), node.has_few_cores(), Test::Triad(triad(array)))
                }
                _ => (1, false, Test::Latency(LatencyCase::sized(sizes))),
            };
            Point {
                case: AnyCase::Host(Self { node: node.number, cores, few_cores, test }),
                role: Role::Headline,
            }
        };
        sizes.numa_nodes.iter().map(on).collect()
    }

    /// Its kernels are those of `memory/`.
    fn conformance_cases(_: u32) -> Vec<Self> {
        Vec::new()
    }

    fn stage(&self) -> Stage {
        Stage::Host
    }

    fn params(&self) -> Params {
        let kind = if matches!(self.test, Test::Triad(_)) { host::Kind::Triad } else { host::Kind::Latency };
        let (bytes, few_cores) = (self.test().case().bytes(), self.few_cores.then_some(true));
        Params::Host(kind, host::Params { bytes, numa_node: self.node, cores: Some(self.cores), few_cores })
    }

    fn work(&self) -> Work {
        self.test().work()
    }

    fn counted(&self) -> f64 {
        self.test().counted()
    }

    fn footprint(&self) -> Footprint {
        self.test().footprint()
    }

    fn set_up(&self, session: &mut dyn Session) -> Result<Prepared> {
        session.confine(self.node, self.cores, self.footprint().device)?;
        self.test().set_up(session)
    }
}
