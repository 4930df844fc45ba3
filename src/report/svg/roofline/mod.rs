//! The roofline plot: a title, the roofs, a table of them, a legend and footnotes.

mod key;
mod operators;
mod plot;
mod scene;
mod selection;

pub use selection::Precisions;

use super::canvas::{Anchor, Canvas, Font, MARGIN, MUTED};
use super::geometry::{Point, Rect};
use super::{axes, typeset};
use crate::analysis::roofline::Subject;
use plot::Plot;
use scene::Scene;
use selection::Selection;

const PAGE_WIDTH: f64 = 1120.0;
const TEXT_WIDTH: f64 = PAGE_WIDTH - 2.0 * MARGIN;
const FRAME_TOP: f64 = 84.0;
const FRAME_HEIGHT: f64 = 540.0;

pub fn rooflines(subjects: &[Subject], precisions: Precisions) -> String {
    let selection = Selection::new(subjects, precisions);
    let scene = Scene::new(&selection.subjects);
    let mut canvas = Canvas::default();
    if scene.outlines.is_empty() && scene.kernels.is_empty() {
        let title = "No roofline to draw";
        let reason = "There is no spec figure, and no GEMM, memory or intensity result that passed.";
        canvas.heading(0.0, PAGE_WIDTH, title, reason);
        return canvas.finish(title, PAGE_WIDTH, FRAME_TOP);
    }

    let title = title(&selection.subjects);
    canvas.heading(
        0.0,
        PAGE_WIDTH,
        &title,
        "Left of a ridge point, memory bandwidth limits a kernel; right of it, arithmetic does.",
    );
    let table = key::Table::new(&scene);
    let frame = Rect {
        left: MARGIN + axes::ROOM_LEFT,
        top: FRAME_TOP,
        right: PAGE_WIDTH - MARGIN - table.width(),
        bottom: FRAME_TOP + FRAME_HEIGHT.max(table.height()),
    };
    let plot = Plot::new(&scene, frame);
    plot.draw(&mut canvas);
    table.draw(&mut canvas, &plot);
    let below_legend = key::draw_legend(&mut canvas, &scene, frame.bottom + axes::ROOM_BELOW + 16.0);
    let below_notes = key::draw_footnotes(&mut canvas, &scene, &selection, below_legend + 4.0);
    canvas.text(
        Point::new(PAGE_WIDTH - MARGIN, frame.bottom + 39.0),
        "roofmark",
        Font::new(11.0, MUTED).anchored(Anchor::End),
    );
    canvas.finish(&title, PAGE_WIDTH, below_notes + MARGIN / 2.0)
}

fn title(subjects: &[Subject]) -> String {
    let names: Vec<_> = subjects.iter().map(|subject| subject.name.as_str()).collect();
    let title = format!("Roofline: {}", names.join(" vs "));
    if subjects.len() > 1 && typeset::width(&title, 20.0 * typeset::BOLD) > TEXT_WIDTH {
        return format!("Rooflines of {} chips", subjects.len());
    }
    title
}
