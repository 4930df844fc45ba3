//! One region's carbon intensity over time, and the cleanest period in it.

use std::ops::Range;

use serde::Serialize;

/// Seconds since 1970.
pub type Unix = i64;

/// Grams of CO2 for each kilowatt-hour.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize)]
#[serde(transparent)]
pub struct GridIntensity(pub f64);

impl GridIntensity {
    /// Rounding in the running sums must not break a tie.
    pub fn is_below(self, other: Self) -> bool {
        self.0 < other.0 - 1e-6
    }
}

pub struct Series {
    pub region: String,
    pub bridged: usize,
    stretches: Vec<Stretch>,
}

/// Values without a gap between them.
struct Stretch {
    /// Where each value starts to hold, and then where the last one ends.
    edges: Vec<Unix>,
    /// The integral of the intensity up to each edge.
    sums: Vec<f64>,
}

impl Stretch {
    fn period(&self) -> Range<Unix> {
        self.edges[0]..self.edges[self.edges.len() - 1]
    }

    fn hold(&mut self, value: GridIntensity, until: Unix) {
        let last = self.edges.len() - 1;
        self.sums.push(self.sums[last] + value.0 * (until - self.edges[last]) as f64);
        self.edges.push(until);
    }

    fn sum_until(&self, time: Unix) -> f64 {
        let after = self.edges.partition_point(|edge| *edge <= time).min(self.edges.len() - 1);
        let share =
            (time - self.edges[after - 1]) as f64 / (self.edges[after] - self.edges[after - 1]) as f64;
        self.sums[after - 1] + share * (self.sums[after] - self.sums[after - 1])
    }

    fn mean(&self, period: Range<Unix>) -> GridIntensity {
        let sum = self.sum_until(period.end) - self.sum_until(period.start);
        GridIntensity(sum.max(0.0) / (period.end - period.start) as f64)
    }

    /// The mean is linear in the start until either end of the job meets an edge, so the least is at one.
    fn starts_worth_trying(&self, window: &Range<Unix>, length: i64) -> Vec<Unix> {
        let own = self.period();
        let (first, last) = (own.start.max(window.start), own.end.min(window.end) - length);
        let at_edges = self.edges.iter().flat_map(|edge| [*edge, edge - length]);
        let mut starts: Vec<_> =
            at_edges.chain([first, last]).filter(|start| (first..=last).contains(start)).collect();
        starts.sort_unstable();
        starts
    }
}

impl Series {
    /// `values` are in order of time, with none twice. Each holds until the next, or for one step where
    /// that is far off. A gap of up to `bridge` takes the dirtier of the values on its two sides.
    pub fn new(region: String, values: &[(Unix, GridIntensity)], bridge: i64) -> Self {
        let mut steps: Vec<i64> = values.windows(2).map(|pair| pair[1].0 - pair[0].0).collect();
        steps.sort_unstable();
        let Some(&step) = steps.get(steps.len().saturating_sub(1) / 2) else {
            return Self { region, bridged: 0, stretches: Vec::new() };
        };
        let (mut stretches, mut bridged, mut open) = (Vec::new(), 0, None);
        for (index, &(time, value)) in values.iter().enumerate() {
            let stretch = open.get_or_insert_with(|| Stretch { edges: vec![time], sums: vec![0.0] });
            match values.get(index + 1) {
                // Clocks jitter, and days and months differ in length.
                Some(&(next, _)) if next - time <= step + step / 2 => stretch.hold(value, next),
                Some(&(next, after)) if next - time - step <= bridge => {
                    stretch.hold(value, time + step);
                    stretch.hold(GridIntensity(value.0.max(after.0)), next);
                    bridged += 1;
                }
                _ => {
                    stretch.hold(value, time + step);
                    stretches.extend(open.take());
                }
            }
        }
        Self { region, bridged, stretches }
    }

    pub fn period(&self) -> Option<Range<Unix>> {
        Some(self.stretches.first()?.period().start..self.stretches.last()?.period().end)
    }

    pub fn gaps(&self) -> impl Iterator<Item = Range<Unix>> {
        self.stretches.windows(2).map(|pair| pair[0].period().end..pair[1].period().start)
    }

    /// The longest time in `window` without a gap.
    pub fn longest_within(&self, window: &Range<Unix>) -> i64 {
        let periods = self.stretches.iter().map(Stretch::period);
        periods.map(|own| own.end.min(window.end) - own.start.max(window.start)).fold(0, i64::max)
    }

    /// `None` unless all of `period` has values.
    pub fn mean(&self, period: Range<Unix>) -> Option<GridIntensity> {
        let index = self.stretches.partition_point(|stretch| stretch.period().end < period.end);
        let stretch = self.stretches.get(index).filter(|stretch| stretch.period().start <= period.start)?;
        (!period.is_empty()).then(|| stretch.mean(period))
    }

    /// In order of time, with their means. The first and the cleanest possible start are among them.
    pub fn starts(&self, window: &Range<Unix>, length: i64) -> impl Iterator<Item = (Unix, GridIntensity)> {
        self.stretches.iter().flat_map(move |stretch| {
            let starts = stretch.starts_worth_trying(window, length).into_iter();
            starts.map(move |start| (start, stretch.mean(start..start + length)))
        })
    }
}
