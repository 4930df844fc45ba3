//! nccl-tests and rccl-tests: a banner, a list of ranks, a table and a footer.

mod cliques;
mod infer;
mod json;
mod table;

use std::collections::{BTreeMap, HashMap, HashSet};

use itertools::Itertools;

pub use json::read_json;

use super::builder::{Reading, Series, Size};
use super::collective_in;
use super::context::{Context, Reader};
use super::devices::{Chip, MOST_RANKS};
use super::words::{brief, number, pattern};
use crate::base::text::log_lines::Line;
use crate::domain::benchmark::collective::Collective;
use crate::domain::benchmark::{BenchmarkId, Span};
use crate::domain::record::{Statistic, Status};
use cliques::Cliques;
use table::{Check, Layout, Parsed, Row};

pub const MARK: &str = concat!(
    r"# *nThread +[0-9]|# *[nr]ccl-tests version|# *Collective test starting|# *Using devices",
    r"|# *(?:size|bytes) +(?:count|N) +type ",
    r"|[0-9]+ +[0-9]+ +(?:float|double|half|bfloat16|u?int(?:8|32|64)) ",
);

/// Rows wait for the footer, which may void them, but no more than this many.
const MOST_WAITING: usize = 4096;
/// Under this, two decimals of GB/s say less than the time does.
const LEAST_PRECISE_RATE: f64 = 1e8;
const LARGEST_USUAL_NODE: u32 = 8;

#[derive(Default)]
pub struct Run {
    is_rccl: bool,
    has_banner: bool,
    named: Option<Collective>,
    hinted: Option<Collective>,
    /// The ranks of the first group, which the table is about.
    ranks: BTreeMap<u32, Chip>,
    cliques: Cliques,
    layout: Option<Layout>,
    /// The start of a row that a debug message broke into.
    fragment: String,
    /// Each type and operation that the rows name.
    kinds: Vec<String>,
    rows: Vec<Row>,
    has_rows: bool,
    /// The count of the footer, once it is read.
    out_of_bounds: Option<f64>,
}

impl Reader for Run {
    fn line(&mut self, line: &Line, context: &mut Context) -> anyhow::Result<()> {
        let text = line.text;
        self.cliques.read(text);
        if let Some(comment) = text.strip_prefix('#') {
            return self.comment(comment.trim_start(), context);
        }
        if text.starts_with(|c: char| c.is_ascii_digit()) || text.starts_with("N/A") {
            return self.table_line(text, context);
        }
        self.is_rccl |= text.starts_with("rccl-tests");
        if text.starts_with("Out of bounds") {
            return self.comment(text, context);
        }
        if pattern!(r"Test (?:NCCL|CUDA|HIP) failure").is_match(text) {
            context.tool_error("the test reports a failure of NCCL or of a GPU");
        }
        Ok(())
    }

    fn finish(&mut self, context: &mut Context) -> anyhow::Result<()> {
        self.drop_fragment(context);
        if self.out_of_bounds.is_none()
            && (self.has_banner || self.has_rows || self.layout.is_some() || self.named.is_some())
        {
            context.cut_off(self.tool());
        }
        self.flush(context)?;
        *self = Self::default();
        Ok(())
    }
}

