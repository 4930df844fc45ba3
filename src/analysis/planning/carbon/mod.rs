//! The start and the region that give a job the least CO2.

mod columns;
mod from_table;
mod series;

use std::fmt;
use std::ops::Range;

use anyhow::{Context, bail, ensure};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Serialize;

pub use columns::{LAYOUT, unit};
pub use from_table::{Grid, Hints};
pub use series::{GridIntensity, Series, Unix};

use super::assumptions::{Assumptions, Origin};
use super::power::print_power;
use crate::base::units::{Joules, Seconds, Watts, grouped};

const SAVES_NO_ENERGY: &str =
    "This moves energy and saves none: the job uses the same amount whenever and wherever it runs.";

/// A mass of CO2 in kilograms.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize)]
#[serde(transparent)]
pub struct Co2(pub f64);

impl fmt::Display for Co2 {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            ..1000.0 => write!(formatter, "{} kg", grouped(self.0)),
            _ => write!(formatter, "{} t", grouped(self.0 / 1000.0)),
        }
    }
}

pub fn emissions(energy: Joules, intensity: GridIntensity) -> Co2 {
    Co2(energy.kilowatt_hours() * intensity.0 / 1000.0)
}

#[derive(Clone, Copy, Debug)]
pub enum Deadline {
    At(Unix),
    /// Counted from the earliest start.
    After(Seconds),
}

pub struct Job {
    pub duration: Seconds,
    pub power: Watts,
    pub earliest: Option<Unix>,
    pub deadline: Option<Deadline>,
    /// That times are shown in.
    pub zone: TimeZone,
}

impl Job {
    /// In whole seconds.
    pub fn length(&self) -> i64 {
        self.duration.0.ceil() as i64
    }

    pub fn clock(&self, time: Timestamp) -> String {
        let form = if time.as_second() % 60 == 0 { "%Y-%m-%d %H:%M %Z" } else { "%Y-%m-%d %H:%M:%S %Z" };
        time.to_zoned_datetime(self.zone.clone()).strftime(form).to_string()
    }

