//! The one reader of numbers, as people type them and spreadsheets print them: `1.800,5`, `1 800`, `$1,800.50`, `1.8E+03 GB/s`.

use crate::base::pattern;

const SIZES: std::ops::Range<f64> = 1e-30..1e30;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum DecimalMark {
    /// 1.800 is 1.8, and 1,800 is 1800
    Point,
    /// 1,800 is 1.8, and 1.800 is 1800
    Comma,
}

/// A number, and the text on either side of it: a currency sign, a unit.
#[derive(Clone, Debug, PartialEq)]
pub struct Figure {
    pub before: String,
    pub value: f64,
    pub after: String,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Problem {
    #[error("is not a number. Write one such as 1800.5.")]
    NotANumber,
    #[error("is too large or too small. Check its exponent.")]
    OutOfRange,
    #[error(
        "is ambiguous: it could be {point} or {comma}. Give --decimal point for {point}, or --decimal comma \
         for {comma}."
    )]
    Ambiguous { point: f64, comma: f64 },
}

/// The text before, the digits with their marks, the exponent, and the text after.
fn parts(text: &str) -> Option<[&str; 4]> {
    // The pattern is slow.
    if text.split(['.', ',']).all(is_digits) {
        return Some(["", text, "", ""]);
    }
    let form = pattern!(r"^([^0-9(]*?)([.,]?[0-9](?:[.,'’_\s]?[0-9])*)((?:[eE][-+]?[0-9]+)?)(.*)$");
    Some(form.captures(text)?.extract().1)
}

/// The digits in plain form, if they make a number with this decimal mark.
fn plain(digits: &str, mark: DecimalMark) -> Option<String> {
    let mark = if mark == DecimalMark::Point { '.' } else { ',' };
    let (whole, fraction) = digits.split_once(mark).unwrap_or((digits, ""));
    let groups: Vec<&str> = whole.split(|c: char| !c.is_ascii_digit()).collect();
    let is_grouped_well = match groups[..] {
        [first, ref later @ ..] if !later.is_empty() => {
            (1..=3).contains(&first.len())
                && !first.starts_with('0')
                && later.iter().all(|group| group.len() == 3)
        }
        _ => true,
    };
    (is_grouped_well && fraction.bytes().all(|byte| byte.is_ascii_digit()))
        .then(|| format!("0{}.{fraction}0", groups.concat()))
}

/// The number with a decimal point, and with a decimal comma.
fn readings(digits: &str, exponent: &str) -> [Option<f64>; 2] {
    [DecimalMark::Point, DecimalMark::Comma].map(|mark| {
        // A mantissa has no thousands.
        let plain =
            plain(digits, mark).filter(|_| exponent.is_empty() || !digits.contains(thousands(mark)))?;
        (plain + exponent).parse().ok()
    })
}

fn thousands(mark: DecimalMark) -> char {
    if mark == DecimalMark::Point { ',' } else { '.' }
}

/// The decimal mark, if only one makes a number of `text`.
pub fn mark_shown(text: &str) -> Option<DecimalMark> {
    let [_, digits, exponent, _] = parts(text)?;
    match readings(digits, exponent) {
        [Some(_), None] => Some(DecimalMark::Point),
        [None, Some(_)] => Some(DecimalMark::Comma),
        _ => None,
    }
}

pub fn is_ambiguous(text: &str) -> bool {
    matches!(parse(text, None), Err(Problem::Ambiguous { .. }))
}

/// Digits with at most one point, which cannot be one between thousands: most cells of a large table.
fn bare(text: &str, decimal: Option<DecimalMark>) -> Option<f64> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, "0"));
    let is_plain = fraction.len() != 3 || decimal == Some(DecimalMark::Point);
    (is_plain && is_digits(whole) && is_digits(fraction)).then(|| text.parse().ok())?
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Where there is no `--decimal`, a point is always the decimal mark, and a lone comma may be either.
pub fn typed_mark(text: &str) -> Option<DecimalMark> {
    text.contains('.').then_some(DecimalMark::Point)
}

