//! The rows of the table, whose columns differ by release and by collective.

use crate::measure::import::words::{brief, number, pattern, times};

const MOST_KINDS: usize = 256;

pub struct Layout {
    pub has_operation: bool,
    pub has_root: bool,
    /// The place of each `algbw` among the columns from the first time on.
    bandwidths: Vec<usize>,
    /// The place of each check.
    checks: Vec<usize>,
    counts_wrong: bool,
    seconds_per_unit: f64,
}

impl Layout {
    pub fn of_header(header: &str) -> Option<Self> {
        let names: Vec<&str> = header.split_ascii_whitespace().collect();
        let figures = &names[names.iter().position(|name| name.ends_with("time"))?..];
        let places =
            |wanted: &[&str]| (1..figures.len()).filter(|at| wanted.contains(&figures[*at])).collect();
        let layout = Self {
            has_operation: names.contains(&"redop") || names.contains(&"op"),
            has_root: names.contains(&"root"),
            bandwidths: places(&["algbw"]),
            checks: places(&["#wrong", "error", "res", "delta"]),
            counts_wrong: names.contains(&"#wrong"),
            // The first releases call the size `bytes`, and give times in milliseconds.
            seconds_per_unit: if names[0] == "bytes" { 1e-3 } else { 1e-6 },
        };
        (!layout.bandwidths.is_empty()).then_some(layout)
    }

    /// For rows that were copied without their header.
    fn usual(has_root: bool) -> Self {
        Self {
            has_operation: true,
            has_root,
            bandwidths: vec![1, 5],
            checks: vec![3, 7],
            counts_wrong: has_root,
            seconds_per_unit: 1e-6,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Check {
    Absent,
    Wrong(f64),
    /// The largest error, which rounding makes more than zero on sound hardware.
    Error,
    OverThreshold,
}

pub struct Timing {
    pub seconds: f64,
    pub algorithm: f64,
    pub bus: f64,
    pub check: Check,
}

pub struct Row {
    pub bytes: u64,
    /// The size over that of `count` elements: the rank count, where the buffer has a block for each.
    pub blocks: Option<u64>,
    /// The place of its type and operation among those of the run.
    pub kind: usize,
    pub reduces: bool,
    pub is_rooted: bool,
    /// Out of place, unless only in-place figures were printed.
    pub first: Timing,
    pub in_place: Option<Timing>,
}

impl Row {
    pub fn wrong(&self) -> Option<&'static str> {
        [Some(&self.first), self.in_place.as_ref()].into_iter().flatten().find_map(|timing| {
            match timing.check {
                Check::Wrong(count) if count > 0.0 => Some("counts wrong values"),
                Check::OverThreshold => Some("marks an error over its threshold"),
                _ => None,
            }
        })
    }
}

pub enum Parsed {
    Row(Row),
    Partial,
    Garbled,
}

fn is_count(word: &str) -> bool {
    word.bytes().all(|byte| byte.is_ascii_digit())
}

pub fn starts_row(text: &str) -> bool {
    let mut words = text.split_ascii_whitespace();
    words.next().is_some_and(is_count)
        && words.next().is_some_and(is_count)
        && words.next().is_some_and(|name| name.starts_with(|c: char| c.is_ascii_lowercase()))
}

pub fn resembles_row(text: &str) -> bool {
    text.split_ascii_whitespace().filter(|word| number(word).is_some()).count() >= 6
}

/// A row is printed in three parts, and NCCL may put `host:pid:tid [gpu] NCCL INFO` right after any.
pub fn before_debug_message<'a, 'b>(text: &'a str, hosts: impl Iterator<Item = &'b str>) -> &'a str {
    let Some(message) =
        text.contains("CCL ").then(|| pattern!(r":[0-9]+:[0-9]+ \[[0-9]+\] ").find(text)).flatten()
    else {
        return text;
    };
    let with_host = &text[..message.start()];
    hosts.filter_map(|host| with_host.strip_suffix(host.split('.').next()?)).next().unwrap_or_else(|| {
        let Some((_, last)) = with_host.rsplit_once(' ') else { return "" };
        let own = pattern!(r"^(?:N/A|[0-9]e[-+][0-9]{2}\*?|-1|0|[0-9]+|[a-z]+)").find(last);
        &with_host[..with_host.len() - last.len() + own.map_or(0, |own| own.end())]
    })
}

/// `kinds` gains the row's type and operation, if they are new.
pub fn parse(text: &str, layout: Option<&Layout>, kinds: &mut Vec<String>) -> Parsed {
    let mut words = Vec::with_capacity(16);
    words.extend(text.split_ascii_whitespace());
    let [size, count, element, rest @ ..] = &words[..] else { return Parsed::Partial };
    let operation = rest.first().copied().filter(|word| word.starts_with(|c: char| c.is_ascii_lowercase()));
    let rest = &rest[usize::from(operation.is_some())..];
    let layout = match layout {
        Some(layout) => layout,
        None => &Layout::usual(rest.first() == Some(&"-1") || rest.len() == 9),
    };
    let Some((root, figures)) = rest.split_at_checked(usize::from(layout.has_root)) else {
        return Parsed::Partial;
    };
    let last = layout.bandwidths.iter().map(|at| at + 1).chain(layout.checks.iter().copied()).max();
    if last.is_none_or(|last| last >= figures.len()) {
        return Parsed::Partial;
    }
    let timing = |group: usize| {
        let at = *layout.bandwidths.get(group)?;
        let check = match layout.checks.get(group).map(|at| figures[*at]) {
            None | Some("N/A") => Check::Absent,
            Some(marked) if marked.ends_with('*') || matches!(marked, "nan" | "inf") => Check::OverThreshold,
            Some(count) if layout.counts_wrong => Check::Wrong(number(count)?),
            Some(error) => error.parse::<f64>().ok().map(|_| Check::Error)?,
        };
        let seconds = number(figures[at - 1])? * layout.seconds_per_unit;
        Some(Timing {
            seconds,
            algorithm: times(figures[at], 1e9)?,
            bus: times(figures[at + 1], 1e9)?,
            check,
        })
    };
    let was_run = |group: usize| layout.bandwidths.get(group).is_some_and(|at| figures[*at] != "N/A");
    let mut row = || {
        let (first, in_place) = match (was_run(0), was_run(1)) {
            (true, true) => (timing(0)?, Some(timing(1)?)),
            (out_of_place, _) => (timing(usize::from(!out_of_place))?, None),
        };
        let (bytes, count): (u64, u64) = (size.parse().ok()?, count.parse().ok()?);
        let operation = operation.unwrap_or("none");
        let is_own = |kind: &String| kind.split_once(' ') == Some((*element, operation));
        let kind = kinds.iter().position(is_own).or_else(|| {
            (kinds.len() < MOST_KINDS).then(|| kinds.push(brief(&format!("{element} {operation}"))))?;
            Some(kinds.len() - 1)
        })?;
        Some(Row {
            bytes,
            blocks: element_size(element).and_then(|size| bytes.checked_div(count.checked_mul(size)?)),
            kind,
            reduces: operation != "none",
            is_rooted: root.first().is_some_and(|root| !root.starts_with('-')),
            first,
            in_place,
        })
    };
    row().map_or(Parsed::Garbled, Parsed::Row)
}

fn element_size(name: &str) -> Option<u64> {
    match name {
        "double" | "int64" | "uint64" => Some(8),
        "float" | "int" | "int32" | "uint32" => Some(4),
        "half" | "bfloat16" => Some(2),
        _ => (name == "char" || name.contains('8')).then_some(1),
    }
}
