//! Figures and times, picked out of a line by their labels.

use std::borrow::Cow;

use jiff::civil::DateTime;
use jiff::tz::Offset;

use crate::measure::import::words::{number, pattern};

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

/// The first date and time in `line`, in seconds since 1970. One without a zone counts as UTC.
pub fn stamp(line: &str) -> Option<f64> {
    let form = pattern!(
        r"(?-u)\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d{1,9})?(?:[+-]\d\d:?\d\d)?|\b[IWEF]\d{4}(?:\d{4})? \d\d:\d\d:\d\d\.\d{1,9}"
    );
    let text = form.find(line)?.as_str();
    let text = match text.strip_prefix(['I', 'W', 'E', 'F']) {
        Some(glog) => {
            let (date, time) = glog.split_once(' ')?;
            // glog may name no year. In a leap year, the end of February would look like a day's pause.
            let (year, day) = if date.len() == 4 { ("2001", date) } else { date.split_at(4) };
            format!("{year}-{}-{} {time}", &day[..2], &day[2..]).into()
        }
        None if text.contains('/') => text.replace('/', "-").into(),
        None => Cow::Borrowed(text),
    };
    let time = match text[19..].contains(['+', '-']) {
        true => text.parse().ok()?,
        false => Offset::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok()?,
    };
    Some(jiff::Timestamp::as_microsecond(time) as f64 / 1e6)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_one_moment_is_the_same_stamp() {
        for line in [
            "[2001-01-02 03:04:05.500000] iteration",
            "2001/01/02 03:04:05,500 - root",
            "2001-01-02T05:04:05.5+02:00",
            "I0102 03:04:05.500000 77 train.py:1]",
            "I20010102 03:04:05.500000 77 train.py:1]",
        ] {
            assert_eq!(stamp(line), Some(978_404_645.5), "{line}");
        }
        assert_eq!(stamp("2001-13-02 03:04:05"), None);
    }
}
