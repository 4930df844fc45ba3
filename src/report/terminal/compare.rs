//! A comparison on the screen: its tables, what to beware of, and then who won.

use crate::domain::finding::Code;
use console::{measure_text_width, style};

use crate::analysis::compare::Comparison;
use crate::domain::record::Finding;
use crate::report::comparison::{self, Grid};
use crate::report::text;

const WIDTH: usize = 100;
const GAP: usize = 2;

pub fn comparison(comparison: &Comparison) -> String {
    let prose = |lines: Vec<String>| lines.iter().map(|line| text::paragraph("", line)).collect::<String>();
    let remarks = comparison::remarks(comparison).into_iter().map(|remark| {
        super::findings(&[Finding::new(Code::Other(String::new()), remark.severity, &[], remark.message)])
    });
    let mut sections: Vec<String> = comparison::grids(comparison).iter().map(titled).collect();
    sections.push(prose(comparison::legend(comparison)) + &remarks.collect::<String>());
    sections.push(prose(comparison::conclusions(comparison)));
    sections.retain(|section| !section.is_empty());
    sections.join("\n")
}

fn titled(grid: &Grid) -> String {
    let parts: Vec<String> = column_runs(grid).iter().map(|columns| table(grid, columns)).collect();
    format!("{}\n{}", style(text::sanitize(&grid.title)).bold().underlined(), parts.join("\n"))
}

/// The chips' columns, in as many runs as it takes to fit the terminal.
fn column_runs(grid: &Grid) -> Vec<Vec<usize>> {
    let width = |column: usize| {
        let cells = [&grid.headings].into_iter().chain(&grid.rows);
        cells.map(|row| measure_text_width(&text::sanitize(&row[column]))).max().unwrap_or(0)
    };
    let room = text::terminal_width().unwrap_or(WIDTH).saturating_sub(width(0));
    let mut runs: Vec<Vec<usize>> = Vec::new();
    let mut used = 0;
    for column in 1..grid.headings.len() {
        let needed = GAP + width(column);
        used += needed;
        match runs.last_mut().filter(|_| used <= room) {
            Some(run) => run.push(column),
            None => {
                runs.push(vec![0, column]);
                used = needed;
            }
        }
    }
    runs
}

fn table(grid: &Grid, columns: &[usize]) -> String {
    let headings: Vec<String> = columns.iter().map(|column| grid.marked_heading(*column)).collect();
    text::table(
        &headings.iter().map(String::as_str).collect::<Vec<_>>(),
        grid.rows.iter().map(|row| columns.iter().map(|column| row[*column].clone()).collect()),
    )
}
