//! Whether failures grow more or less frequent, for the time that was run.

use serde::Serialize;

use crate::base::units::Seconds;

const PERIODS: u32 = 12;
pub const FEWEST_FAILURES: usize = 10;
/// A steady rate scores beyond this one time in twenty.
const SIGNIFICANT: f64 = 1.96;

/// A stretch of time in which something could fail.
pub struct Uptime {
    pub start: Seconds,
    pub length: Seconds,
    /// Its size over that of the job which the MTBF is stated for.
    pub weight: f64,
}

#[derive(Debug, Serialize)]
pub struct Trend {
    pub direction: Direction,
    /// Lewis and Robinson's statistic. Above zero, failures crowd towards the end.
    pub score: Option<f64>,
    /// Of each half of the running time; `null` for one without failures.
    pub first_half_mtbf_seconds: Option<Seconds>,
    pub second_half_mtbf_seconds: Option<Seconds>,
    pub periods: Vec<Period>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Direction {
    Improving,
    Steady,
    Worsening,
    TooFewFailures,
}

#[derive(Debug, Serialize)]
pub struct Period {
    /// Since the log's beginning.
    pub start_seconds: Seconds,
    pub end_seconds: Seconds,
    pub running_seconds: Seconds,
    pub failures: usize,
}

/// The running time that has added up by each moment at which an uptime starts or ends.
struct Exposure(Vec<(f64, f64)>);

impl Exposure {
    fn of(uptimes: &[Uptime]) -> Self {
        let ends = |uptime: &Uptime| {
            [(uptime.start.0, uptime.weight), ((uptime.start + uptime.length).0, -uptime.weight)]
        };
        let mut edges: Vec<(f64, f64)> = uptimes.iter().flat_map(ends).collect();
        edges.sort_by(|left, right| left.0.total_cmp(&right.0));
        let (mut weight, mut total, mut before) = (0.0, 0.0, 0.0);
        let knot = |(time, change): (f64, f64)| {
            total += weight * (time - before);
            // What rounding leaves of the weights must not count as a job.
            weight = if weight + change < 1e-9 { 0.0 } else { weight + change };
            before = time;
            (time, total)
        };
        Self(edges.into_iter().map(knot).collect())
    }

    fn by(&self, time: f64) -> f64 {
        let next = self.0.partition_point(|knot| knot.0 <= time);
        match (next.checked_sub(1).map(|last| self.0[last]), self.0.get(next)) {
            (Some(from), Some(to)) => from.1 + (to.1 - from.1) * (time - from.0) / (to.0 - from.0),
            (last, _) => last.map_or(0.0, |last| last.1),
        }
    }
}

/// `None` without failures or running time.
pub fn trend(uptimes: &[Uptime], failures: &[Seconds]) -> Option<Trend> {
    let exposure = Exposure::of(uptimes);
    let (&(first, _), &(last, total)) = (exposure.0.first()?, exposure.0.last()?);
    if failures.is_empty() || total <= 0.0 {
        return None;
    }
    let mut places: Vec<f64> = failures.iter().map(|time| exposure.by(time.0) / total).collect();
    places.sort_by(f64::total_cmp);
    let score = (places.len() >= FEWEST_FAILURES).then(|| score(&places));
    let early = places.partition_point(|place| *place < 0.5);
    let of_half = |failures: usize| (failures > 0).then(|| Seconds(total / 2.0 / failures as f64));

    let length = (last - first) / f64::from(PERIODS);
    let period_of = |time: &Seconds| (((time.0 - first) / length) as u32).min(PERIODS - 1);
    let period = |index: u32| {
        let [start, end] = [index, index + 1].map(|edge| length * f64::from(edge));
        Period {
            start_seconds: Seconds(start),
            end_seconds: Seconds(end),
            running_seconds: Seconds(exposure.by(first + end) - exposure.by(first + start)),
            failures: failures.iter().filter(|time| period_of(time) == index).count(),
        }
    };
    Some(Trend {
        direction: match score {
            None => Direction::TooFewFailures,
            Some(score) if score > SIGNIFICANT => Direction::Worsening,
            Some(score) if score < -SIGNIFICANT => Direction::Improving,
            Some(_) => Direction::Steady,
        },
        score,
        first_half_mtbf_seconds: of_half(early),
        second_half_mtbf_seconds: of_half(places.len() - early),
        periods: (0..PERIODS).map(period).collect(),
    })
}

/// Laplace's test on sorted places from 0 to 1, over the gaps' coefficient of variation where that is
/// above 1, so that bursts do not pass for a trend.
fn score(places: &[f64]) -> f64 {
    let count = places.len() as f64;
    let laplace = (places.iter().sum::<f64>() / count - 0.5) * (12.0 * count).sqrt();
    let gaps = || places.windows(2).map(|pair| pair[1] - pair[0]);
    let mean = gaps().sum::<f64>() / (count - 1.0);
    let deviation = (gaps().map(|gap| (gap - mean).powi(2)).sum::<f64>() / (count - 2.0)).sqrt();
    if deviation > mean { laplace * mean / deviation } else { laplace }
}
