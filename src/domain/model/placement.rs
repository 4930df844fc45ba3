//! A model's operators under one chip's roofs.

use serde::Serialize;
use strum::VariantArray;

use super::{Form, Formats, Hardware, Limit, Model, Pass, Phase};
use crate::base::units::{Bytes, FlopRate, Flops, Intensity, Seconds};

/// What all three phases are worked out for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scenario {
    pub batch: u64,
    pub seq: u64,
    pub formats: Formats,
}

impl Scenario {
    pub fn pass(self, phase: Phase) -> Pass {
        Pass { phase, batch: self.batch, seq: self.seq, formats: self.formats }
    }
}

/// `flops`, `bytes` and `seconds` are for one pass through all its layers.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Placed {
    pub name: &'static str,
    pub phase: Phase,
    pub layers: u64,
    pub shape: Form,
    pub flops: Flops,
    pub bytes: Bytes,
    pub intensity: Intensity,
    pub bound: Limit,
    /// The height of one chip's roof at this intensity.
    pub attainable: FlopRate,
    pub seconds: Seconds,
    pub tile_utilization: Option<f64>,
}

/// Every operator of every phase. `tile` is the side of the matrix unit, where that is known.
pub fn place(model: &Model, scenario: Scenario, hardware: Hardware, tile: Option<u64>) -> Vec<Placed> {
    let of_phase = |phase| {
        model.operators(&scenario.pass(phase)).into_iter().map(move |operator| {
            let intensity = Intensity(operator.cost.flops / operator.cost.bytes);
            let (seconds, bound) = hardware.time(operator.cost);
            Placed {
                name: operator.name,
                phase,
                layers: operator.layers,
                shape: operator.form,
                flops: Flops(operator.cost.flops),
                bytes: Bytes(operator.cost.bytes.round() as u64),
                intensity,
                bound,
                attainable: if bound == Limit::Compute {
                    hardware.peak
                } else {
                    hardware.bandwidth * intensity
                },
                seconds,
                tile_utilization: tile.and_then(|tile| operator.form.tile_utilization(tile)),
            }
        })
    };
    Phase::VARIANTS.iter().copied().flat_map(of_phase).collect()
}
