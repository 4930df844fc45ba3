//! What training logs show beyond their rates.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::units::{FlopRate, Flops, Seconds, TokenRate};

/// One workload on one kind of chip. The record's one device stands for all of the chips.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Training {
    /// What wrote the logs.
    pub program: String,
    pub model: Option<String>,
    pub seq: Option<u32>,
    /// The precision whose peak the MFU is a share of.
    pub precision: String,
    pub peak: Option<FlopRate>,
    pub price: Option<ChipPrice>,
    /// One for each number of chips, the smallest first.
    pub runs: Vec<Run>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ChipPrice {
    pub amount: f64,
    pub currency: Option<String>,
    /// False for the price of buying it.
    pub is_hourly: bool,
}

/// A job at one size. Its counts of steps are of those that were logged.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(rename = "TrainingRun")]
pub struct Run {
    pub chips: Option<u32>,
    pub logs: u32,
    /// The sequences in a step: the median, where the batch ramps up.
    pub global_batch: Option<f64>,
    pub first_step: u64,
    pub last_step: u64,
    pub logged_steps: u64,
    /// Lines that repeat a step for another rank.
    pub duplicate_lines: u64,
    /// The last step of the first warm-up.
    pub warm_up_until: Option<u64>,
    /// After restarts too.
    pub warm_up_steps: u64,
    /// Steps that took under half of the median, and were left out.
    pub falsely_short_steps: u64,
    pub steady_steps: u64,
    /// Whether the log times only the whole run, so that the figures are its means.
    pub includes_warm_up: bool,
    pub step_seconds: Option<Seconds>,
    pub tokens_per_second_per_chip: TokenRate,
    pub flops_per_token: Option<Flops>,
    /// How `flops_per_token` was counted.
    pub convention: Option<String>,
    pub flops_per_chip: Option<FlopRate>,
    pub mfu: Option<f64>,
    /// What the log itself prints, against a peak of its own choice.
    pub logged_mfu: Option<f64>,
    /// At an hourly price, for each unit of its currency.
    pub tokens_per_dollar: Option<f64>,
    /// At a purchase price, likewise.
    pub tokens_per_second_per_dollar: Option<f64>,
    /// One less this run's tokens per second per chip over the smallest run's.
    pub scaling_loss: Option<f64>,
    pub goodput: Option<Goodput>,
    /// The first hundred.
    pub restarts: Vec<Restart>,
    pub timeline: Vec<StepTime>,
}

/// Where the time went, from the first logged step to the last. The five parts add up to `wall`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Goodput {
    /// `productive` over `wall`.
    pub share: f64,
    /// Whether time stamps are missing, so that time between steps may have gone unseen.
    pub is_upper_bound: bool,
    pub wall: Seconds,
    /// On steps that were kept.
    pub productive: Seconds,
    /// What warm-up steps took beyond steady ones.
    pub warm_up: Seconds,
    /// On steps that a restart threw away.
    pub repeated: Seconds,
    /// From the last step before each restart to the start of the first one after it.
    pub downtime: Seconds,
    /// Checkpoints, evaluation and other stalls.
    pub paused: Seconds,
    pub restarts: u64,
    pub repeated_steps: u64,
    pub pauses: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Restart {
    /// Its place in the timeline.
    pub position: u64,
    /// The first step that was logged after it.
    pub step: u64,
    /// The steps that it threw away.
    pub repeated: u64,
}

/// One logged step, or in a long log a stretch of them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StepTime {
    /// The step's number plus the steps that were repeated before it.
    pub position: u64,
    pub slowest: Seconds,
    /// The mean of those that are neither warm-up nor stalled.
    pub steady: Option<Seconds>,
}
