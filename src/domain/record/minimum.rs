//! A floor that the user sets, as a contract does.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::domain::benchmark::{BenchmarkId, Metric};

/// What `--min gemm/bf16=700TFLOP/s` states.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Minimum {
    /// The benchmark, as in `gemm/bf16`.
    pub id: BenchmarkId,
    /// The worst `value` that passes.
    pub rate: f64,
    #[serde(rename = "unit")]
    pub metric: Metric,
}
