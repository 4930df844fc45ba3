//! Training jobs: their figures, their step times and the loss from scaling.

use super::blocks::{self, Block, Paper, Tile};
use crate::domain::record::Record;
use crate::domain::record::training::{Run, Training};
use crate::report::svg::training as plots;
use crate::report::training as words;

pub fn blocks(record: &Record) -> Vec<Block> {
    let Some(training) = &record.training else { return Vec::new() };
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
