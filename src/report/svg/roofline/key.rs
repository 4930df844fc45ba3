//! What explains the plot: the table of roofs beside it, and the legend and footnotes below it.

use std::collections::BTreeSet;

use super::plot::Plot;
use super::scene::{Ceiling, NETWORK_WIDTH, Outline, ROOF_WIDTH, Scene, marker_of, marker_of_phase};
use super::selection::Selection;
use super::{MARGIN, TEXT_WIDTH};
use crate::analysis::roofline::{Note, RoofBasis};
use crate::base::units::{FlopRate, Intensity};
use crate::report::svg::canvas::{Anchor, Canvas, Colour, Font, INK, MUTED, Marker, Stroke};
use crate::report::svg::geometry::{Point, Segment};
use crate::report::svg::labels::stacked;
use crate::report::svg::typeset::{elided, width, wrapped};
use crate::report::text::{joined, peak_text};

const TEXT_SIZE: f64 = 12.0;
const ROW_PITCH: f64 = 16.0;
const LEADER_ROOM: f64 = 22.0;
const COLUMN_GAP: f64 = 9.0;
const NAME_ROOM: f64 = 300.0;

/// Headings, a word to a line, with the side that each column is aligned to.
const COLUMNS: [(&str, Anchor); 6] = [
    ("chip", Anchor::Start),
    ("roof", Anchor::Start),
    ("basis", Anchor::Start),
    ("peak", Anchor::End),
    ("memory ridge", Anchor::End),
    ("network ridge", Anchor::End),
];

/// A row for each flat roof, as nearly level with it as the other rows allow.
pub struct Table {
    rows: Vec<Row>,
}

struct Row {
    rate: FlopRate,
    colour: Colour,
    cells: [String; COLUMNS.len()],
}

impl Row {
    fn new(scene: &Scene, outline: &Outline, ceiling: &Ceiling) -> Self {
        const CELL_ROOM: f64 = 140.0;
        let or_blank = |ridge: Option<Intensity>| ridge.map(|ridge| ridge.to_string()).unwrap_or_default();
        let roofs = outline.roofs;
        let has_one_basis = scene.outlines.iter().all(|other| other.roofs.basis == roofs.basis);
        let cells = [
            if scene.has_several_subjects { without_brand(outline.name) } else { String::new() },
            ceiling.precisions.join(", "),
            if has_one_basis { String::new() } else { roofs.basis.label(ceiling.derived).to_string() },
            peak_text(ceiling.precisions[0], ceiling.rate),
            or_blank(roofs.ridge(ceiling.rate)),
            or_blank(roofs.network_ridge(ceiling.rate)),
        ];
        Self {
            rate: ceiling.rate,
            colour: ceiling.colour,
            cells: cells.map(|cell| elided(&cell, TEXT_SIZE, CELL_ROOM)),
        }
    }
}

/// The part of a driver's name for a device that tells it from others; the legend has all of it.
fn without_brand(name: &str) -> String {
    const BRAND_WORDS: [&str; 6] = ["NVIDIA", "AMD", "Intel", "GeForce", "CPU", "Processor"];
    let name = name.replace("(R)", "").replace("(TM)", "");
    let words = name.split_whitespace().filter(|word| !BRAND_WORDS.contains(word));
    let words: Vec<_> = words.filter(|word| *word != "@" && !word.ends_with("GHz")).collect();
    if words.is_empty() { name } else { words.join(" ") }
}

impl Table {
    pub fn new(scene: &Scene) -> Self {
        let mut rows: Vec<_> =
            scene.ceilings().map(|(outline, ceiling)| Row::new(scene, outline, ceiling)).collect();
        rows.sort_by(|left, right| right.rate.0.total_cmp(&left.rate.0));
        Self { rows }
    }

