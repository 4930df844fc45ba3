//! Training jobs: their figures, their step times and the loss from scaling.

use super::Section;
use super::blocks::{self, Block, Paper, Tile};
use super::data::ReportData;
use crate::domain::record::training::{Run, Training};
use crate::report::svg::training as plots;
use crate::report::training as words;

pub fn section(data: &ReportData) -> Section {
    Section {
        id: "training",
        title: "Training",
        lead: "What a real job got from each chip. MFU is the share of the chip's peak that went into the model's \
               own arithmetic; goodput is the share of the time that went into steps that were kept.",
        blocks: data.each(|record| record.training.as_ref().map(all_sizes).unwrap_or_default()),
    }
}

fn all_sizes(training: &Training) -> Vec<Block> {
    let Some((largest, smaller)) = training.runs.split_last() else { return Vec::new() };
    let mut all = vec![blocks::text(&format!("{}.", words::workload(training, largest)))];
    all.extend(one_size(training, largest));
    if let Some(sentence) = words::scaling(training) {
        all.extend([
            blocks::subheading("Scaling"),
            blocks::text(&sentence),
            blocks::table(&words::SCALING_HEADINGS, words::scaling_rows(training)),
            blocks::wide_plot(&plots::scaling(training)),
        ]);
    }
    let folded =
        |run| blocks::folded(&words::workload(training, run), Paper::Omitted, &one_size(training, run));
    all.extend(smaller.iter().map(folded));
    all
}

fn one_size(training: &Training, run: &Run) -> Vec<Block> {
    let tile = |[name, figure, remark]: [String; 3]| Tile { name, figure, remark };
    let tiles: Vec<Tile> = words::figures(training, run).into_iter().map(tile).collect();
    let time = words::time_rows(run);
    let blocks = [
        Some(blocks::tiles(&tiles)),
        Some(blocks::note(&words::steps(run))),
        (!run.timeline.is_empty()).then(|| blocks::wide_plot(&plots::step_times(training, run))),
        (!time.is_empty()).then(|| blocks::table(&words::TIME_HEADINGS, time)),
    ];
    blocks.into_iter().flatten().collect()
}
