//! The operators of one pass through a layer or a model, each with its arithmetic and its traffic.
//!
//! An operator reads its inputs and writes its output once. Attention is fused, so its scores never
//! reach memory. A backward pass costs twice the forward one.

use serde::Serialize;

use super::serving::bytes_of;
use super::{Cost, FeedForward, Formats, Layer, Matrix, Mlp, Model, Part};
use crate::base::units::Precision;

const ACTIVATIONS: Precision = Precision::Bf16;
/// A round figure for a norm or an activation function: either waits for memory at any likely count.
const FLOPS_PER_ELEMENT: f64 = 5.0;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::IntoStaticStr, strum::VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Phase {
    /// Forward and backward, in 16 bits whatever the formats for serving.
    Training,
    Prefill,
    /// One new token for each sequence.
    Decode,
}

impl Phase {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// `batch` sequences of `seq` tokens. Both are at least 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pass {
    pub phase: Phase,
    pub batch: u64,
    pub seq: u64,
    pub formats: Formats,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Operator {
    pub name: &'static str,
    pub part: Part,
    pub form: Form,
    /// How many layers `cost` covers.
    pub layers: u64,
    pub cost: Cost,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case", tag = "kind")]
pub enum Form {
    /// For experts, `tokens` is one expert's share.
    Projection {
        tokens: u64,
        inputs: u64,
        outputs: u64,
    },
    Attention {
        key_size: u64,
        value_size: u64,
    },
    Elementwise,
}

impl Pass {
    /// The tokens that go through the layers.
    pub fn tokens(&self) -> f64 {
        self.batch as f64 * if self.phase == Phase::Decode { 1.0 } else { self.seq as f64 }
    }

    fn operator(&self, name: &'static str, part: Part, form: Form, forward: Cost) -> Operator {
        let cost = forward * if self.phase == Phase::Training { 3.0 } else { 1.0 };
        Operator { name, part, form, layers: 1, cost }
    }

    fn projection(&self, matrix: Matrix, tokens: f64) -> Operator {
        let Matrix { inputs, outputs, .. } = matrix;
        let rows = tokens * matrix.used as f64;
        let formats = if self.phase == Phase::Training { Formats::default() } else { self.formats };
        let of_weights = matrix.cost(formats.weights, tokens);
        let bytes = of_weights.bytes + bytes_of(ACTIVATIONS, rows * (inputs + outputs) as f64);
        let tokens = (rows / matrix.copies_reached(tokens)).round() as u64;
        let form = Form::Projection { tokens, inputs, outputs };
        self.operator(matrix.name, matrix.part, form, Cost { bytes, ..of_weights })
    }

    fn attention(&self, layer: &Layer) -> Operator {
        let attention = layer.attention;
        let decodes = self.phase == Phase::Decode;
        let sizes = if decodes { attention.cached_head_sizes() } else { attention.head_sizes() };
        let (pairs, keys, values_per_key) = if decodes {
            (layer.visible(self.seq) as f64, layer.visible(self.seq), attention.cached_values())
        } else {
            (layer.attended_pairs(self.seq), self.seq, attention.expanded_values())
        };
        let queries_and_outputs = self.tokens() * (attention.heads() * (sizes.0 + sizes.1)) as f64;
        let keys_and_values = self.batch as f64 * keys as f64 * values_per_key as f64;
        let cost = Cost {
            flops: self.batch as f64 * pairs * attention.flops_per_pair(sizes),
            bytes: bytes_of(ACTIVATIONS, queries_and_outputs)
                + bytes_of(if decodes { self.formats.cache } else { ACTIVATIONS }, keys_and_values),
        };
        let name = if layer.window.is_some() { "sliding_attention" } else { "attention" };
        self.operator(name, Part::Attention, Form::Attention { key_size: sizes.0, value_size: sizes.1 }, cost)
    }

    /// For each token, `computed` results and `moved` values read or written.
    fn elementwise(&self, name: &'static str, part: Part, computed: u64, moved: u64) -> Operator {
        let flops = FLOPS_PER_ELEMENT * computed as f64;
        let cost = Cost { flops, bytes: bytes_of(ACTIVATIONS, moved as f64) } * self.tokens();
        self.operator(name, part, Form::Elementwise, cost)
    }

    fn activation(&self, part: Part, mlp: Mlp, copies: u64) -> Operator {
        self.elementwise("activation", part, copies * mlp.width, copies * (mlp.up_width() + mlp.width))
    }
}

impl Layer {
    /// Attention's operators, then the MLP's or the experts'.
    pub fn operators(&self, pass: &Pass) -> Vec<Operator> {
        // Each of the two norms also adds the residual: two vectors in and two out.
        let norm = |part| pass.elementwise("norm", part, self.hidden, 4 * self.hidden);
        let mut operators = vec![norm(Part::Attention)];
        for matrix in self.matrices() {
            let projection = pass.projection(matrix, pass.tokens());
            match matrix.name {
                "out_proj" => operators.extend([pass.attention(self), projection, norm(Part::Mlp)]),
                _ => operators.push(projection),
            }
        }
        match self.feed_forward {
            FeedForward::Dense(mlp) => operators.push(pass.activation(Part::Mlp, mlp, 1)),
            FeedForward::Experts(experts) => {
                operators.push(pass.activation(Part::Experts, experts.expert, experts.active));
                operators.extend(experts.shared.map(|mlp| pass.activation(Part::Mlp, mlp, 1)));
            }
        }
        operators
    }
}

impl Model {
    /// One operator of each name, summed over the layers that have it.
    pub fn operators(&self, pass: &Pass) -> Vec<Operator> {
        let mut merged: Vec<Operator> = Vec::new();
        for (layer, layers) in self.layer_kinds() {
            let operators = layer.operators(pass);
            for (index, operator) in operators.iter().enumerate() {
                let is_repeat = operators[..index].iter().any(|earlier| earlier.name == operator.name);
                let cost = operator.cost * layers as f64;
                match merged.iter_mut().find(|known| known.name == operator.name) {
                    Some(known) => {
                        known.cost = known.cost + cost;
                        known.layers += if is_repeat { 0 } else { layers };
                    }
                    None => merged.push(Operator { layers, cost, ..*operator }),
                }
            }
        }
        // Serving needs the output projection for each sequence's last token only.
        let sampled = if pass.phase == Phase::Training { pass.tokens() } else { pass.batch as f64 };
        merged.push(pass.projection(self.logits(), sampled));
        merged.sort_by_key(|operator| (operator.form == Form::Elementwise, operator.part));
        merged
    }
}
