//! Figures and times, picked out of a line by their labels.

use crate::measure::import::words::number;

const HIGHEST_STEP: f64 = 1e12;

/// The number that follows `label`, which may have commas between its thousands.
fn number_after(line: &str, label: &str) -> Option<f64> {
    let at = memchr::memmem::find(line.as_bytes(), label.as_bytes())?;
    let rest = line[at + label.len()..].trim_start_matches([' ', ':', '=']);
    let is_in_number = |byte: &u8| byte.is_ascii_digit() || b".,eE+-".contains(byte);
    let digits = rest[..rest.bytes().take_while(is_in_number).count()].trim_end_matches(',');
    if digits.contains(',') { number(&digits.replace(',', "")) } else { number(digits) }
}

/// A time or a rate, which zero cannot be.
pub fn figure(line: &str, label: &str) -> Option<f64> {
    number_after(line, label).filter(|figure| *figure > 0.0)
}

pub fn count(line: &str, label: &str) -> Option<u32> {
    whole(number_after(line, label)?)
}

pub fn whole(figure: f64) -> Option<u32> {
    ((1.0..=1e9).contains(&figure) && figure.fract() == 0.0).then_some(figure as u32)
}

pub fn step_after(line: &str, label: &str) -> Option<u64> {
    step_number(number_after(line, label)?)
}

pub fn step_number(figure: f64) -> Option<u64> {
    ((0.0..=HIGHEST_STEP).contains(&figure) && figure.fract() == 0.0).then_some(figure as u64)
}
