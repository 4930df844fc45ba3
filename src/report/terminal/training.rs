//! The largest job's figures, where its time went, and the loss from scaling.

use crate::domain::record::training::Training;
use crate::report::{text, training as words};

pub fn summary(training: &Training) -> String {
    let Some(run) = training.runs.last() else { return String::new() };
    let table = |headings: &[&str], rows: Vec<Vec<String>>| match rows.is_empty() {
        true => String::new(),
        false => format!("{}\n", text::table(headings, rows)),
    };
    let figures = words::figures(training, run).into_iter().map(Vec::from).collect();
    [
        text::paragraph("", &format!("{}.", words::workload(training, run))),
        text::paragraph("", &words::steps(run)) + "\n",
        table(&words::FIGURE_HEADINGS, figures),
        table(&words::TIME_HEADINGS, words::time_rows(run)),
        table(&words::SCALING_HEADINGS, words::scaling_rows(training)),
        words::scaling(training).map(|sentence| text::paragraph("", &sentence) + "\n").unwrap_or_default(),
    ]
    .concat()
}
