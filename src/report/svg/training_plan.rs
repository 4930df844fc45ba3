//! A training plan: the parts of a step, and the rate over cluster sizes.

use super::axes::{self, Axis, ROOM_BELOW, ROOM_LEFT};
use super::canvas::{ALARM, Anchor, Canvas, Font, INK, MARGIN, MUTED, PALETTE, Stroke, WIDTH};
use super::geometry::{Point, Rect, Segment};
use super::legend;
use super::scale::{LinearScale, LogScale, Tick, extent};
use super::typeset::wrapped;
use crate::analysis::planning::training::{self, Part, Plan};
use crate::base::units::grouped;
use crate::report::training_plan::{cautions, layout, sizes, title};

const ROOM: f64 = WIDTH - 2.0 * MARGIN;
const BARS_LEFT: f64 = 190.0;
const LONGEST_BAR: f64 = 660.0;
const ROW_HEIGHT: f64 = 24.0;
const CURVE_HEIGHT: f64 = 220.0;
const HEADING: Font = Font::new(14.0, INK).bold();
const LABEL: Font = Font::new(12.0, INK);

pub fn training_plan(plan: &Plan) -> String {
    let (mut canvas, title) = (Canvas::default(), title(plan));
    canvas.heading(0.0, WIDTH, &title, &layout(&plan.layout));
    let below_step = step(&mut canvas, plan, 92.0);
    let mut top = curve(&mut canvas, plan, below_step + 44.0);
    for line in cautions(plan).iter().flat_map(|caution| wrapped(caution, LABEL.size, ROOM)) {
        top += 18.0;
        canvas.text(Point::new(MARGIN, top), &line, Font::new(LABEL.size, ALARM));
    }
    canvas.finish(&title, WIDTH, top + MARGIN)
}

/// Gives the height of its last line, as does `curve`.
fn step(canvas: &mut Canvas, plan: &Plan, mut top: f64) -> f64 {
    canvas.text(Point::new(MARGIN, top), &format!("One step takes {}", plan.step_seconds), HEADING);
    let parts = plan.step.longest_first();
    for (part, time) in &parts {
        top += ROW_HEIGHT;
        let colour = match part {
            Part::Compute | Part::MemoryBound => PALETTE[0],
            Part::PipelineBubble | Part::UnevenStages | Part::Stragglers => MUTED,
            _ => PALETTE[1],
        };
        let figure = format!("{time}, {:.1}%", 100.0 * (*time / plan.step_seconds));
        canvas.bar(
            Point::new(BARS_LEFT, top),
            LONGEST_BAR * (*time / parts[0].1),
            colour,
            &part.to_string(),
            &figure,
        );
    }
    top
}

fn curve(canvas: &mut Canvas, plan: &Plan, top: f64) -> f64 {
    let points: Vec<_> = plan.curve.iter().filter(|point| point.fits != Some(false)).collect();
    let Some((fewest, most)) = extent(points.iter().map(|point| point.chips as f64)) else {
        canvas.text(Point::new(MARGIN, top), "It fits on no cluster near this size.", HEADING);
        return top + 10.0;
    };
    canvas.text(Point::new(MARGIN, top), "Cluster sizes at which it fits", HEADING);
    let names = [("while it runs", false), ("after failures and checkpoints", false)].into_iter();
    let top = legend::draw(canvas, names, Point::new(MARGIN, top + ROW_HEIGHT), ROOM) + 22.0;
    let frame =
        Rect { left: MARGIN + ROOM_LEFT, top, right: WIDTH - 2.0 * MARGIN, bottom: top + CURVE_HEIGHT };
    let across = LogScale::new((fewest / 1.3, most * 1.3), (frame.left, frame.right));
    let fastest = points.iter().map(|point| point.tokens_per_second_per_chip.0).fold(0.0, f64::max);
    let up = LinearScale::new((0.0, 1.05 * fastest), 5.0, (frame.bottom, frame.top));
    let ticks = points.iter().map(|point| point.chips as f64);
    let ticks = ticks.map(|value| Tick { value, pixel: across.pixel(value), is_major: true }).collect();
    let horizontal = Axis { title: "Chips", ticks, label: grouped };
    axes::draw(
        canvas,
        frame,
        &horizontal,
        &Axis { title: "Tokens/s per chip", ticks: up.ticks(), label: grouped },
    );
    if plan.fits != Some(false) {
        let x = across.pixel(plan.chips as f64);
        let mark = Segment::new(Point::new(x, frame.top), Point::new(x, frame.bottom));
        canvas.line(mark, Stroke { colour: MUTED, width: 1.0, dashed: true });
        canvas.text(
            Point::new(x, frame.top - 9.0),
            "this plan",
            Font::new(11.0, MUTED).anchored(Anchor::Middle),
        );
    }
    let shares: [fn(&training::Point) -> f64; 2] = [|_| 1.0, |point| point.run.goodput];
    for (share, (colour, marker)) in shares.into_iter().zip(legend::styles()) {
        let rate = |point: &training::Point| point.tokens_per_second_per_chip.0 * share(point);
        let places: Vec<_> = points
            .iter()
            .map(|point| Point::new(across.pixel(point.chips as f64), up.pixel(rate(point))))
            .collect();
        canvas.polyline(&places, Stroke::solid(colour, 1.6));
        for (place, point) in places.into_iter().zip(&points) {
            let tooltip = format!("{} token/s with {}", grouped(rate(point)), sizes(&point.layout));
            canvas.marker(place, marker, colour, &tooltip);
        }
    }
    frame.bottom + ROOM_BELOW
}
