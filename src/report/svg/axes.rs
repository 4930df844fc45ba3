//! A plot's frame: grid, ticks, their labels and the axes' titles.

use std::f64::consts::FRAC_PI_2;

use super::canvas::{Anchor, Canvas, FAINT, Font, INK, MUTED, RULE, Stroke};
use super::geometry::{Point, Rect, Segment};
use super::scale::Tick;

/// The room that the axes need outside the frame.
pub const ROOM_LEFT: f64 = 100.0;
pub const ROOM_BELOW: f64 = 52.0;

const FRAME: Stroke = Stroke::solid(RULE, 1.0);
const GRID: Stroke = Stroke::solid(FAINT, 1.0);
const BELOW_FONT: Font = Font::new(12.0, MUTED).anchored(Anchor::Middle);
const LEFT_FONT: Font = BELOW_FONT.anchored(Anchor::End);
const TITLE_FONT: Font = Font::new(13.0, INK).anchored(Anchor::Middle);

pub struct Axis<'a> {
    pub title: &'a str,
    pub ticks: Vec<Tick>,
    pub label: fn(f64) -> String,
}

pub fn draw(canvas: &mut Canvas, frame: Rect, horizontal: &Axis, vertical: &Axis) {
    let length = |tick: &Tick| if tick.is_major { 6.0 } else { 3.0 };
    for tick in &horizontal.ticks {
        let foot = Point::new(tick.pixel, frame.bottom);
        canvas.line(Segment::new(foot, foot.moved(0.0, length(tick))), FRAME);
        if tick.is_major {
            canvas.line(Segment::new(foot, Point::new(foot.x, frame.top)), GRID);
            canvas.text(foot.moved(0.0, 17.0), &(horizontal.label)(tick.value), BELOW_FONT);
        }
    }
    for tick in &vertical.ticks {
        let foot = Point::new(frame.left, tick.pixel);
        canvas.line(Segment::new(foot, foot.moved(-length(tick), 0.0)), FRAME);
        if tick.is_major {
            canvas.line(Segment::new(foot, Point::new(frame.right, foot.y)), GRID);
            canvas.text(foot.moved(-9.0, 0.0), &(vertical.label)(tick.value), LEFT_FONT);
        }
    }
    canvas.rect(frame, "none", FRAME.colour);
    let centre = frame.centre();
    canvas.text(Point::new(centre.x, frame.bottom + 39.0), horizontal.title, TITLE_FONT);
    let upright = Font { angle: -FRAC_PI_2, ..TITLE_FONT };
    canvas.text(Point::new(frame.left - ROOM_LEFT + 2.0, centre.y), vertical.title, upright);
}
