//! Tells a steady drift from a daily cycle, by fitting both at once.

use std::f64::consts::TAU;

use crate::base::units::Seconds;

const DAY: f64 = Seconds::DAY.0;
/// Over much less than two days, a cycle cannot be told from a drift.
const SHORTEST_FOR_CYCLE: f64 = 1.5 * DAY;
const FEWEST_POINTS: usize = 24;

/// As shares of the mean.
#[derive(Debug)]
pub struct Trend {
    /// From the first point to the last; negative where the rate falls.
    pub drift: f64,
    /// The standard deviation of the points around the fit.
    pub scatter: f64,
    /// From trough to crest, with the time of the first trough.
    pub cycle: Option<(f64, Seconds)>,
}

pub fn fit(points: &[(Seconds, f64)]) -> Option<Trend> {
    let (first, last) = (points.first()?.0.0, points.last()?.0.0);
    let span = Some(last - first).filter(|span| *span > 0.0 && points.len() >= FEWEST_POINTS)?;
    let terms = if span >= SHORTEST_FOR_CYCLE { 4 } else { 2 };
    let basis = |time: Seconds| {
        [1.0, (time.0 - first) / span - 0.5, (TAU * time.0 / DAY).cos(), (TAU * time.0 / DAY).sin()]
    };
    // The normal equations, with their right-hand side in the last column.
    let mut equations = [[0.0; 5]; 4];
    for (time, value) in points {
        let [a, b, c, d] = basis(*time);
        for (equation, factor) in equations.iter_mut().zip([a, b, c, d]) {
            equation.iter_mut().zip([a, b, c, d, *value]).for_each(|(sum, other)| *sum += factor * other);
        }
    }
    let weights = solve(equations, terms);
    let residual = |(time, value): &(Seconds, f64)| {
        value - basis(*time).iter().zip(weights).map(|(term, weight)| term * weight).sum::<f64>()
    };
    let variance = points.iter().map(|point| residual(point).powi(2)).sum::<f64>() / points.len() as f64;
    let [mean, slope, cosine, sine] = weights;
    let trough = Seconds((sine.atan2(cosine) / TAU + 0.5) * DAY);
    let trend = Trend {
        drift: slope / mean,
        scatter: variance.sqrt() / mean,
        cycle: (terms == 4).then(|| (2.0 * cosine.hypot(sine) / mean, trough)),
    };
    trend.drift.is_finite().then_some(trend)
}

/// Gauss-Jordan on the first `count` unknowns; the rest are zero. Normal equations need no pivoting.
fn solve(mut equations: [[f64; 5]; 4], count: usize) -> [f64; 4] {
    for pivot in 0..count {
        let leading = equations[pivot].map(|entry| entry / equations[pivot][pivot]);
        for equation in &mut equations {
            let factor = equation[pivot];
            equation.iter_mut().zip(leading).for_each(|(entry, leading)| *entry -= factor * leading);
        }
        equations[pivot] = leading;
    }
    std::array::from_fn(|index| if index < count { equations[index][4] } else { 0.0 })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn two_days(rate: impl Fn(f64) -> f64) -> Trend {
        fit(&(0..=480)
            .map(|step| f64::from(step) * 360.0)
            .map(|time| (Seconds(time), rate(time)))
            .collect::<Vec<_>>())
        .unwrap()
    }

    #[test]
    fn a_cycle_is_not_taken_for_a_drift() {
        let trend = two_days(|time| 100.0 + 0.75 * (TAU * time / DAY).sin());
        let (size, trough) = trend.cycle.unwrap();
        assert!(
            trend.drift.abs() < 1e-9 && (size - 0.015).abs() < 1e-9 && (trough.0 - 0.75 * DAY).abs() < 1.0,
            "{trend:?}"
        );
    }

    #[test]
    fn a_drift_is_found_under_a_cycle() {
        let trend = two_days(|time| 102.0 - 2.0 * time / DAY + (TAU * time / DAY).cos());
        assert!(
            (trend.drift + 0.04).abs() < 1e-9 && (trend.cycle.unwrap().0 - 0.02).abs() < 1e-9,
            "{trend:?}"
        );
    }
}
