//! How much of a square matrix unit a model's shapes fill.
//!
//! Only the sides that the model fixes count. Tokens stream through the unit, however many they are.

use super::{Form, Operator};

/// A side that is no multiple of the tile is padded to one.
fn padded(side: u64, tile: u64) -> f64 {
    side.next_multiple_of(tile) as f64
}

impl Form {
    /// Useful arithmetic over all that a unit of `tile` x `tile` does. `None` off the matrix unit.
    pub fn tile_utilization(self, tile: u64) -> Option<f64> {
        match self {
            Self::Projection { inputs, outputs, .. } => {
                Some((inputs * outputs) as f64 / (padded(inputs, tile) * padded(outputs, tile)))
            }
            Self::Attention { key_size, value_size } => {
                Some((key_size + value_size) as f64 / (padded(key_size, tile) + padded(value_size, tile)))
            }
            Self::Elementwise => None,
        }
    }
}

/// The same for several operators, each weighted by its arithmetic.
pub fn tile_utilization<'a>(operators: impl IntoIterator<Item = &'a Operator>, tile: u64) -> Option<f64> {
    let (mut useful, mut done) = (0.0, 0.0);
    for operator in operators {
        if let Some(share) = operator.form.tile_utilization(tile) {
            useful += operator.cost.flops;
            done += operator.cost.flops / share;
        }
    }
    (done > 0.0).then(|| useful / done)
}