    fn shown(&self, time: Unix) -> String {
        self.clock(timestamp(time))
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Slot {
    pub start: Timestamp,
    pub end: Timestamp,
    pub intensity_g_per_kwh: GridIntensity,
    pub co2_kg: Co2,
}

#[derive(Clone, Debug, Serialize)]
pub struct Placement {
    pub region: String,
    #[serde(flatten)]
    pub cleanest: Slot,
    /// The first start that is possible in this region.
    pub earliest: Slot,
    /// The share of `earliest`'s CO2 that waiting avoids.
    pub avoided: f64,
}

#[derive(Debug, Serialize)]
pub struct Gap {
    pub region: String,
    pub start: Timestamp,
    pub end: Timestamp,
}

#[derive(Debug, Serialize)]
pub struct Plan {
    #[serde(flatten)]
    pub best: Placement,
    pub energy: Joules,
    pub caveat: &'static str,
    /// From the cleanest to the dirtiest.
    pub regions: Vec<Placement>,
    pub gaps: Vec<Gap>,
    pub assumptions: Assumptions,
    pub notes: Vec<String>,
    /// From the earliest start to the deadline, as far as there are values.
    #[serde(skip)]
    pub window: Range<Unix>,
}

pub fn timestamp(time: Unix) -> Timestamp {
    Timestamp::from_second(time).unwrap_or(Timestamp::MAX)
}

fn span(seconds: i64) -> Seconds {
    Seconds(seconds as f64)
}

/// `assumptions` and `notes` are those of reading the series.
pub fn plan(
    all: &[Series],
    job: &Job,
    mut assumptions: Assumptions,
    mut notes: Vec<String>,
) -> anyhow::Result<Plan> {
    assumptions.note("job length", Some(job.duration.0), job.duration, Origin::Given);
    assumptions.note("power", Some(job.power.0), print_power(job.power), Origin::Given);
    let window = window(all, job, &mut assumptions)?;
    let mut regions: Vec<Placement> = all.iter().filter_map(|series| place(series, job, &window)).collect();
    regions.sort_by_key(|placement| {
        ((placement.cleanest.intensity_g_per_kwh.0 * 1e6).round() as i64, placement.cleanest.start)
    });
    let gaps: Vec<Gap> = all.iter().flat_map(|series| gaps(series, &window)).collect();
    let Some(best) = regions.first().cloned() else {
        let longest = all.iter().map(|series| series.longest_within(&window)).fold(0, i64::max);
        let remedy = if gaps.is_empty() { "a longer series" } else { "a fuller series, or --bridge-gaps" };
        bail!(
            "the series is shorter than the job of {}: from {} to {}, the longest stretch with values is {}. \
             Give {remedy}.",
            job.duration,
            job.shown(window.start),
            job.shown(window.end),
            span(longest)
        );
    };
    notes.extend(all.iter().flat_map(|series| shortcomings(series, job, &window)));
    let energy = job.power * job.duration;
    Ok(Plan { best, energy, caveat: SAVES_NO_ENERGY, regions, gaps, assumptions, notes, window })
}

fn window(all: &[Series], job: &Job, assumptions: &mut Assumptions) -> anyhow::Result<Range<Unix>> {
    let covered = (all.iter().filter_map(Series::period))
        .reduce(|whole, one| whole.start.min(one.start)..whole.end.max(one.end))
        .context("no region has two values, so the series has no length. Give it more rows.")?;
    let start = job.earliest.unwrap_or(covered.start);
    let end = match job.deadline {
        Some(Deadline::At(time)) => time,
        Some(Deadline::After(wait)) => start + wait.0 as i64,
        None => covered.end,
    };
    let [first, last] = [covered.start, covered.end].map(|time| job.shown(time));
    ensure!(
        start < covered.end && end > covered.start,
        "the series runs from {first} to {last}, outside the time allowed. Change --earliest or --deadline."
    );
    ensure!(
        job.deadline.is_none() || end - start >= job.length(),
        "a job of {} that starts at {} cannot end by {}. Give a later --deadline.",
        job.duration,
        job.shown(start),
        job.shown(end)
    );
    let origin = |is_given| if is_given { Origin::Given } else { Origin::Default };
    assumptions.note("earliest start", None, job.shown(start), origin(job.earliest.is_some()));
    assumptions.note("deadline", None, job.shown(end), origin(job.deadline.is_some()));
    Ok(start.max(covered.start)..end.min(covered.end))
}

fn place(series: &Series, job: &Job, window: &Range<Unix>) -> Option<Placement> {
    let slot = |(start, intensity)| Slot {
        start: timestamp(start),
        end: timestamp(start + job.length()),
        intensity_g_per_kwh: intensity,
        co2_kg: emissions(job.power * job.duration, intensity),
    };
    let mut starts = series.starts(window, job.length());
    let first = starts.next()?;
    let best = starts.fold(first, |best, next| if next.1.is_below(best.1) { next } else { best });
    let avoided = if best.1.is_below(first.1) { 1.0 - best.1.0 / first.1.0 } else { 0.0 };
    Some(Placement { region: series.region.clone(), cleanest: slot(best), earliest: slot(first), avoided })
}

fn gaps(series: &Series, window: &Range<Unix>) -> Vec<Gap> {
    let inside = series.gaps().filter(|gap| gap.end > window.start && gap.start < window.end);
    let periods = inside.map(|gap| (timestamp(gap.start), timestamp(gap.end)));
    periods.map(|(start, end)| Gap { region: series.region.clone(), start, end }).collect()
}

fn shortcomings(series: &Series, job: &Job, window: &Range<Unix>) -> Vec<String> {
    let (region, gaps, longest) = (&series.region, gaps(series, window), series.longest_within(window));
    let left_out = (longest < job.length()).then(|| {
        format!(
            "{region} is left out: its longest stretch with values in the time allowed is {}.",
            span(longest)
        )
    });
    let broken = gaps.first().map(|gap| {
        let others = if gaps.len() > 1 { format!(", and {} more gaps", gaps.len() - 1) } else { String::new() };
        format!(
            "{region} has a gap from {} to {}{others}. The job is never placed across one; --bridge-gaps fills \
             short ones.",
            job.clock(gap.start),
            job.clock(gap.end)
        )
    });
    let bridged = (series.bridged > 0).then(|| {
        format!("{region}: gaps filled with the dirtier of the values beside them: {}.", series.bridged)
    });
    [left_out, broken, bridged].into_iter().flatten().collect()
}
