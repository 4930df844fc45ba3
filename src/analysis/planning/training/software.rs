//! What training software makes of a chip's rates. docs/plan.md says how these were chosen.

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Software {
    /// A job's matrix products, as a share of the rate of one large GEMM on its own.
    pub gemm_share: f64,
    /// The same for fused attention, forward and backward.
    pub attention_share: f64,
    /// How often norms, residuals and activation functions move their data; 1 is fully fused.
    pub elementwise_trips: f64,
    /// The share of tensor, context and pipeline traffic that hides behind work.
    pub overlap: f64,
    /// The same for tokens on their way to and from experts.
    pub expert_overlap: f64,
    /// What waiting for the slowest chip adds to a step each time the chips double.
    pub straggling: f64,
}

impl Software {
    /// A well-run job on a mainstream framework.
    pub const TYPICAL: Self = Self {
        gemm_share: 0.82,
        attention_share: 0.5,
        elementwise_trips: 2.0,
        overlap: 0.5,
        expert_overlap: 0.0,
        straggling: 0.0025,
    };

    /// A vendor's recipe, tuned for one model on one machine.
    pub const TUNED: Self = Self {
        gemm_share: 0.87,
        attention_share: 0.7,
        elementwise_trips: 1.0,
        overlap: 0.75,
        expert_overlap: 0.75,
        ..Self::TYPICAL
    };
}

/// The share of the traffic of sharded data parallelism that hides behind work. The first layer's cannot.
pub const DATA_OVERLAP: f64 = 0.9;
/// The busiest chip's share of routed tokens, over an even share.
pub const EXPERT_IMBALANCE: f64 = 1.2;
