//! STREAM, and the kernels that it shares with BabelStream.

use super::builder::{Reading, Series, Size};
use super::context::{Context, Reader};
use super::devices::Chip;
use super::words::{number, pattern, times};
use crate::base::text::log_lines::Line;
use crate::domain::benchmark::{BenchmarkId, memory};
use crate::domain::record::{Statistic, Status};

pub const MARK: &str = r"STREAM [vV]ersion|Function +(?:Best )?Rate ";
const TOOL: &str = "STREAM";
/// Rows wait for the outcome of the validation, but no more than this many.
pub const MOST_WAITING: usize = 4096;

pub struct Kernel {
    pub kind: memory::Kind,
    pub array: Size,
    pub rate: f64,
    pub seconds: Option<f64>,
}

pub fn kernel_kind(name: &str) -> Option<memory::Kind> {
    if name.eq_ignore_ascii_case("mul") {
        Some(memory::Kind::Scale)
    } else {
        name.to_ascii_lowercase().parse().ok()
    }
}

/// `is_valid` is `None` where the log does not show a validation.
pub fn add_kernels(
    tool: &'static str,
    chip: Chip,
    kernels: Vec<Kernel>,
    is_valid: Option<bool>,
    context: &mut Context,
) -> anyhow::Result<()> {
    if kernels.is_empty() {
        return Ok(());
    }
    let device = context.device(chip)?;
    kernels.into_iter().try_for_each(|Kernel { kind, array, rate, seconds }| {
        let reading = match is_valid {
            Some(false) => Reading::failed(Status::WrongResult, format!("{tool}'s validation failed")),
            _ => Reading { best: Some(rate), seconds, checked: is_valid.is_some(), ..Reading::of(rate) },
        };
        context.add(Series::new(tool, BenchmarkId::Memory(kind), &[device], Statistic::Best), array, reading)
    })
}

#[derive(Default)]
pub struct Run {
    is_open: bool,
    has_table: bool,
    element: Option<f64>,
    elements: Option<f64>,
    kernels: Vec<Kernel>,
    is_valid: Option<bool>,
}

impl Reader for Run {
    fn line(&mut self, line: &Line, context: &mut Context) -> anyhow::Result<()> {
        let text = line.text;
        let is_header = text.starts_with("Function ");
        if is_header || text.starts_with("STREAM ") {
            if self.has_table || !is_header {
                self.finish(context)?;
            }
            (self.is_open, self.has_table) = (true, is_header);
        } else if let Some((name, row)) = text.split_once(':')
            && let Some(kind) = kernel_kind(name)
        {
            let figures: Option<Vec<f64>> = row.split_ascii_whitespace().map(number).collect();
            let rate = row.split_ascii_whitespace().next().and_then(|rate| times(rate, 1e6));
            match (figures.as_deref(), rate) {
                (Some(&[_, _, fastest, _]), Some(rate)) if self.kernels.len() < MOST_WAITING => {
                    let bytes = self.elements.map(|count| count * self.element.unwrap_or(8.0));
                    let array = bytes.map_or(Size::Unstated, |bytes| Size::Bytes(bytes as u64));
                    self.kernels.push(Kernel { kind, array, rate, seconds: Some(fastest) });
                }
                _ => context.unreadable_row(),
            }
        } else if text.starts_with("Solution Validates") {
            self.is_valid.get_or_insert(true);
        } else if text.starts_with("Failed Validation") {
            self.is_valid = Some(false);
        } else if let Some(groups) = pattern!(r"^This system uses +([0-9]+) bytes").captures(text) {
            self.element = number(&groups[1]);
        } else if let Some(groups) = pattern!(r"^(?:Total Aggregate )?Array size *= *([0-9]+)").captures(text)
        {
            self.elements = number(&groups[1]);
        }
        Ok(())
    }

    fn finish(&mut self, context: &mut Context) -> anyhow::Result<()> {
        let run = std::mem::take(self);
        if run.is_open && run.is_valid.is_none() {
            context.cut_off(TOOL);
        }
        add_kernels(TOOL, Chip::cpu(), run.kernels, run.is_valid, context)
    }
}
