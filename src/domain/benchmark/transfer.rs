//! `transfer/`: copies between the host and a device, and between two devices.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumString};

use super::{BenchmarkId, Definition, Metric};
use crate::base::units::Bytes;

pub const P2P: BenchmarkId = BenchmarkId::Transfer(Kind::P2p);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, EnumIter, EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum Kind {
    H2d,
    D2h,
    Bidirectional,
    P2p,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Params {
    /// The size of one array or message.
    pub bytes: Option<Bytes>,
    /// Which way of a two-way transfer was timed.
    pub direction: Option<Direction>,
    pub host_memory: Option<HostMemory>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Direction {
    H2d,
    D2h,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum HostMemory {
    Pinned,
    Pageable,
}

impl Definition for Kind {
    type Params = Params;

    const TITLE: &'static str = "Transfers";

    fn metric(self) -> Metric {
        Metric::Bandwidth
    }

    fn spec_key(self) -> Option<String> {
        Some(if self == Self::P2p { "chip_link" } else { "host_link" }.into())
    }

    fn bytes(params: &Params) -> Option<Bytes> {
        params.bytes
    }

    /// From bandwidthTest's default size on.
    fn is_full_size(params: &Params, _: Option<f64>) -> bool {
        params.bytes.is_none_or(|bytes| bytes >= Bytes(32_000_000))
    }
}
