//! Dates and times as services export them and spreadsheets save them.

use std::sync::LazyLock;

use jiff::civil::{self, Date, DateTime};
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};
use regex::Regex;

const YEARS: std::ops::RangeInclusive<i16> = 1970..=2200;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum DateOrder {
    /// 04/05/2023 is 4 May
    Dmy,
    /// 04/05/2023 is 5 April
    Mdy,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Written {
    Instant(Timestamp),
    /// What a clock showed, in a zone that the text does not name.
    Local(DateTime),
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Problem {
    #[error("is not a date and time. Write one such as 2023-05-04T12:30Z.")]
    NotATime,
    #[error("could have the day or the month first. Give --date-order dmy or --date-order mdy.")]
    Ambiguous,
    #[error(
        "ends in letters that name no one offset from UTC. Write the offset, as in +02:00, or remove them and \
         give --time-zone."
    )]
    UnknownZone,
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

/// `Europe/Berlin`, `UTC`, `+02:00` or `UTC-5`.
pub fn zone(text: &str) -> Option<TimeZone> {
    offset(text.trim()).map(TimeZone::fixed).or_else(|| TimeZone::get(text.trim()).ok())
}

/// The zone that a heading such as `Datetime (UTC)` or `time_utc+1` names.
pub fn zone_in_heading(heading: &str) -> Option<TimeZone> {
    static NAMED: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i:utc|gmt)(?: ?[-+][0-9:]+)?|[A-Z][a-z]+/[A-Za-z_/]+"));
    zone(NAMED.find(heading)?.as_str())
}

fn offset(text: &str) -> Option<Offset> {
    static FORM: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)^(?:z|utc|gmt|(?:utc|gmt)? ?([-+])([0-9]{1,2}):?([0-5][0-9])?)$"));
    let found = FORM.captures(text)?;
    let number = |index| found.get(index).and_then(|digits| digits.as_str().parse::<i32>().ok()).unwrap_or(0);
    let sign = if text.contains('-') { -1 } else { 1 };
    Offset::from_seconds(sign * (number(2) * 3600 + number(3) * 60)).ok()
}

/// The order, if only one makes a date of `text`.
pub fn order_shown(text: &str) -> Option<DateOrder> {
    if text.bytes().take(4).all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    match [DateOrder::Dmy, DateOrder::Mdy].map(|order| parse(text, Some(order)).is_ok()) {
        [true, false] => Some(DateOrder::Dmy),
        [false, true] => Some(DateOrder::Mdy),
        _ => None,
    }
}

/// Of a period such as `12:00 - 12:30`, this is the start.
pub fn parse(text: &str, order: Option<DateOrder>) -> Result<Written, Problem> {
    let text = text.split(" - ").next().unwrap_or(text).trim();
    let written = match counted(text).or_else(|| text.parse().ok().map(Written::Instant)) {
        Some(written) => written,
        None => text.parse().map(Written::Local).or_else(|_| spelled(text, order))?,
    };
    let year = match written {
        Written::Instant(instant) => Offset::UTC.to_datetime(instant).year(),
        Written::Local(local) => local.year(),
    };
    if YEARS.contains(&year) { Ok(written) } else { Err(Problem::NotATime) }
}

/// Unix time in seconds or milliseconds, or a spreadsheet's count of days.
fn counted(text: &str) -> Option<Written> {
    let count: f64 = text.replace(',', ".").parse().ok()?;
    let instant = |seconds: f64| Timestamp::from_second(seconds as i64).ok().map(Written::Instant);
    match count {
        3e4..8e4 => {
            let since = SignedDuration::from_mins((count * 1440.0).round() as i64);
            civil::date(1899, 12, 30).at(0, 0, 0, 0).checked_add(since).ok().map(Written::Local)
        }
        1e9..2.2e9 => instant(count),
        1e12..2.2e12 => instant(count / 1e3),
        _ => None,
    }
}

fn spelled(text: &str, order: Option<DateOrder>) -> Result<Written, Problem> {
    static FORM: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?",
            r"([0-9]{1,4}|[a-z]{3,9})[-/., ]+([0-9]{1,2}|[a-z]{3,9})[-/., ]+([0-9]{1,4})",
            r"(?:[t_, ]+([0-9]{1,2})[:.]([0-9]{2})(?:[:.]([0-9]{2})(?:[.,][0-9]+)?)? ?([ap]m)?)? ?(.*)$"
        ))
    });
    let found = FORM.captures(text).ok_or(Problem::NotATime)?;
    let part = |index| found.get(index).map_or("", |part| part.as_str());
    let [hour, minute, second] = [4, 5, 6].map(|index| part(index).parse::<i64>().unwrap_or(0));
    let hour = match part(7).to_lowercase().as_str() {
        "am" if hour <= 12 => hour % 12,
        "pm" if hour <= 12 => hour % 12 + 12,
        _ => hour,
    };
    let since_midnight = (hour * 60 + minute) * 60 + second;
    if minute > 59 || second > 59 || since_midnight > 86_400 {
        return Err(Problem::NotATime);
    }
    let midnight = date([part(1), part(2), part(3)], order)?.at(0, 0, 0, 0);
    let local = midnight.checked_add(SignedDuration::from_secs(since_midnight)).or(Err(Problem::NotATime))?;
    match (part(8), offset(part(8))) {
        ("", _) => Ok(Written::Local(local)),
        (_, Some(offset)) => offset.to_timestamp(local).map(Written::Instant).or(Err(Problem::NotATime)),
        (rest, None) if rest.chars().all(char::is_alphabetic) => Err(Problem::UnknownZone),
        _ => Err(Problem::NotATime),
    }
}

fn date([first, second, third]: [&str; 3], order: Option<DateOrder>) -> Result<Date, Problem> {
    let build = |year: &str, month: &str, day: &str| {
        let century = if year.len() == 2 { 2000 } else { 0 };
        Date::new(century + year.parse::<i16>().ok()?, month_number(month)?, day.parse().ok()?).ok()
    };
    let found = match (build(third, second, first), build(third, first, second), order) {
        _ if first.len() == 4 && first.starts_with(char::is_numeric) => build(first, second, third),
        (Some(one), Some(other), None) if one != other => return Err(Problem::Ambiguous),
        (day_first, _, Some(DateOrder::Dmy)) if first.starts_with(char::is_numeric) => day_first,
        (_, month_first, Some(DateOrder::Mdy)) if second.starts_with(char::is_numeric) => month_first,
        (day_first, month_first, _) => day_first.or(month_first),
    };
    found.ok_or(Problem::NotATime)
}

fn month_number(text: &str) -> Option<i8> {
    const NAMES: [&str; 12] =
        ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
    let named = || (1..).zip(NAMES).find(|(_, name)| text.to_lowercase().starts_with(name));
    text.parse().ok().or_else(|| Some(named()?.0))
}