impl Run {
    fn tool(&self) -> &'static str {
        if self.is_rccl { "rccl-tests" } else { "nccl-tests" }
    }

    fn comment(&mut self, text: &str, context: &mut Context) -> anyhow::Result<()> {
        let is_banner = text.starts_with("nThread");
        let is_header = text.starts_with("size") || text.starts_with("bytes");
        let named = text.strip_prefix("Collective test starting");
        let is_done = self.out_of_bounds.is_some();
        if (is_banner || named.is_some()) && (self.has_banner || self.has_rows || is_done)
            || text.starts_with("Using devices") && self.has_rows
            || is_header && is_done
        {
            self.finish(context)?;
        }
        if is_banner {
            (self.has_banner, self.hinted) = (true, context.hints.collective.take());
        } else if is_header {
            self.layout = Layout::of_header(text).or(self.layout.take());
        } else if let Some(name) = named.or(text.strip_prefix("Collective test concluded")) {
            self.named = self.named.or(collective_in(name));
        } else if text.starts_with("Rank") {
            self.rank(text);
        } else if let Some(count) = text.strip_prefix("Out of bounds values") {
            let words: Vec<&str> = count.split([' ', ':']).filter(|word| !word.is_empty()).collect();
            self.out_of_bounds = match words[..] {
                [count, "OK", ..] => number(count),
                [count, ..] if words.contains(&"FAILED") || count != "0" => {
                    Some(number(count).unwrap_or(1.0).max(1.0))
                }
                _ => None,
            };
        }
        self.is_rccl |= text.starts_with("Errors with asterisks") || text.starts_with("rccl-tests");
        Ok(())
    }

    fn rank(&mut self, text: &str) {
        let mut words = text.split_ascii_whitespace();
        let mut after = |word: &str| words.by_ref().skip_while(|other| *other != word).nth(1);
        let rank = after("Rank").and_then(|rank| rank.parse().ok()).filter(|rank| *rank < MOST_RANKS);
        let is_first_group = !text.contains(" Group ") || after("Group") == Some("0");
        let (host, index) = (after("on").map(brief), after("device").and_then(|index| index.parse().ok()));
        if let (Some(rank), Some(index), true) = (rank, index, is_first_group) {
            let name = text.split_once("] ").map_or("", |(_, name)| name);
            self.is_rccl |= name.starts_with("AMD");
            self.ranks.insert(rank, Chip { host, ..Chip::named(name, index) });
        }
    }

    fn table_line(&mut self, text: &str, context: &mut Context) -> anyhow::Result<()> {
        let hosts = self.ranks.values().filter_map(|chip| chip.host.as_deref());
        let text = table::before_debug_message(text, hosts);
        let starts_row = table::starts_row(text);
        if starts_row {
            self.drop_fragment(context);
            if self.out_of_bounds.is_some() {
                self.finish(context)?;
            }
        } else if self.fragment.is_empty() {
            if self.layout.is_some() && self.out_of_bounds.is_none() && table::resembles_row(text) {
                context.unreadable_row();
            }
            return Ok(());
        }
        self.fragment.push(' ');
        self.fragment += text;
        match table::parse(&self.fragment, self.layout.as_ref(), &mut self.kinds) {
            Parsed::Partial => return Ok(()),
            Parsed::Garbled => context.unreadable_row(),
            Parsed::Row(row) if row.bytes == 0 && row.wrong().is_none() => {
                context.leave_out("a row of size 0")
            }
            Parsed::Row(row) => self.rows.push(row),
        }
        self.fragment.clear();
        self.has_rows = true;
        if self.rows.len() >= MOST_WAITING { self.flush(context) } else { Ok(()) }
    }

    fn drop_fragment(&mut self, context: &mut Context) {
        if !self.fragment.is_empty() {
            context.unreadable_row();
            self.fragment.clear();
        }
    }

    fn flush(&mut self, context: &mut Context) -> anyhow::Result<()> {
        let rows = std::mem::take(&mut self.rows);
        let is_void = self.out_of_bounds.is_some_and(|count| count > 0.0);
        let Some(fastest) = rows.iter().max_by(|a, b| a.first.algorithm.total_cmp(&b.first.algorithm)) else {
            if is_void {
                context.wrong_result("the footer counts wrong values");
            }
            return Ok(());
        };
        let Some((collective, ranks)) = infer::collective_and_ranks(self, fastest, context)? else {
            context.one_rank();
            return Ok(());
        };
        let devices = self.devices(context)?;
        let span = if !self.ranks.values().map(|chip| &chip.host).all_equal() {
            Some(Span::Nodes)
        } else {
            (ranks as usize > devices.len() && ranks > LARGEST_USUAL_NODE).then_some(Span::Unstated)
        };
        let id = BenchmarkId::Collective(collective);
        let series: Vec<_> = (self.kinds.iter().enumerate())
            .map(|(place, kind)| {
                let (variant, precedence) = ((place > 0).then(|| kind.clone()), u8::from(place > 0));
                let plain = Series::new(self.tool(), id.clone(), &devices, Statistic::Mean);
                context.builder.series(Series { ranks: Some(ranks), span, variant, precedence, ..plain })
            })
            .collect();
        let is_void = is_void && rows.iter().all(|row| row.wrong().is_none());
        for row in rows {
            let reading = match row.wrong() {
                Some(what) => Reading::failed(Status::WrongResult, format!("{} {what}", self.tool())),
                None if is_void => Reading::failed(Status::WrongResult, "the footer counts wrong values"),
                None => self.reading(&row, collective.bus_factor(ranks)),
            };
            context.builder.add(series[row.kind], Size::Bytes(row.bytes), reading)?;
        }
        Ok(())
    }

    fn devices(&self, context: &mut Context) -> anyhow::Result<Vec<usize>> {
        let (mut devices, mut taken, mut tried) = (Vec::new(), HashSet::new(), HashMap::new());
        let mut cliques =
            self.cliques.of(self.ranks.values().map(|chip| chip.host.as_deref())).into_iter().flatten();
        for mut chip in self.ranks.values().cloned().chain(self.ranks.is_empty().then(Chip::default)) {
            // Where a scheduler shows each rank only its own GPU, all of them are device 0.
            let index = tried.entry((chip.host.clone(), chip.index)).or_insert(chip.index);
            while !taken.insert((chip.host.clone(), *index)) {
                *index = index.wrapping_add(1);
            }
            (chip.index, chip.clique) = (*index, cliques.next());
            devices.push(context.device(chip)?);
        }
        Ok(devices)
    }

    fn reading(&self, row: &Row, bus_factor: f64) -> Reading {
        let precise = |printed: f64, seconds: f64, factor: f64| {
            if printed < LEAST_PRECISE_RATE && seconds > 0.0 {
                factor * row.bytes as f64 / seconds
            } else {
                printed
            }
        };
        let first = &row.first;
        Reading {
            seconds: Some(first.seconds),
            algorithm_bandwidth: Some(precise(first.algorithm, first.seconds, 1.0)),
            in_place: row.in_place.as_ref().map(|timing| precise(timing.bus, timing.seconds, bus_factor)),
            // Only the footer says whether the largest error was within bounds.
            checked: first.check == Check::Wrong(0.0)
                || first.check == Check::Error && self.out_of_bounds.is_some(),
            ..Reading::of(precise(first.bus, first.seconds, bus_factor))
        }
    }
}
