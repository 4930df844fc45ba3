//! `memory/`: the bandwidth, latency and integrity of a device's own memory.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumString};

use super::{BenchmarkId, Definition, Metric};
use crate::base::units::Bytes;

pub const LATENCY: BenchmarkId = BenchmarkId::Memory(Kind::Latency);
pub const INTEGRITY: BenchmarkId = BenchmarkId::Memory(Kind::Integrity);

/// roofmark runs the first six. The others come from the logs of STREAM and BabelStream.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, EnumIter, EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum Kind {
    Read,
    Write,
    Copy,
    Triad,
    Latency,
    Integrity,
    Add,
    Dot,
    Nstream,
    Scale,
}

impl BenchmarkId {
    /// Whether it tells how fast a device's memory can be streamed.
    pub fn is_memory_bandwidth(&self) -> bool {
        matches!(self, Self::Memory(_)) && ![LATENCY, INTEGRITY].contains(self)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Params {
    /// The size of one array or message.
    pub bytes: Option<Bytes>,
}

impl Definition for Kind {
    type Params = Params;

    const TITLE: &'static str = "Memory";
    const ADDS_UP: bool = true;

    fn metric(self) -> Metric {
        if self == Self::Latency { Metric::Latency } else { Metric::Bandwidth }
    }

    fn spec_key(self) -> Option<String> {
        BenchmarkId::Memory(self).is_memory_bandwidth().then(|| "memory_bandwidth".into())
    }

    fn bytes(params: &Params) -> Option<Bytes> {
        params.bytes
    }

    /// The tools that print no size have a large one by default.
    fn is_full_size(params: &Params, _: Option<f64>) -> bool {
        params.bytes.is_none_or(|bytes| bytes >= Bytes::mib(256))
    }
}