    /// The index and width of each column that has anything in it.
    fn columns(&self) -> impl Iterator<Item = (usize, f64)> {
        COLUMNS.iter().enumerate().filter_map(|(column, (heading, _))| {
            let widest = self.rows.iter().map(|row| width(&row.cells[column], TEXT_SIZE)).fold(0.0, f64::max);
            let heading_widths = heading.split(' ').map(|word| width(word, TEXT_SIZE));
            (widest > 0.0).then(|| (column, heading_widths.fold(widest, f64::max)))
        })
    }

    pub fn width(&self) -> f64 {
        LEADER_ROOM + self.columns().map(|(_, width)| width + COLUMN_GAP).sum::<f64>() - COLUMN_GAP
    }

    pub fn height(&self) -> f64 {
        (self.rows.len() + 1) as f64 * ROW_PITCH
    }

    pub fn draw(&self, canvas: &mut Canvas, plot: &Plot) {
        let frame = plot.frame;
        let roof_heights: Vec<_> = self.rows.iter().map(|row| plot.height_of(row.rate)).collect();
        let heights =
            stacked(&roof_heights, ROW_PITCH, frame.top + 1.5 * ROW_PITCH, frame.bottom - ROW_PITCH / 2.0);
        for ((row, &roof), &height) in self.rows.iter().zip(&roof_heights).zip(&heights) {
            let leader = Segment::new(
                Point::new(frame.right, roof),
                Point::new(frame.right + LEADER_ROOM - 4.0, height),
            );
            canvas.line(leader, Stroke::solid(row.colour, 0.7));
        }
        let mut left = frame.right + LEADER_ROOM;
        for (column, width) in self.columns() {
            let (heading, anchor) = COLUMNS[column];
            let x = if matches!(anchor, Anchor::End) { left + width } else { left };
            let font = |colour| Font::new(TEXT_SIZE, colour).anchored(anchor);
            for (word, rise) in heading.rsplit(' ').zip([0.0, TEXT_SIZE + 1.0]) {
                canvas.text(Point::new(x, frame.top + 6.0 - rise), word, font(MUTED));
            }
            for (row, &y) in self.rows.iter().zip(&heights).filter(|(row, _)| !row.cells[column].is_empty()) {
                canvas.text(Point::new(x, y), &row.cells[column], font(row.colour));
            }
            left += width + COLUMN_GAP;
        }
    }
}

enum Swatch {
    Line(Stroke),
    Marker(Marker),
}

/// Returns the height at which the next line of text may go.
pub fn draw_legend(canvas: &mut Canvas, scene: &Scene, top: f64) -> f64 {
    let lines = scene.outlines.iter().map(|outline| {
        (
            Swatch::Line(outline.stroke(outline.colour, ROOF_WIDTH)),
            describe(outline, scene.has_several_subjects),
        )
    });
    let below_lines = draw_entries(canvas, lines, top);
    draw_entries(canvas, symbols(scene).into_iter(), below_lines)
}

fn describe(outline: &Outline, is_named: bool) -> String {
    let roofs = outline.roofs;
    let name = if is_named { elided(outline.name, TEXT_SIZE, NAME_ROOM) + ", " } else { String::new() };
    let bandwidths = [("memory", roofs.bandwidth), ("network", roofs.network_bandwidth)];
    let figures: Vec<_> =
        bandwidths.iter().filter_map(|(kind, rate)| Some(format!("{kind} {}", (*rate)?))).collect();
    let figures = if figures.is_empty() { "peaks only".into() } else { figures.join(", ") };
    format!("{name}{}: {figures}", roofs.label())
}

