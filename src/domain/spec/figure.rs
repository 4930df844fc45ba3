//! The kinds of value in a spec file, and the range in which each is plausible.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;

use serde::de::Error;
use serde::{Deserialize, Deserializer};
use toml::Value;

use super::sheet::{Basis, Origin};
use crate::base::units::{ByteRate, Bytes, FlopRate, Hertz, QuantityError, Watts};

pub const SOURCED_KEYS: [&str; 5] = ["value", "source", "derived", "unverified", "note"];

pub trait Figure: Sized {
    /// The error follows the key, as in "`power` must be ...".
    fn read(value: Value) -> Result<Self, String>;
}

/// For `deserialize_with`.
pub fn figure<'de, D: Deserializer<'de>, T: Figure>(deserializer: D) -> Result<T, D::Error> {
    T::read(Value::deserialize(deserializer)?)
        .map_err(|problem| D::Error::custom(format!("`{{key}}` {problem}")))
}

/// A plain value, or a table of the value and where it comes from.
#[derive(Deserialize)]
#[serde(transparent, bound = "T: Figure")]
pub struct Sourced<T>(#[serde(deserialize_with = "figure")] pub (T, Origin));

impl<T: Figure> Figure for (T, Origin) {
    fn read(value: Value) -> Result<Self, String> {
        let Value::Table(mut table) = value else {
            return Ok((T::read(value)?, Origin { basis: Basis::User, source: None, note: None }));
        };
        let value =
            T::read(table.remove("value").ok_or("has no `value`. Add one, or leave the figure out")?)?;
        let is_unverified = optional(&mut table, "unverified")? == Some(true);
        let (basis, source) = match (optional(&mut table, "source")?, optional(&mut table, "derived")?) {
            (source, _) if is_unverified => (Basis::Unverified, source),
            (_, Some(arithmetic)) => (Basis::Derived, Some(arithmetic)),
            (Some(source), _) => (Basis::Cited, Some(source)),
            (None, None) => (Basis::User, None),
        };
        Ok((value, Origin { basis, source, note: optional(&mut table, "note")? }))
    }
}

fn optional<T: Figure>(table: &mut toml::Table, key: &str) -> Result<Option<T>, String> {
    table
        .remove(key)
        .map(T::read)
        .transpose()
        .map_err(|problem| format!("has the key `{key}`, which {problem}"))
}

impl<T: Figure> Figure for Option<T> {
    fn read(value: Value) -> Result<Self, String> {
        T::read(value).map(Some)
    }
}

/// A lone value is a list of one.
impl<T: Figure> Figure for Vec<T> {
    fn read(value: Value) -> Result<Self, String> {
        match value {
            Value::Array(items) => items.into_iter().map(T::read).collect(),
            lone => Ok(vec![T::read(lone)?]),
        }
    }
}

impl Figure for bool {
    fn read(value: Value) -> Result<Self, String> {
        value.as_bool().ok_or_else(|| "must be true or false, without quotes".into())
    }
}

impl Figure for u32 {
    fn read(value: Value) -> Result<Self, String> {
        let count = number(&value).filter(|count| count.fract() == 0.0 && (1.0..=1e6).contains(count));
        Ok(count.ok_or("must be a whole number from 1 to 1000000")? as u32)
    }
}

impl Figure for String {
    fn read(value: Value) -> Result<Self, String> {
        let text = value.as_str().map(str::trim).filter(|text| !text.is_empty());
        Ok(text.ok_or("must be text in quotes, and not empty")?.into())
    }
}

macro_rules! quantities {
    ($($kind:ty: $from_base:expr, $range:expr, $example:literal;)*) => {$(
        impl Figure for $kind {
            fn read(value: Value) -> Result<Self, String> {
                quantity(&value, $from_base, $range, $example)
            }
        }
    )*};
}

// The ranges are wide enough for any chip, and still catch a unit that was left off.
quantities! {
    FlopRate: Self, Self(1e7)..=Self(1e20), "989 TFLOP/s";
    ByteRate: Self, Self(1e7)..=Self(1e17), "3350 GB/s";
    Bytes: |bytes| Self(bytes as u64), Self::mib(1)..=Self::gib(1 << 20), "192 GB";
    Watts: Self, Self(1.0)..=Self(5e5), "700 W";
    Hertz: Self, Self(1e7)..=Self(2e10), "1830 MHz";
}

/// A number without a unit, in quotes or not.
pub fn number(value: &Value) -> Option<f64> {
    let whole = value.as_integer().map(|whole| whole as f64);
    whole
        .or(value.as_float())
        .or_else(|| value.as_str()?.trim().parse().ok())
        .filter(|number| number.is_finite())
}

fn quantity<T>(
    stated: &Value,
    from_base: fn(f64) -> T,
    range: RangeInclusive<T>,
    example: &str,
) -> Result<T, String>
where
    T: FromStr<Err = QuantityError> + PartialOrd + Display,
{
    let (like, bare) = (format!("like {{key}} = \"{example}\""), number(stated));
    let value = match (bare, stated.as_str()) {
        (Some(number), _) => from_base(number),
        (None, Some(text)) => text.parse().map_err(|error| format!("cannot be read: {error}"))?,
        (None, None) => return Err(format!("must be a quantity. Write it {like}")),
    };
    if range.contains(&value) {
        return Ok(value);
    }
    let (least, most) = range.into_inner();
    Err(if value <= from_base(0.0) {
        "must be more than zero. Leave the line out if the figure is unknown".to_owned()
    } else if bare.is_some() && value < least {
        format!("has no unit, so it means {value}, which is too little for a chip. Write it {like}")
    } else {
        format!("is {value}, outside the plausible {least} to {most}. Check the number and its unit")
    })
}
