//! The GEMM rates on a model's own shapes: a row for each operator, a column for each precision.

use crate::base::grouping::{distinct, grouped};
use crate::base::stats;
use crate::domain::record::{Device, Record};
use crate::report::results::size;
use crate::report::text;

/// The median over `siblings`. Empty unless they were timed on a model's shapes.
pub fn table(record: &Record, siblings: &[&Device]) -> String {
    let mut points = record.led_by(siblings);
    points.retain(|point| point.case.conditions.operator.is_some() && point.rate().is_some());
    let Some(model) = points.first().and_then(|point| point.case.conditions.model.as_deref()) else {
        return String::new();
    };
    let precisions = distinct(points.iter().map(|point| point.id().variant()));
    let rows = grouped(points.iter().copied(), |point| (&point.case.conditions.operator, size(point)));
    let rows = rows.iter().map(|row| {
        let cell = |precision: &String| {
            let of_precision = || row.iter().filter(|point| point.id().variant() == *precision);
            let rate = stats::median(&Vec::from_iter(of_precision().filter_map(|point| point.rate())));
            rate.zip(of_precision().next()).map_or("-".into(), |(rate, point)| point.metric.show(rate))
        };
        let names = [row[0].case.conditions.operator.clone().unwrap_or_default(), size(row[0])];
        names.into_iter().chain(precisions.iter().map(cell)).collect()
    });
    let columns = precisions.iter().map(|precision| format!(">{precision}"));
    let headings: Vec<String> = [model.into(), ">shape".into()].into_iter().chain(columns).collect();
    text::table(&headings, rows) + "\n"
}
