//! `training/`: the speed of a training job, from its log.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumString};

use super::{Definition, Metric};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, EnumIter, EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum Kind {
    TokensPerChip,
    FlopsPerChip,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Params {
    /// How many chips shared the model's work.
    pub chips: Option<u32>,
    /// The tokens in one sequence.
    pub seq: Option<u64>,
    /// The precision that the model computes in, or that its weights are served in.
    pub precision: Option<String>,
    /// How the model's FLOPs were counted.
    pub convention: Option<String>,
}

impl Definition for Kind {
    type Params = Params;

    const TITLE: &'static str = "Training";

    fn metric(self) -> Metric {
        if self == Self::TokensPerChip { Metric::Tokens } else { Metric::Flops }
    }

    fn spec_key(self) -> Option<String> {
        (self == Self::FlopsPerChip).then(|| "peak.bf16".into())
    }
}
