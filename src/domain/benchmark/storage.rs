//! `storage/`: one large file, written and read as a checkpoint is.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumString};

use super::{Definition, Metric};
use crate::base::units::Bytes;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, EnumIter, EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum Kind {
    Write,
    Read,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Params {
    /// The size of one array or message.
    pub bytes: Option<Bytes>,
}

impl Definition for Kind {
    type Params = Params;

    const TITLE: &'static str = "Storage";

    fn metric(self) -> Metric {
        Metric::Bandwidth
    }

    fn bytes(params: &Params) -> Option<Bytes> {
        params.bytes
    }
}
