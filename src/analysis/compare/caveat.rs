//! What a reader must know before trusting a comparison.

use serde::Serialize;

use crate::domain::record::Verdict;

#[derive(Clone, Debug, PartialEq, Hash, Serialize)]
#[serde(tag = "code", rename_all = "kebab-case")]
pub enum Caveat {
    /// `sides` holds each chip and what it ran with.
    Unlike {
        aspect: Aspect,
        benchmarks: Vec<String>,
        sides: Vec<(String, String)>,
    },
    /// A chip has only a best-of figure, so the others' bests were taken.
    BestOf {
        benchmarks: Vec<String>,
    },
    /// One of chip and baseline has only a best-of figure, and the other has none.
    BestAgainstSustained {
        chip: String,
        benchmarks: Vec<String>,
    },
    /// Of a chip's results, only those of the kind `kept` count.
    SetAside {
        chip: String,
        benchmarks: Vec<String>,
        kept: String,
    },
    NotShared {
        benchmarks: Vec<String>,
    },
    NothingShared,
    OneChip {
        chip: String,
    },
    NoResults {
        chip: String,
    },
    Unsound {
        chip: String,
        verdict: Verdict,
    },
    /// `findings` are the codes of those that put a load test's or a training job's figures in doubt.
    Doubted {
        chip: String,
        findings: Vec<String>,
    },
    /// Its devices' arithmetic and memory rates were added up.
    WholeChip {
        chip: String,
        devices: u32,
    },
    Unpriced {
        chips: Vec<String>,
    },
    PricedWithoutResults {
        chips: Vec<String>,
    },
    /// They have watts, if at all, of another kind than the rest.
    Unpowered {
        chips: Vec<String>,
    },
    /// Chips have watts, but no two of the same kind.
    MixedWatts,
    /// What the reader of a table assumed or left out.
    Table {
        message: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, strum::EnumIter)]
#[serde(rename_all = "kebab-case")]
pub enum Aspect {
    Precision,
    Shape,
    Ranks,
    Sla,
    Span,
    Backend,
    Tool,
}
