//! The largest job's figures, where its time went, and the loss from scaling.

use crate::domain::record::training::Training;
use crate::report::{text, training as words};

pub fn summary(training: &Training) -> String {
    let Some(run) = training.runs.last() else { return String::new() };
    text::spaced([
        text::paragraph("", &format!("{}.", words::workload(training, run)))
            + &text::paragraph("", &words::steps(run)),
        text::table(&words::FIGURE_HEADINGS, words::figures(training, run).into_iter().map(Vec::from)),
        text::table(&words::TIME_HEADINGS, words::time_rows(run)),
        text::table(&words::SCALING_HEADINGS, words::scaling_rows(training)),
        words::scaling(training).map(|sentence| text::paragraph("", &sentence)).unwrap_or_default(),
    ])
}
