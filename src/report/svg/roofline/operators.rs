//! A model's operators as marks on the roofs.

use super::scene::{Mark, Scene, marker_of_phase};
use crate::base::grouping::distinct;
use crate::domain::model::Placed;
use crate::report::svg::geometry::Point;

/// Marks nearer than this, in pixels, share a label.
const CROWD: f64 = 16.0;

/// Only the first chip's are labelled: on the others, each operator has the same intensity.
pub fn marks(scene: &Scene, at: &impl Fn(&Placed) -> Point) -> Vec<Mark> {
    let mut marks = Vec::new();
    for &(operators, colour) in &scene.operators {
        let labels = if marks.is_empty() { labels(operators, at) } else { vec![None; operators.len()] };
        marks.extend(operators.iter().zip(labels).map(|(operator, label)| {
            let Placed { name, phase, intensity, attainable, .. } = *operator;
            Mark {
                at: at(operator),
                marker: marker_of_phase(phase),
                colour,
                tooltip: format!("{} {name}: at most {attainable} at {intensity} FLOP/byte", phase.name()),
                label,
            }
        }));
    }
    marks
}

/// In each crowd, the operator with the most arithmetic is named and the others are counted.
fn labels(operators: &[Placed], at: &impl Fn(&Placed) -> Point) -> Vec<Option<String>> {
    let at = |index: usize| at(&operators[index]);
    let mut labels = vec![None; operators.len()];
    let mut left: Vec<usize> = (0..operators.len()).collect();
    left.sort_by(|a, b| operators[*b].flops.0.total_cmp(&operators[*a].flops.0));
    while let Some(&leader) = left.first() {
        let crowd = left.extract_if(.., |index| *index == leader || at(*index).distance(at(leader)) < CROWD);
        let names = distinct(crowd.map(|index| operators[index].name));
        labels[leader] = Some(match names.len() - 1 {
            0 => names[0].to_owned(),
            others => format!("{} +{others}", names[0]),
        });
    }
    labels
}
