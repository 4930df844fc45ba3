//! One result: what was run, how fast it went, and how that compares with the sheet.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::cluster::Tail;
use super::{Device, Severity, Telemetry};
use crate::base::stats;
use crate::base::units::{ByteRate, Bytes, Flops, Seconds, Watts};
use crate::domain::spec::{Floor, Spec};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Measurement {
    /// The benchmark, as in `gemm/bf16`.
    pub id: String,
    pub devices: Vec<String>,
    #[serde(default)]
    pub params: Params,
    /// The program that measured it.
    pub tool: Option<String>,
    pub status: Status,
    /// Why the status is not `ok`.
    pub reason: Option<String>,
    /// Whether the output of the timed work was compared with a reference and agreed.
    #[serde(default)]
    pub checked: bool,
    /// Whether this is the one result to quote for its id and devices.
    #[serde(default)]
    pub headline: bool,
    /// The unit of `value`, `best`, `samples` and `spec`.
    pub unit: String,
    /// The typical sustained rate.
    pub value: Option<f64>,
    pub statistic: Option<Statistic>,
    /// The burst rate: the fastest sample, those taken before the warm-up included.
    pub best: Option<f64>,
    /// The sustained samples, in order.
    #[serde(default, deserialize_with = "null_as_empty")]
    #[schemars(with = "Option<Vec<f64>>")]
    pub samples: Vec<f64>,
    /// Where the point was measured at several moments of the run, the median at each, in order. `value` is the
    /// middle one, and `samples` are its.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub visits: Vec<f64>,
    /// The time of one operation, which for a small message is its latency.
    pub seconds: Option<Seconds>,
    /// Only for the smallest message of a collective between processes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tail: Option<Tail>,
    /// For a collective, its size over its time; `value` is the bus bandwidth.
    pub algorithm_bandwidth: Option<ByteRate>,
    /// The bus bandwidth of the same collective with its output over its input, where a tool gives both.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub in_place: Option<ByteRate>,
    /// `value` over the power drawn meanwhile: operations or bytes per joule.
    pub per_watt: Option<f64>,
    /// What one operation is counted as.
    pub work: Option<Work>,
    /// The spread of the samples over their median: a robust coefficient of variation.
    pub noise: Option<f64>,
    /// Whether the median had settled when sampling stopped.
    pub converged: Option<bool>,
    pub method: Option<Method>,
    pub telemetry: Option<Telemetry>,
    pub spec: Option<f64>,
    /// The figure of the sheet that `spec` is, as in `peak.bf16`.
    pub spec_key: Option<String>,
    /// `value` over `spec`.
    pub ratio: Option<f64>,
    /// What `ratio` was held to, where a band applied.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub floor: Option<Floor>,
    pub verdict: Option<MeasurementVerdict>,
    /// What a reader needs in order to understand the ratio and the verdict.
    pub note: Option<String>,
}

fn null_as_empty<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Vec<f64>, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}

impl Measurement {
    /// The result of work that has passed its check, with the statistics of these rates.
    pub fn with_samples(self, samples: Vec<f64>) -> Self {
        Self {
            status: Status::Ok,
            checked: true,
            value: stats::median(&samples),
            statistic: Some(Statistic::Median),
            best: stats::maximum(samples.iter().copied()),
            noise: stats::noise(&samples),
            samples,
            ..self
        }
    }

    /// The part of the id before its slash: `gemm`.
    pub fn family(&self) -> &str {
        self.id.split('/').next().unwrap_or_default()
    }

    /// The part of the id after its slash: `bf16`.
    pub fn variant(&self) -> &str {
        self.id.split_once('/').map_or("", |(_, variant)| variant)
    }

    /// Whether a GEMM on narrow inputs did without the matrix units, and so has fp32's peak as its spec.
    pub fn is_held_to_vector_peak(&self) -> bool {
        self.variant() != "fp32" && self.spec_key.as_deref() == Some("peak.fp32")
    }

    pub const FAST_ACCUMULATION: &str =
        "runs without fast accumulation, which many published figures use, for up to 20% more";

    pub fn lacks_fast_accumulation(&self, device: &Device) -> bool {
        self.id == "gemm/fp8"
            && self.tool.as_deref() == Some("roofmark")
            && device.backend.as_deref() == Some("cuda")
    }

