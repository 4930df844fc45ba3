//! `storage/`: one large file, written and read as a checkpoint is.

use strum::{Display, EnumIter, EnumString};

use super::{Definition, Metric};
use crate::base::units::Bytes;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, EnumIter, EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum Kind {
    Write,
    Read,
}

pub type Params = super::memory::Params;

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