/// `decimal` counts only where `text` makes a different number with each mark.
pub fn parse(text: &str, decimal: Option<DecimalMark>) -> Result<Figure, Problem> {
    if let Some(value) = bare(text, decimal).filter(|value| SIZES.contains(value)) {
        return Ok(Figure { before: String::new(), value, after: String::new() });
    }
    let [before, digits, exponent, after] = parts(text.trim()).ok_or(Problem::NotANumber)?;
    let size = match (readings(digits, exponent), decimal) {
        ([Some(point), Some(comma)], None) if point != comma => {
            return Err(Problem::Ambiguous { point, comma });
        }
        ([_, Some(size)], Some(DecimalMark::Comma)) | ([Some(size), _] | [None, Some(size)], _) => size,
        ([None, None], _) => return Err(Problem::NotANumber),
    };
    let is_zero = !digits.contains(|c| matches!(c, '1'..='9'));
    if !is_zero && !SIZES.contains(&size) {
        return Err(Problem::OutOfRange);
    }
    let signs = ['-', '−', '–'];
    let value = if before.contains(signs) { -size } else { size };
    let before = before.replace(signs, "").replace('+', "").trim().to_owned();
    Ok(Figure { before, value, after: after.trim_start_matches('.').trim().to_owned() })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    #[test]
    fn a_number_that_shows_its_marks_is_read_whatever_the_flag() {
        for text in
            ["1800.5", "1800,5", "1,800.5", "1.800,5", "1 800,5", "1\u{202f}800,50", "1'800.5", "1,8005E+03"]
        {
            for flag in [None, Some(DecimalMark::Point), Some(DecimalMark::Comma)] {
                assert_eq!(parse(text, flag).unwrap().value, 1800.5, "{text}");
            }
        }
        for (text, value) in
            [("0.820", 0.82), (",5", 0.5), ("1.800.000", 1.8e6), ("1.800e3", 1800.0), ("−2", -2.0)]
        {
            assert_eq!(parse(text, None).unwrap().value, value, "{text}");
        }
    }

    #[test]
    fn one_mark_before_three_digits_is_ambiguous() {
        assert_eq!(parse("1.800", None), Err(Problem::Ambiguous { point: 1.8, comma: 1800.0 }));
        assert_eq!(parse("1,800", None), Err(Problem::Ambiguous { point: 1800.0, comma: 1.8 }));
        assert_eq!(parse("1.800", Some(DecimalMark::Comma)).unwrap().value, 1800.0);
        assert_eq!(parse("1.800", Some(DecimalMark::Point)).unwrap().value, 1.8);
    }

    #[test]
    fn signs_and_units_are_handed_on_and_the_rest_is_refused() {
        let figure = parse("R$ 2,50 /h", None).unwrap();
        assert_eq!(figure, Figure { before: "R$".into(), value: 2.5, after: "/h".into() });
        assert_eq!(parse("2EFLOP/s", None).unwrap().after, "EFLOP/s");
        for text in ["NaN", "inf", "1.2.3", "12 34", "18,00,000", "(2)", "#DIV!"] {
            assert_eq!(parse(text, None), Err(Problem::NotANumber), "{text}");
        }
        assert_eq!([parse("1e999", None), parse("1e-999", None)], [const { Err(Problem::OutOfRange) }; 2]);
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), ..Config::default() })]

        #[test]
        fn a_bare_number_reads_as_one_with_a_space_before_it(text in "[0-9.]{1,7}") {
            for flag in [None, Some(DecimalMark::Point), Some(DecimalMark::Comma)] {
                prop_assert_eq!(parse(&text, flag), parse(&format!(" {text}"), flag));
            }
        }

        #[test]
        fn any_text_gives_a_finite_figure_or_a_problem(text in "[-+0-9.,eE '’€]{0,12}") {
            prop_assert!(parse(&text, None).ok().is_none_or(|figure| figure.value.is_finite()));
        }
    }
}
