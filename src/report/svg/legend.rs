//! Telling curves apart by colour and by the shape of their marks.

use super::canvas::{Canvas, Colour, Font, INK, Marker, PALETTE, Stroke};
use super::geometry::{Point, Segment};
use super::typeset::{elided, width};

const MARKERS: [Marker; 8] = [
    Marker::Dot,
    Marker::Square,
    Marker::Triangle,
    Marker::Diamond,
    Marker::Ring,
    Marker::HollowSquare,
    Marker::HollowTriangle,
    Marker::HollowDiamond,
];

/// Each round of the colours starts one shape later, so that 64 curves differ.
pub fn styles() -> impl Iterator<Item = (Colour, Marker)> {
    (0..).map(|index| {
        (PALETTE[index % PALETTE.len()], MARKERS[(index + index / PALETTE.len()) % MARKERS.len()])
    })
}

/// Each name comes with whether its line is dashed. Gives the height of the last line.
pub fn draw<'a>(
    canvas: &mut Canvas,
    names: impl Iterator<Item = (&'a str, bool)>,
    start: Point,
    room: f64,
) -> f64 {
    const FONT: Font = Font::new(12.0, INK);
    const LINE_HEIGHT: f64 = 18.0;
    let mut at = start;
    for ((name, dashed), (colour, marker)) in names.zip(styles()) {
        let name = elided(name, FONT.size, 300.0);
        let length = 28.0 + width(&name, FONT.size);
        if at.x + length > start.x + room {
            at = Point::new(start.x, at.y + LINE_HEIGHT);
        }
        canvas.line(Segment::new(at, at.moved(22.0, 0.0)), Stroke { colour, width: 2.0, dashed });
        canvas.marker(at.moved(11.0, 0.0), marker, colour, &name);
        canvas.text(at.moved(28.0, 0.0), &name, FONT);
        at = at.moved(length + 14.0, 0.0);
    }
    at.y
}
