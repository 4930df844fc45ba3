//! Where the time of one optimizer step goes.

use serde::ser::{Serialize, Serializer};

use super::communication::Routes;
use super::layout::Layout;
use super::memory::{LocalParameters, candidate_stages};
use super::{Job, compute};
use crate::base::units::Seconds;

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    #[strum(to_string = "compute")]
    Compute,
    #[strum(to_string = "memory-bound work")]
    MemoryBound,
    #[strum(to_string = "tensor-parallel traffic")]
    TensorParallel,
    #[strum(to_string = "context-parallel traffic")]
    ContextParallel,
    #[strum(to_string = "expert-parallel traffic")]
    ExpertParallel,
    #[strum(to_string = "pipeline traffic")]
    PipelineParallel,
    #[strum(to_string = "data-parallel traffic")]
    DataParallel,
    #[strum(to_string = "pipeline bubble")]
    PipelineBubble,
    #[strum(to_string = "uneven stages")]
    UnevenStages,
    #[strum(to_string = "stragglers")]
    Stragglers,
}

/// The mean chip's time. Traffic counts only as far as it does not hide behind work.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Step(pub [(Part, Seconds); 10]);

impl Serialize for Step {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0)
    }
}

impl Step {
    pub fn new(job: &Job, layout: &Layout, routes: &Routes) -> Self {
        let (layer, head) = (compute::layer(job, layout), compute::head(job, layout));
        let [tensor, context, expert] = [Routes::tensor, Routes::context, Routes::expert]
            .map(|wait| wait(routes, job, layout, layer.total()));
        let whole_layer = layer.total() + tensor + context + expert;

        // From here on, of one micro batch on one stage.
        let (layers, stages) = (job.shape.layers, layout.pp);
        let mean = |of_layer: Seconds, of_head: Seconds| {
            (of_layer * layers as f64 + of_head) * (1.0 / stages as f64)
        };
        let usual = mean(whole_layer, head.total());
        let last = whole_layer * (layers / stages) as f64 + head.total();
        let slowest = last.0.max(whole_layer.0 * layers.div_ceil(stages) as f64);
        let pipeline = routes.pipeline(job, layout, usual);

        let held = candidate_stages(layout).map(|stage| LocalParameters::on_stage(job, layout, stage));
        let held = held.max_by(|one, other| one.total().total_cmp(&other.total())).expect("there is a stage");
        let (count, none) = (layout.micro_batches as f64, Seconds(0.0));
        let update = compute::update(job, layout, held);
        let mut step = Self([
            (Part::Compute, mean(layer.compute, head.compute) * count),
            (Part::MemoryBound, mean(layer.memory_bound, head.memory_bound) * count + update),
            (Part::TensorParallel, mean(tensor, none) * count),
            (Part::ContextParallel, mean(context, none) * count),
            (Part::ExpertParallel, mean(expert, none) * count),
            (Part::PipelineParallel, pipeline * count),
            (Part::DataParallel, routes.data(job, layout, held, usual + pipeline)),
            (Part::PipelineBubble, (usual + pipeline) * idle_micro_batches(layout)),
            (Part::UnevenStages, Seconds((slowest - usual.0).max(0.0)) * count),
            (Part::Stragglers, none),
        ]);
        let waiting = step.total() * (job.software.straggling * (job.chips as f64).log2());
        let [.., (_, stragglers)] = &mut step.0;
        *stragglers = waiting;
        step
    }

    pub fn total(&self) -> Seconds {
        Seconds(self.0.iter().map(|(_, time)| time.0).sum())
    }

    /// The parts that take any time, the longest first.
    pub fn longest_first(&self) -> Vec<(Part, Seconds)> {
        let mut parts: Vec<_> = self.0.into_iter().filter(|(_, time)| time.0 > 0.0).collect();
        parts.sort_by(|(_, one), (_, other)| other.0.total_cmp(&one.0));
        parts
    }
}

/// (p - 1) / v, and more where there are too few micro batches to fill the pipeline.
fn idle_micro_batches(layout: &Layout) -> f64 {
    let Layout { pp, virtual_stages: chunks, micro_batches, .. } = *layout;
    let slots = (micro_batches * chunks + pp - 1).max(pp * chunks + micro_batches - 1);
    (slots - micro_batches * chunks) as f64 / chunks as f64
}
