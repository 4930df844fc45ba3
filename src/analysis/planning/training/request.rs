//! What a user asks, and the job that it comes to once defaults are filled in.

use super::{Fixed, Job, Network, Shape, Software, Source, Terms};
use crate::analysis::planning::assumptions::{Assumptions, Origin};
use crate::base::units::Precision;
use crate::domain::model::Model;

/// A usual global batch, in tokens.
const USUAL_BATCH: u64 = 1 << 22;
/// A large cluster needs more: Llama 3 405B had this many tokens a chip in a step on 8,192 chips.
const USUAL_TOKENS_PER_CHIP: u64 = 2048;

pub struct Request {
    pub model: Model,
    pub source: Source,
    pub chips: u64,
    pub seq: Option<u64>,
    pub batch: Option<u64>,
    /// How gradients are accumulated and exchanged.
    pub gradients: Option<Precision>,
    pub fixed: Fixed,
    pub network: Network,
    pub terms: Terms,
}

impl Request {
    pub fn job(&self, assumptions: &mut Assumptions) -> anyhow::Result<Job> {
        let Self { model, source, chips, .. } = self;
        let count = |count: u64| count as f64;
        let seq =
            assumptions.choose("sequence length", &[(self.seq, Origin::Given)], model.usual_seq(), count);
        let shape = Shape::new(model, seq, source.linear.matrix_tile);
        self.fixed.check(&shape, *chips, seq)?;
        let usual = self.batch_for(*chips, seq);
        let batch = assumptions.choose("global batch", &[(self.batch, Origin::Given)], usual, count);
        let (gradients, origin) = Origin::given_or(self.gradients, Precision::Fp32);
        assumptions.note("gradients", None, gradients, origin);

        let capacity = source.linear.memory;
        if let Some(capacity) = capacity {
            let is_measured = source.record.as_ref().is_some_and(|(_, device)| device.memory.is_some());
            let origin = if is_measured { Origin::Measured } else { Origin::Sheet };
            assumptions.note("memory", Some(capacity.0 as f64), capacity, origin);
        }
        let job = Job {
            shape,
            chips: *chips,
            seq,
            batch,
            is_fp8: source.linear.precision == Precision::Fp8,
            gradient_bytes: gradients.size_of(1).0 as f64,
            rates: source.rates(assumptions),
            capacity,
            fabric: self.network.fabric(source, assumptions)?,
            software: Software::TYPICAL,
        };
        let Software { gemm_share, attention_share, overlap, .. } = job.software;
        let [gemm, attention, hidden] = [gemm_share, attention_share, overlap].map(|share| 100.0 * share);
        let text = format!("{gemm:.0}% of the GEMM rate, attention {attention:.0}%, overlap {hidden:.0}%");
        assumptions.note("typical software", None, text, Origin::Default);
        Ok(job)
    }

    /// The given batch, or a usual one that has the chips' odd factors, so that many layouts divide it.
    pub fn batch_for(&self, chips: u64, seq: u64) -> u64 {
        let least = USUAL_BATCH.max(USUAL_TOKENS_PER_CHIP * chips).div_ceil(seq);
        let micro_batch = self.fixed.micro_batch.unwrap_or(1);
        let unit = micro_batch * self.fixed.dp(chips).unwrap_or(chips >> chips.trailing_zeros()).max(1);
        self.batch.unwrap_or(unit * least.div_ceil(unit).next_power_of_two())
    }
}
