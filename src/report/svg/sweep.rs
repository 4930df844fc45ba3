//! A rate or a time against the size of a message, an array or a job, small enough for a phone.

use super::axes::{self, Axis, ROOM_BELOW};
use super::canvas::{Canvas, Font, INK, Stroke};
use super::geometry::{Point, Rect};
use super::legend;
use super::scale::{LinearScale, LogScale, Tick, extent};
use super::typeset::{BOLD, elided};
use crate::base::units::{ByteRate, Bytes, Seconds};

const WIDTH: f64 = 460.0;
const MARGIN: f64 = 12.0;
const FRAME: Rect = Rect { left: 80.0, top: 44.0, right: WIDTH - 26.0, bottom: 244.0 };

#[derive(Clone, Copy)]
pub enum Vertical {
    /// Linear, from zero.
    Bandwidth,
    /// Logarithmic.
    Time,
}

#[derive(Clone, Copy)]
pub enum Horizontal<'a> {
    /// In bytes, under this title.
    Size(&'a str),
    Ranks,
}

pub struct Series {
    pub name: String,
    /// From the smallest size up. Sizes and values are positive.
    pub points: Vec<(u64, f64)>,
    is_measured: bool,
}

impl Series {
    pub const PLAUSIBLE: std::ops::Range<f64> = 1e-12..1e18;

    pub fn measured(name: impl Into<String>, points: impl IntoIterator<Item = (u64, f64)>) -> Self {
        Self { name: name.into(), points: Vec::from_iter(points), is_measured: true }
    }

    /// Drawn dashed.
    pub fn unmeasured(name: impl Into<String>, points: Vec<(u64, f64)>) -> Self {
        Self { is_measured: false, ..Self::measured(name, points) }
    }
}

pub struct Sweep<'a> {
    pub title: String,
    pub horizontal: Horizontal<'a>,
    pub vertical: Vertical,
    pub series: Vec<Series>,
}

impl Sweep<'_> {
    /// `None` without any point.
    pub fn draw(&self) -> Option<String> {
        let (mut canvas, room) = (Canvas::default(), WIDTH - 2.0 * MARGIN);
        canvas.text(
            Point::new(MARGIN, 20.0),
            &elided(&self.title, 14.0 * BOLD, room),
            Font::new(14.0, INK).bold(),
        );
        let points = || self.series.iter().flat_map(|series| &series.points);
        let sizes = extent(points().map(|(size, _)| *size as f64))?;
        let across = LogScale::new((sizes.0 / 1.3, sizes.1 * 1.3), (FRAME.left, FRAME.right));
        let (low, high) = extent(points().map(|(_, value)| *value))?;
        let linear = LinearScale::new((0.0, high * 1.03), 6.0, (FRAME.bottom, FRAME.top));
        let logarithmic =
            LogScale::new((10f64.powf(low.log10().floor()), high * 1.5), (FRAME.bottom, FRAME.top));
        let vertical = match self.vertical {
            Vertical::Bandwidth => {
                Axis { title: "", ticks: linear.ticks(), label: |rate| ByteRate(rate).to_string() }
            }
            Vertical::Time => {
                Axis { title: "", ticks: logarithmic.ticks(24.0), label: |time| Seconds(time).to_string() }
            }
        };
        let height = |value| match self.vertical {
            Vertical::Bandwidth => linear.pixel(value),
            Vertical::Time => logarithmic.pixel(value),
        };
        let horizontal = match self.horizontal {
            Horizontal::Size(title) => {
                Axis { title, ticks: powers_of_two(across), label: |size| Bytes(size as u64).to_string() }
            }
            Horizontal::Ranks => {
                Axis { title: "Ranks", ticks: powers_of_two(across), label: |ranks| ranks.to_string() }
            }
        };
        axes::draw(&mut canvas, FRAME, &horizontal, &vertical);

        for (series, (colour, marker)) in self.series.iter().zip(legend::styles()) {
            let place = |(size, value): &(u64, f64)| Point::new(across.pixel(*size as f64), height(*value));
            canvas.polyline(
                &series.points.iter().map(place).collect::<Vec<_>>(),
                Stroke { colour, width: 1.6, dashed: !series.is_measured },
            );
            for point in &series.points {
                let tooltip = format!(
                    "{} at {}: {}",
                    series.name,
                    (horizontal.label)(point.0 as f64),
                    (vertical.label)(point.1)
                );
                canvas.marker(place(point), marker, colour, &tooltip);
            }
        }
        let names = self.series.iter().map(|series| (series.name.as_str(), !series.is_measured));
        let bottom =
            legend::draw(&mut canvas, names, Point::new(MARGIN, FRAME.bottom + ROOM_BELOW + 12.0), room);
        Some(canvas.finish(&self.title, WIDTH, bottom + 18.0))
    }
}

/// Labelled at steps that land on 1 KiB, 1 MiB and 1 GiB.
fn powers_of_two(scale: LogScale) -> Vec<Tick> {
    const MOST_LABELS: i32 = 7;
    let (first, last) = (scale.low.log2().ceil().max(0.0) as i32, scale.high.log2().floor() as i32);
    let step = [1, 2, 5].into_iter().find(|step| (last - first) / step < MOST_LABELS).unwrap_or(10);
    let tick = |power| {
        let value = 2f64.powi(power);
        Tick { value, pixel: scale.pixel(value), is_major: power % step == 0 }
    };
    (first..=last).map(tick).collect()
}