/// Only those that the plot uses.
fn symbols(scene: &Scene) -> Vec<(Swatch, String)> {
    let mut symbols = Vec::new();
    if scene.ceilings().any(|(outline, _)| outline.roofs.bandwidth.is_some()) {
        symbols.push((Swatch::Marker(Marker::Ring), "ridge point (FLOP/byte)".into()));
    }
    if let Some(outline) = scene.outlines.iter().find(|outline| outline.roofs.network_bandwidth.is_some()) {
        symbols.push((Swatch::Line(outline.stroke(INK, NETWORK_WIDTH)), "network ceiling (thin)".into()));
    }
    if scene.ceilings().any(|(outline, _)| outline.roofs.network_bandwidth.is_some()) {
        symbols.push((Swatch::Marker(Marker::HollowDiamond), "network ridge (FLOP/byte sent)".into()));
    }
    let kinds: BTreeSet<_> = scene.kernels.iter().map(|(kernel, _)| kernel.kind).collect();
    symbols
        .extend(kinds.into_iter().map(marker_of).map(|(marker, name)| (Swatch::Marker(marker), name.into())));
    let phases: BTreeSet<_> = scene.all_operators().map(|operator| operator.phase).collect();
    symbols.extend(
        phases.into_iter().map(|phase| (Swatch::Marker(marker_of_phase(phase)), phase.name().into())),
    );
    symbols
}

/// Left to right, starting a new line where one is full.
fn draw_entries(canvas: &mut Canvas, entries: impl Iterator<Item = (Swatch, String)>, top: f64) -> f64 {
    const LINE_PITCH: f64 = 20.0;
    let mut at = Point::new(MARGIN, top);
    let mut below = top;
    for (swatch, text) in entries {
        let swatch_room = if matches!(swatch, Swatch::Line(_)) { 36.0 } else { 18.0 };
        let entry_width = swatch_room + width(&text, TEXT_SIZE);
        if at.x > MARGIN && at.x + entry_width > MARGIN + TEXT_WIDTH {
            at = Point::new(MARGIN, below);
        }
        match swatch {
            Swatch::Line(stroke) => canvas.line(Segment::new(at, at.moved(29.0, 0.0)), stroke),
            Swatch::Marker(marker) => canvas.marker(at.moved(6.0, 0.0), marker, INK, &text),
        }
        canvas.text(at.moved(swatch_room, 0.0), &text, Font::new(TEXT_SIZE, INK));
        at.x += entry_width + 18.0;
        below = at.y + LINE_PITCH;
    }
    below
}

/// Returns the height below the last line.
pub fn draw_footnotes(canvas: &mut Canvas, scene: &Scene, selection: &Selection, top: f64) -> f64 {
    const FONT: Font = Font::new(11.0, MUTED);
    const MOST_LINES_PER_NOTE: usize = 6;
    let subjects = selection.subjects.iter().filter(|subject| !subject.notes.is_empty());
    let notes = subjects.map(|subject| {
        let notes = Vec::from_iter(subject.notes.iter().map(Note::text)).join(" ");
        match scene.has_several_subjects {
            true => format!("{}: {notes}", elided(&subject.name, FONT.size, NAME_ROOM)),
            false => notes,
        }
    });
    let mut at = Point::new(MARGIN, top);
    for note in std::iter::once(basis_note(scene)).chain(notes).chain(selection.omissions.iter().cloned()) {
        for line in wrapped(&note, FONT.size, TEXT_WIDTH).iter().take(MOST_LINES_PER_NOTE) {
            canvas.text(at, line, FONT);
            at.y += 15.0;
        }
    }
    at.y
}

fn basis_note(scene: &Scene) -> String {
    let has = |basis| scene.outlines.iter().any(|outline| outline.roofs.basis == basis);
    let has_measured_network = scene.outlines.iter().any(|outline| {
        outline.roofs.basis == RoofBasis::Measured && outline.roofs.network_bandwidth.is_some()
    });
    let has_integers =
        scene.ceilings().any(|(_, ceiling)| ceiling.precisions.iter().any(|name| name.starts_with("int")));
    let sentences = [
        (has(RoofBasis::Spec), "Spec (dashed): dense peaks, without sparsity; links in one direction."),
        (has(RoofBasis::Measured), "Measured (solid): GEMM rates and the fastest memory kernel."),
        (has_measured_network, "The measured network is all-reduce bus bandwidth."),
        (has_integers, "Integer operations count as FLOP."),
    ];
    joined(sentences.map(|(applies, sentence)| applies.then(|| sentence.into())), " ")
}
