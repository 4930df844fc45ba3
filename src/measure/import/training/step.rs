//! What every format is read into.

use crate::base::units::Precision;

/// One report of progress, which may be the average of the steps since the last.
#[derive(Clone, Copy, Debug, Default)]
pub struct Step {
    pub number: u64,
    /// Of one step.
    pub seconds: Option<f64>,
    /// When it was printed, in seconds since 1970.
    pub stamp: Option<f64>,
    /// Sequences in one step, over all devices.
    pub batch: Option<f64>,
    /// In one step, over all devices.
    pub tokens: Option<f64>,
    /// Likewise.
    pub flops: Option<f64>,
    /// Tokens per second of one device.
    pub token_rate: Option<f64>,
    /// FLOP/s of one device.
    pub flop_rate: Option<f64>,
    pub mfu: Option<f64>,
    /// A hash of the host and the rank that printed it.
    pub emitter: u64,
    /// Whether the program announced its start since the step before.
    pub follows_start: bool,
    /// Whether it is the mean of a whole run, warm-up and all.
    pub is_whole_run: bool,
}

/// What a log has said of its job so far.
#[derive(Clone, Debug, Default)]
pub struct JobInfo {
    pub devices: Option<u32>,
    /// A table may say that its `devices`, or its token rates, are those of whole chips.
    pub counts_chips: bool,
    pub has_rates_of_chips: bool,
    pub seq: Option<u32>,
    pub batch: Option<u32>,
    pub precision: Option<Precision>,
    pub chip: Option<String>,
    pub model: Option<String>,
    pub layers: Option<u32>,
    pub hidden: Option<u32>,
    /// Set at the start of training, and cleared by the next step.
    pub has_started: bool,
}

impl JobInfo {
    /// The model's name, or else its size.
    pub fn model(&self) -> Option<String> {
        self.model.clone().or_else(|| Some(format!("{} layers of {}", self.layers?, self.hidden?)))
    }
}

/// The reader of one program's lines.
pub trait Reader {
    /// The step that `line` reports, if any. Other lines may add to `info`.
    fn read(&mut self, line: &str, info: &mut JobInfo) -> Option<Step>;

    /// A step that only the whole log makes known.
    fn finish(&mut self, _info: &JobInfo) -> Option<Step> {
        None
    }

    /// What to tell the user if the log is this program's, but has no step.
    fn why_empty(&self) -> Option<&'static str> {
        None
    }
}

#[derive(Clone, Copy)]
pub struct Format {
    pub name: &'static str,
    /// How the program counts the FLOPs that it logs.
    pub convention: &'static str,
}