    /// The floor and the ceiling, if it was held to a band. A sheet's are for one node, and say nothing of a network.
    pub fn band_in(&self, sheet: &Spec) -> Option<(f64, f64)> {
        let own = sheet.bands.get(&self.id).filter(|_| self.params.span != Some(Span::Nodes));
        let floor = self.floor.map(|floor| floor.ratio).or(own.map(|band| band.floor))?;
        (self.verdict > Some(MeasurementVerdict::Unjudged))
            .then_some((floor, own.map_or(1.0, |band| band.ceiling)))
    }

    /// Makes its verdict no better than a finding of this severity allows.
    pub fn hold_to(&mut self, severity: Severity) {
        self.verdict = self.verdict.max(match severity {
            Severity::Info => None,
            Severity::Warn => Some(MeasurementVerdict::Warn),
            Severity::Incomplete => Some(MeasurementVerdict::Incomplete),
            Severity::Fail => Some(MeasurementVerdict::Fail),
        });
    }

    /// The rate, if there is one that may be quoted.
    pub fn rate(&self) -> Option<f64> {
        self.value.filter(|value| self.status == Status::Ok && *value > 0.0)
    }
}

/// The point of a benchmark that was measured. Only the keys that apply are present.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Params {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub m: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub n: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub k: Option<u64>,
    /// The size of one array or message.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes: Option<Bytes>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ranks: Option<u32>,
    /// Only where each rank is a process of a job that roofmark ran: how many there are.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub processes: Option<u32>,
    /// How many nodes those processes are on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nodes: Option<u32>,
    /// Operations per byte of memory traffic.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub intensity: Option<f64>,
    /// Which way of a two-way transfer was timed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub direction: Option<Direction>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host_memory: Option<HostMemory>,
    /// How many devices were copying at the same time, where this one was not alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub concurrent: Option<u32>,
    /// The power limit, at a point of a sweep of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub power_limit: Option<Watts>,
    /// Only where a collective is not known to stay on the links between chips.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub span: Option<Span>,
    /// How an imported result differs from its benchmark's usual form, as in `by kernel`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variant: Option<String>,
    /// The phase and operator of the model that has this GEMM shape, as in `prefill qkv_proj`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operator: Option<String>,
    /// The model that was trained or served, or whose GEMM shape this is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// How many requests were in flight.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub concurrency: Option<u32>,
    /// How many chips shared the model's work.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chips: Option<u32>,
    /// The tokens in one sequence.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seq: Option<u64>,
    /// Keys that this version does not know, kept as they are.
    #[serde(flatten)]
    pub other: BTreeMap<String, serde_json::Value>,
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

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Ok,
    /// This hardware, back end or device count cannot do it.
    Unsupported,
    /// It could have run, and did not.
    #[default]
    Skipped,
    WrongResult,
    Error,
    Timeout,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Statistic {
    Median,
    Mean,
    Best,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum MeasurementVerdict {
    Unjudged,
    Pass,
    Warn,
    /// Slow enough to fail, but perhaps through other work on the machine.
    Incomplete,
    Fail,
}

impl MeasurementVerdict {
    /// That of the finding which tells of it, if there is to be one.
    pub fn severity(self) -> Option<Severity> {
        match self {
            Self::Unjudged | Self::Pass => None,
            Self::Warn => Some(Severity::Warn),
            Self::Incomplete => Some(Severity::Incomplete),
            Self::Fail => Some(Severity::Fail),
        }
    }
}

/// The arithmetic and the traffic of one operation. A GEMM's bytes are its three matrices, once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Work {
    pub flops: Flops,
    pub bytes: Bytes,
}

/// How a result was obtained.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Method {
    /// The kernel that was timed: the fastest of the candidates.
    pub kernel: String,
    /// How many kernels were tried.
    pub candidates: u32,
    /// The arithmetic units that the kernel runs on, where the sheet tells them apart.
    pub units: Option<ExecutionUnit>,
    /// Whether the kernel is generic code, which can be slow on sound hardware.
    pub portable: bool,
    pub timer: String,
    /// The input data.
    pub data: String,
    /// How the output was checked.
    pub check: String,
    /// The time spent on checks between the timed batches, over that of the batches and the checks together.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check_share: Option<f64>,
    /// For a GEMM, the largest error that was seen in an entry, over the error that was allowed for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tolerance_used: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ExecutionUnit {
    Vector,
    Matrix,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Span {
    /// It crosses the network between nodes.
    Nodes,
    /// Its log does not say where the ranks ran.
    Unstated,
}
