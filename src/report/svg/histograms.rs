//! How results lie around their median: a small histogram for each benchmark, on one axis.

use std::collections::BTreeMap;

use super::axes::{self, Axis, ROOM_BELOW};
use super::canvas::{ALARM, Anchor, Canvas, FAINT, Font, INK, Marker, PALETTE, Stroke};
use super::geometry::{Point, Rect, Segment};
use super::scale::{LinearScale, extent};
use super::typeset::elided;
use crate::analysis::fleet::Distribution;
use crate::base::units::significant;
use crate::report::fleet;

const WIDTH: f64 = 460.0;
const LEFT: f64 = 166.0;
const TOP: f64 = 12.0;
const ROW_HEIGHT: f64 = 30.0;
const BAR_WIDTH: f64 = 3.0;
const FONT: Font = Font::new(12.0, INK).anchored(Anchor::End);
/// What is higher is drawn here.
const HIGHEST_SHARE: f64 = 2.0;

/// Draws `shown` on an axis that has room for `all`.
pub fn histograms(shown: &[Distribution], all: &[Distribution]) -> String {
    let percent = |share: f64| 100.0 * share.min(HIGHEST_SHARE);
    let percents = all.iter().flat_map(|one| &one.shares).map(|(share, _)| percent(*share));
    let (low, high) = extent(percents.chain([91.0, 104.0])).unwrap_or_default();
    let frame =
        Rect { left: LEFT, top: TOP, right: WIDTH - 26.0, bottom: TOP + ROW_HEIGHT * shown.len() as f64 };
    let scale = LinearScale::new(((low - 1.0).max(0.0), high + 1.0), 6.0, (frame.left, frame.right));
    let mut canvas = Canvas::default();
    let axis = |title, ticks| Axis { title, ticks, label: |percent| format!("{}%", significant(percent)) };
    axes::draw(&mut canvas, frame, &axis("Share of the median", scale.ticks()), &axis("", Vec::new()));

    for (row, distribution) in (1..).zip(shown) {
        let floor = TOP + ROW_HEIGHT * f64::from(row);
        let name = fleet::benchmark(&distribution.benchmark, distribution.soak);
        let middle = floor - ROW_HEIGHT / 2.0;
        canvas.text(Point::new(LEFT - 8.0, middle), &elided(&name, FONT.size, LEFT - 12.0), FONT);
        if floor < frame.bottom {
            let rule = Segment::new(Point::new(frame.left, floor), Point::new(frame.right, floor));
            canvas.line(rule, Stroke::solid(FAINT, 1.0));
        }
        let mut bins: BTreeMap<(bool, i32), (u32, f64)> = BTreeMap::new();
        for (share, is_outlier) in &distribution.shares {
            let bin = (scale.pixel(percent(*share)) / BAR_WIDTH).round() as i32;
            let (count, least) = bins.entry((*is_outlier, bin)).or_insert((0, *share));
            (*count, *least) = (*count + 1, least.min(*share));
        }
        let most = bins.values().map(|(count, _)| *count).max().unwrap_or(1);
        for ((is_outlier, bin), (count, least)) in bins {
            let x = f64::from(bin) * BAR_WIDTH;
            if is_outlier {
                let tooltip = format!("{count} at {:.0}%", 100.0 * least);
                canvas.marker(Point::new(x, middle), Marker::Diamond, ALARM, &tooltip);
            } else {
                // One result among thousands still shows.
                let top = floor - (f64::from(count) / f64::from(most) * (ROW_HEIGHT - 6.0)).max(3.0);
                let bar = Rect { left: x - BAR_WIDTH / 2.0, top, right: x + BAR_WIDTH / 2.0, bottom: floor };
                canvas.rect(bar, PALETTE[0], "none");
            }
        }
    }
    canvas.finish("Results as shares of the fleet's median", WIDTH, frame.bottom + ROOM_BELOW)
}
