//! bandwidthTest of the CUDA samples, as tables or with `--csv`.

use super::builder::{Reading, Series, SeriesId, Size};
use super::context::{Context, Reader};
use super::devices::Chip;
use super::words::{pattern, times};
use crate::base::text::log_lines::Line;
use crate::domain::benchmark::transfer::{self, HostMemory};
use crate::domain::benchmark::{BenchmarkId, Family, memory};
use crate::domain::finding::Code;
use crate::domain::record::{Severity, Statistic};

pub const MARK: &str =
    r"\[CUDA Bandwidth Test\]|bandwidthTest-[HD]2[HD]|(?:Host|Device) to (?:Host|Device) Bandwidth, [0-9]";
const TOOL: &str = "bandwidthTest";
const MOST_DEVICES: usize = 1024;
/// The lesser of the two things that releases have meant by MB, so that no figure is flattered.
const ITS_MEGABYTE: f64 = 1.024e6;

#[derive(Default)]
pub struct Run {
    is_open: bool,
    chips: Vec<Chip>,
    /// The id and the device count of the table being read.
    table: Option<(BenchmarkId, usize)>,
    is_pageable: bool,
    /// With the bytes in its unit, from the table's header on.
    series: Option<(SeriesId, f64)>,
}

impl Reader for Run {
    fn line(&mut self, line: &Line, context: &mut Context) -> anyhow::Result<()> {
        let text = line.text;
        if text.starts_with(|c: char| c.is_ascii_digit()) {
            let mut words = text.split_ascii_whitespace();
            return match (self.series, words.next().filter(|size| size.parse::<u64>().is_ok())) {
                (Some((series, unit)), Some(size)) => {
                    row(series, size, words.next().filter(|_| line.is_ended), unit, context)
                }
                _ => Ok(()),
            };
        }
        if let Some(csv) = text.strip_prefix("bandwidthTest-") {
            return self.csv_row(csv, context);
        }
        if text.starts_with("[CUDA Bandwidth Test]") {
            self.finish(context)?;
            self.is_open = true;
        } else if let Some(groups) =
            pattern!(r"^(Host|Device) to (Host|Device) Bandwidth, ([0-9]+)").captures(text)
        {
            let id = id(&format!("{}2{}", &groups[1][..1], &groups[2][..1]));
            (self.table, self.series, self.is_open) =
                (Some((id, groups[3].parse().unwrap_or(1))), None, true);
        } else if let Some(groups) = pattern!(r"^Device ([0-9]{1,4}): (.*)").captures(text) {
            self.chips.truncate(MOST_DEVICES);
            self.chips.push(Chip::named(&groups[2], groups[1].parse().unwrap_or_default()));
        } else if text.ends_with("Memory Transfers") {
            self.is_pageable = text.starts_with("PAGEABLE");
        } else if let Some((id, count)) = self.table.clone().filter(|_| text.starts_with("Transfer Size")) {
            self.series = Some((self.series(id, count, context)?, unit(text, context)));
        } else if let Some(result) = text.strip_prefix("Result = ") {
            if result != "PASS" {
                context.tool_error("bandwidthTest does not end with PASS");
            }
            *self = Self::default();
        }
        Ok(())
    }

    fn finish(&mut self, context: &mut Context) -> anyhow::Result<()> {
        if std::mem::take(self).is_open {
            context.cut_off(TOOL);
        }
        Ok(())
    }
}

impl Run {
    /// From `H2D-Pinned, Bandwidth = 12.4 GB/s, Time = 0.00549 s, Size = 68000000 bytes, NumDevsUsed = 1`.
    fn csv_row(&mut self, text: &str, context: &mut Context) -> anyhow::Result<()> {
        let field =
            |name: &str| text.split(", ").find_map(|field| field.strip_prefix(name)?.split(' ').next());
        self.is_open = true;
        let (Some(size), Some(count)) =
            (field("Size = "), field("NumDevsUsed = ").and_then(|count| count.parse().ok()))
        else {
            context.unreadable_row();
            return Ok(());
        };
        self.is_pageable = text.contains("Paged");
        let series = self.series(id(text), count, context)?;
        row(series, size, field("Bandwidth = "), unit(text, context), context)
    }

    fn series(&self, id: BenchmarkId, count: usize, context: &mut Context) -> anyhow::Result<SeriesId> {
        let chip =
            |at: usize| self.chips.get(at).cloned().unwrap_or(Chip { index: at as u32, ..Chip::default() });
        let devices: Vec<usize> =
            (0..count.clamp(1, MOST_DEVICES)).map(|at| context.device(chip(at))).collect::<Result<_, _>>()?;
        let host_memory = if self.is_pageable { HostMemory::Pageable } else { HostMemory::Pinned };
        let host_memory = (id.family() == Family::Transfer).then_some(host_memory);
        Ok(context.builder.series(Series {
            host_memory,
            variant: (count > 1).then(|| format!("sum of {count}")),
            // Its small copies within a device are partly served from the cache.
            precedence: if host_memory == Some(HostMemory::Pinned) { 0 } else { 8 },
            ..Series::new(TOOL, id, &devices, Statistic::Mean)
        }))
    }
}

/// Its copy within a device already counts each byte twice.
fn id(route: &str) -> BenchmarkId {
    match route.get(..3) {
        Some("H2D") => BenchmarkId::Transfer(transfer::Kind::H2d),
        Some("D2H") => BenchmarkId::Transfer(transfer::Kind::D2h),
        _ => BenchmarkId::Memory(memory::Kind::Copy),
    }
}

fn unit(text: &str, context: &mut Context) -> f64 {
    if !text.contains("MB/s") {
        return 1e9;
    }
    let what = "this release's MB is read as 1,024,000 bytes; in some it is 2^20, which is 2.4% more";
    context.remark(Severity::Info, Code::UncertainUnit, what);
    ITS_MEGABYTE
}

fn row(
    series: SeriesId,
    size: &str,
    rate: Option<&str>,
    unit: f64,
    context: &mut Context,
) -> anyhow::Result<()> {
    /// Under this size a sound copy can round to 0.0 GB/s.
    const TINY: u64 = 100_000;
    match (size.parse::<u64>(), rate.and_then(|rate| times(rate, unit))) {
        (Ok(..TINY), Some(0.0)) => context.leave_out("a small copy whose rate is rounded to 0"),
        (Ok(bytes), Some(rate)) => {
            let seconds = (rate > 0.0).then(|| bytes as f64 / rate);
            context.builder.add(series, Size::Bytes(bytes), Reading { seconds, ..Reading::of(rate) })?;
        }
        _ => context.unreadable_row(),
    }
    Ok(())
}
