//! The FLOPs of training on one token, as the frameworks count them. Recomputation is never counted.

use serde::{Deserialize, Serialize};

use super::{Layer, Model};
use crate::base::units::Flops;

/// How attention is counted in a model's FLOPs, and so in its MFU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Convention {
    /// Not at all: 6N.
    #[serde(rename = "6n")]
    SixN,
    /// The half that a causal mask leaves: 6N + 6Lads.
    Causal,
    /// In full: 6N + 12Lads.
    Palm,
}

impl Convention {
    pub const ALL: [Self; 3] = [Self::SixN, Self::Causal, Self::Palm];

    pub fn name(self) -> &'static str {
        match self {
            Self::SixN => "6N",
            Self::Causal => "causal",
            Self::Palm => "PaLM",
        }
    }
}

impl Layer {
    /// Forward and backward, in sequences of `seq` tokens. A window bounds the length that is counted.
    pub fn training_flops_per_token(&self, convention: Convention, seq: u64) -> Flops {
        let share_of_attention = match convention {
            Convention::SixN => 0.0,
            Convention::Causal => 0.5,
            Convention::Palm => 1.0,
        };
        let keys = share_of_attention * self.visible(seq) as f64;
        let attention = keys * self.attention.flops_per_pair(self.attention.head_sizes());
        Flops(6.0 * self.active_parameters() as f64 + 3.0 * attention)
    }
}

impl Model {
    /// Forward and backward, in sequences of `seq` tokens.
    pub fn training_flops_per_token(&self, convention: Convention, seq: u64) -> Flops {
        let layers: f64 = self.sum(|layer| layer.training_flops_per_token(convention, seq).0);
        Flops(layers + 6.0 * self.head_parameters() as f64)
    }
}
