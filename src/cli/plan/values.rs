//! The values of flags that several plans have, so that each reads the same in all.

use crate::analysis::compare::{Price, Term};
use crate::base::text::table::number;
use crate::base::units::{Seconds, significant};
use crate::cli::values;

/// Far beyond the MTBF of a single chip.
const LONGEST: Seconds = Seconds(1000.0 * Seconds::YEAR.0);
/// Nothing rents for this much an hour, and no chip that trains is bought for less.
const DEAREST_HOUR: f64 = 1000.0;

pub fn time_or_zero(text: &str) -> Result<Seconds, String> {
    let time = text.parse::<Seconds>().map_err(|error| error.to_string())?;
    if time <= LONGEST { Ok(time) } else { Err("it must be 1,000 years at most".into()) }
}

pub fn time(text: &str) -> Result<Seconds, String> {
    let time = time_or_zero(text)?;
    if time.0 >= 1e-3 { Ok(time) } else { Err("it must be above zero, and 1 ms at least".into()) }
}

/// From `2%` or `2`, to 0.02.
pub fn share(text: &str) -> Result<f64, String> {
    let digits = text.trim().trim_end_matches('%').trim_end();
    let percent =
        digits.replace(',', ".").parse::<f64>().ok().filter(|percent| (0.0..=99.99).contains(percent));
    let percent = percent.ok_or("it must be a percentage from 0% to 99.99%")?.abs();
    if percent > 0.0 && percent < 1.0 && !text.contains('%') {
        return Err(format!(
            "it could mean {percent}% or {}%; write the % sign",
            significant(100.0 * percent)
        ));
    }
    Ok(percent / 100.0)
}

pub fn tokens(text: &str) -> Result<f64, String> {
    let scale = |unit: &str| match unit.trim().to_lowercase().trim_end_matches("tokens").trim_end() {
        "" => Some(1.0),
        "k" => Some(1e3),
        "m" | "million" => Some(1e6),
        "b" | "g" | "billion" => Some(1e9),
        "t" | "trillion" => Some(1e12),
        _ => None,
    };
    let figure = number::parse(text, number::typed_mark(text)).ok().filter(|figure| figure.before.is_empty());
    let tokens = figure.and_then(|figure| Some(figure.value * scale(&figure.after)?));
    let tokens = tokens.filter(|tokens| (1.0..=1e18).contains(tokens));
    tokens.ok_or_else(|| "it must be from 1 to 1e18 tokens, written like 15T, 300B or 1.5e12".into())
}

/// A small amount with no term can only be hourly.
pub fn hourly_price(text: &str) -> Result<Price, String> {
    const FORM: &str = "write it like 2.50/h for a chip or 98/h/8chips for a node";
    let price = values::price(text, number::typed_mark(text)).ok().filter(|price| price.amount < 1e9);
    let price = price.ok_or_else(|| format!("it must be a price above zero; {FORM}"))?;
    if price.term == Term::Purchase && price.amount >= DEAREST_HOUR {
        return Err(format!("that looks like a purchase; spread it over the hours of use and {FORM}"));
    }
    Ok(price)
}
