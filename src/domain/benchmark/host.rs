//! `host/`: the host's own memory, one NUMA node at a time.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumString};

use super::{Definition, Metric};
use crate::base::units::Bytes;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, EnumIter, EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum Kind {
    Triad,
    Latency,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Params {
    /// The size of one array or message.
    pub bytes: Option<Bytes>,
    /// The NUMA node whose cores and memory were used. Absent where the system names none.
    pub numa_node: Option<u32>,
    /// How many of the node's cores took part.
    pub cores: Option<u32>,
    /// `true` where those are too few of the node's cores to show what its memory can do.
    pub few_cores: Option<bool>,
}

impl Definition for Kind {
    type Params = Params;

    const TITLE: &'static str = "Host memory";

    fn metric(self) -> Metric {
        match self {
            Self::Triad => Metric::Bandwidth,
            Self::Latency => Metric::Latency,
        }
    }

    fn bytes(params: &Params) -> Option<Bytes> {
        params.bytes
    }
}
