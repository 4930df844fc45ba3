//! Horizontal bars against a common mark, laid out by the browser so that they fit any width.

use askama::Template;

use super::blocks::{Badge, Block};

#[derive(Default)]
pub struct Bar {
    pub name: String,
    /// Under the name.
    pub detail: String,
    /// The length, where the mark is at 1.
    pub value: Option<f64>,
    /// The least and the greatest of what `value` stands for.
    pub range: Option<(f64, f64)>,
    pub band: Option<(f64, f64)>,
    /// `value` in words.
    pub figure: String,
    /// What `value` was worked out from.
    pub basis: String,
    pub badge: Option<Badge>,
    pub remark: String,
}

pub struct Group {
    pub title: String,
    pub bars: Vec<Bar>,
}

#[derive(Template)]
#[template(path = "bars.html")]
struct Chart<'a> {
    groups: &'a [Group],
    mark: &'a str,
    longest: f64,
    has_bands: bool,
    has_ranges: bool,
}

impl Chart<'_> {
    /// CSS that stretches an element over this part of the track.
    fn span(&self, (from, to): &(f64, f64)) -> String {
        let percent = |value: f64| 100.0 * (value / self.longest).clamp(0.0, 1.0);
        format!("left:{:.1}%;width:{:.1}%", percent(*from), (percent(*to) - percent(*from)).max(0.0))
    }

    fn bar(&self, value: &f64) -> String {
        self.span(&(0.0, *value))
    }
}

/// `mark` names the line at 1. A bar beyond `limit` is cut off there, so that it does not dwarf the rest.
pub fn chart(groups: &[Group], mark: &str, limit: f64) -> Block {
    let bars = || groups.iter().flat_map(|group| &group.bars);
    let ends =
        bars().flat_map(|bar| [bar.value, bar.range.map(|(_, high)| high), bar.band.map(|(_, high)| high)]);
    let longest = ends.flatten().fold(1.0, f64::max).min(limit) * 1.04;
    let has_bands = bars().any(|bar| bar.band.is_some());
    let has_ranges = bars().any(|bar| bar.range.is_some());
    Block::of(&Chart { groups, mark, longest, has_bands, has_ranges })
}
