//! The kinds of value that a sheet holds, and the range in which each is believable.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;

use anyhow::Result;

use super::entry::Entry;
use crate::base::units::{ByteRate, Bytes, FlopRate, Hertz, QuantityError, Watts};

pub trait Figure: Sized {
    fn read(entry: &Entry) -> Result<Self>;
}

impl Figure for FlopRate {
    fn read(entry: &Entry) -> Result<Self> {
        quantity(entry, Self, Self(1e7)..=Self(1e20), "989 TFLOP/s")
    }
}

impl Figure for ByteRate {
    fn read(entry: &Entry) -> Result<Self> {
        quantity(entry, Self, Self(1e7)..=Self(1e17), "3350 GB/s")
    }
}

impl Figure for Bytes {
    fn read(entry: &Entry) -> Result<Self> {
        quantity(entry, |bytes| Self(bytes as u64), Self::mib(1)..=Self::gib(1 << 20), "192 GB")
    }
}

impl Figure for Watts {
    fn read(entry: &Entry) -> Result<Self> {
        quantity(entry, Self, Self(1.0)..=Self(5e5), "700 W")
    }
}

impl Figure for Hertz {
    fn read(entry: &Entry) -> Result<Self> {
        quantity(entry, Self, Self(1e7)..=Self(2e10), "1830 MHz")
    }
}

impl Figure for u32 {
    fn read(entry: &Entry) -> Result<Self> {
        let count = entry.number().filter(|count| count.fract() == 0.0 && (1.0..=1e6).contains(count));
        count
            .map(|count| count as u32)
            .ok_or_else(|| entry.invalid("must be a whole number from 1 to 1000000"))
    }
}

impl Figure for String {
    fn read(entry: &Entry) -> Result<Self> {
        entry.text().map(str::to_owned)
    }
}

/// The ranges are wide enough for any chip, and still catch a unit that was left off.
fn quantity<T>(entry: &Entry, from_base: fn(f64) -> T, range: RangeInclusive<T>, example: &str) -> Result<T>
where
    T: FromStr<Err = QuantityError> + PartialOrd + Display,
{
    let like = format!("like {} = \"{example}\"", entry.key);
    let bare = entry.number().filter(|number| number.is_finite());
    let value = match (bare, entry.text()) {
        (Some(number), _) => from_base(number),
        (None, Ok(text)) => text.parse().map_err(|error| entry.error(format!("`{}`: {error}", entry.key)))?,
        (None, Err(_)) => return Err(entry.invalid(format!("must be a quantity. Write it {like}"))),
    };
    if range.contains(&value) {
        return Ok(value);
    }
    let (least, most) = range.into_inner();
    Err(entry.invalid(if value <= from_base(0.0) {
        "must be more than zero. Leave the line out if the figure is unknown".to_owned()
    } else if bare.is_some() && value < least {
        format!("has no unit, so it means {value}, which is too little for a chip. Write it {like}")
    } else {
        format!("is {value}, outside the believable {least} to {most}. Check the number and its unit")
    }))
}
