//! `intensity/`: one kernel at many arithmetic intensities, which traces the roofline.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumString};

use super::{Definition, Metric};
use crate::base::units::Bytes;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, EnumIter, EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum Kind {
    Fp32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Params {
    /// The size of one array or message.
    pub bytes: Option<Bytes>,
    /// Operations per byte of memory traffic.
    pub intensity: Option<f64>,
}

impl Definition for Kind {
    type Params = Params;

    const TITLE: &'static str = "Arithmetic";
    const ADDS_UP: bool = true;

    fn metric(self) -> Metric {
        Metric::Flops
    }

    fn spec_key(self) -> Option<String> {
        Some(format!("peak.{self}"))
    }

    fn bytes(params: &Params) -> Option<Bytes> {
        params.bytes
    }

    fn is_full_size(params: &Params, _: Option<f64>) -> bool {
        params.bytes.is_none_or(|bytes| bytes >= Bytes(32_000_000))
    }
}
