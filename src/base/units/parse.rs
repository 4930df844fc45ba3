//! Reads quantities as people type them: `1GiB`, `1 GB`, `48h`, `989 TFLOPS`.

use super::number::{self, Figure, Problem};

/// Text that is not the quantity asked for. The message shows a form that is.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{text:?} is not {what}: {problem}; write it like {example}")]
pub struct QuantityError {
    text: String,
    what: &'static str,
    problem: String,
    example: &'static str,
}

pub(super) struct Dimension {
    what: &'static str,
    example: &'static str,
    /// The size of a unit in base units.
    unit: fn(&str) -> Option<f64>,
}

pub(super) const SIZE: Dimension = Dimension { what: "a size", example: "1GiB or 500 MB", unit: size_unit };
pub(super) const BYTE_RATE: Dimension =
    Dimension { what: "a bandwidth", example: "3350 GB/s", unit: byte_rate_unit };
pub(super) const FLOP_RATE: Dimension =
    Dimension { what: "an arithmetic rate", example: "989 TFLOP/s", unit: flop_rate_unit };
pub(super) const TOKEN_RATE: Dimension = Dimension {
    what: "a token rate",
    example: "1200 token/s",
    unit: |unit| prefixed(unit, &["tokens/s", "token/s", "tok/s", ""]),
};
pub(super) const TIME: Dimension = Dimension { what: "a time", example: "2s, 500ms or 48h", unit: time_unit };
pub(super) const POWER: Dimension =
    Dimension { what: "a power", example: "700 W", unit: |unit| prefixed(unit, &["watts", "watt", "w"]) };
pub(super) const FREQUENCY: Dimension =
    Dimension { what: "a clock rate", example: "1830 MHz", unit: |unit| prefixed(unit, &["hz"]) };

pub(super) const ENERGY: Dimension =
    Dimension { what: "an energy", example: "3.6 MJ", unit: |unit| prefixed(unit, &["joules", "j"]) };
pub(super) const TEMPERATURE: Dimension = Dimension {
    what: "a temperature",
    example: "85C",
    unit: |unit| ["", "c", "°c"].contains(&unit.to_lowercase().as_str()).then_some(1.0),
};

pub(super) fn quantity(text: &str, dimension: &Dimension) -> Result<f64, QuantityError> {
    let error = |problem: String| QuantityError {
        text: text.chars().take(40).collect(),
        what: dimension.what,
        problem,
        example: dimension.example,
    };
    let compact: String = text.chars().filter(|c| !c.is_whitespace() && *c != '_').collect();
    let (number, unit) = match number::parse(&compact, number::typed_mark(&compact)) {
        Ok(Figure { value, .. }) if value.is_sign_negative() => Err("it is negative".into()),
        Ok(Figure { before, value, after }) if before.is_empty() => Ok((value, after)),
        Err(Problem::Ambiguous { point, comma }) => Err(format!("it could mean {point} or {comma:.3}")),
        Err(Problem::OutOfRange) => Err("it is too large or too small".into()),
        _ => Err("it does not start with a number".into()),
    }
    .map_err(error)?;
    let size = (dimension.unit)(&unit).ok_or_else(|| match unit.as_str() {
        "" => error("it has no unit".into()),
        _ => error("its unit is unknown".into()),
    })?;
    Ok(scale(number, size))
}

/// A decimal prefix only moves the point: multiplied out, 66.9 T would be 66900000000000.01.
fn scale(number: f64, size: f64) -> f64 {
    match format!("{size:e}").strip_prefix("1e") {
        Some(exponent) => format!("{number}e{exponent}").parse().unwrap_or(f64::INFINITY),
        None => number * size,
    }
}

fn decimal_prefix(prefix: &str) -> Option<f64> {
    let power = ["", "k", "m", "g", "t", "p", "e"].iter().position(|known| *known == prefix)?;
    Some(1000f64.powi(power as i32))
}

fn prefixed(unit: &str, names: &[&str]) -> Option<f64> {
    let unit = unit.to_lowercase();
    names.iter().find_map(|name| decimal_prefix(unit.strip_suffix(name)?))
}

fn size_unit(unit: &str) -> Option<f64> {
    let unit = unit.to_lowercase();
    let prefix = ["bytes", "byte", "b"].iter().find_map(|name| unit.strip_suffix(name)).unwrap_or(&unit);
    match prefix.strip_suffix('i') {
        Some("") => None,
        Some(letter) => decimal_prefix(letter).map(|size| 1024f64.powf((size.log10() / 3.0).round())),
        None => decimal_prefix(prefix),
    }
}

fn byte_rate_unit(unit: &str) -> Option<f64> {
    let lower = unit.to_lowercase();
    let amount = ["/s", "/sec", "ps"].iter().find_map(|per_second| lower.strip_suffix(per_second))?;
    if let Some(bits) = prefixed(amount, &["bits", "bit"]) {
        return Some(bits / 8.0);
    }
    // Networks are quoted in Gb/s and gbps. All in lower case, gb/s is taken as bytes.
    let is_bits = unit.contains('b') && (unit.starts_with(char::is_uppercase) || lower.ends_with("bps"));
    if is_bits && !amount.contains("byte") {
        return prefixed(amount, &["b"]).map(|bits| bits / 8.0);
    }
    size_unit(amount)
}

fn flop_rate_unit(unit: &str) -> Option<f64> {
    prefixed(unit, &["flop/s", "flops/s", "flop/sec", "flops", "op/s", "ops/s", "ops"])
}

fn time_unit(unit: &str) -> Option<f64> {
    Some(match unit.to_lowercase().as_str() {
        "ns" => 1e-9,
        "us" | "µs" | "μs" => 1e-6,
        "ms" => 1e-3,
        "" | "s" | "sec" | "secs" | "second" | "seconds" => 1.0,
        "m" | "min" | "mins" | "minute" | "minutes" => 60.0,
        "h" | "hr" | "hrs" | "hour" | "hours" => 3600.0,
        "d" | "day" | "days" => 86_400.0,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use crate::base::units::{ByteRate, Bytes, FlopRate, Hertz, Seconds, Watts};

    #[test]
    fn sizes_read_as_typed() {
        for (text, bytes) in [
            ("1GiB", 1 << 30),
            ("1 GB", 1_000_000_000),
            (" 1gb ", 1_000_000_000),
            ("64Mi", 64 << 20),
            ("1,5 kB", 1500),
            ("1,000,000", 1_000_000),
            ("1.234,5 kB", 1_234_500),
            ("1e3 bytes", 1000),
            ("8\u{a0}000 B", 8000),
        ] {
            assert_eq!(text.parse(), Ok(Bytes(bytes)), "{text}");
        }
    }

    #[test]
    fn rates_and_times_read_as_typed() {
        assert_eq!("989 TFLOPS".parse(), Ok(FlopRate(989e12)));
        assert_eq!("1,978.5 TOPS".parse(), Ok(FlopRate(1978.5e12)));
        assert_eq!("66.9 TFLOP/s".parse(), Ok(FlopRate(66.9e12)));
        assert_eq!("2EFLOP/s".parse(), Ok(FlopRate(2e18)));
        assert_eq!("8000 gb/s".parse(), Ok(ByteRate(8e12)));
        assert_eq!("1 GiB/s".parse(), Ok(ByteRate(1_073_741_824.0)));
        assert_eq!("48h".parse(), Ok(Seconds(172_800.0)));
        assert_eq!("500ms".parse(), Ok(Seconds(0.5)));
        assert_eq!("1.5".parse(), Ok(Seconds(1.5)));
        assert_eq!("1.2 kW".parse(), Ok(Watts(1200.0)));
        assert_eq!("1830MHz".parse(), Ok(Hertz(1.83e9)));
    }

    #[test]
    fn bits_are_not_bytes() {
        for text in ["400 Gb/s", "400Gbps", "400 gbps", "400 Gbit/s", "50 GBps"] {
            assert_eq!(text.parse(), Ok(ByteRate(50e9)), "{text}");
        }
    }

    #[test]
    fn an_error_names_the_problem_and_a_remedy() {
        let message = |text: &str| text.parse::<ByteRate>().unwrap_err().to_string();
        assert!(message("3,350 GB/s").contains("could mean 3350 or 3.350"));
        assert!(message("3350").contains("no unit"));
        assert!(message("3350 GB").contains("write it like 3350 GB/s"));
        assert!(message("-1 GB/s").contains("negative"));
        assert!(message("1e999 GB/s").contains("too large"));
        assert!(message("NaN GB/s").contains("does not start with a number"));
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), ..Config::default() })]

        #[test]
        fn what_is_printed_reads_back(rate in 1.0..1e19f64) {
            let read: FlopRate = FlopRate(rate).to_string().parse().unwrap();
            prop_assert!((read.0 / rate - 1.0).abs() < 1e-3);
        }

        #[test]
        fn any_text_gives_a_finite_figure_or_an_error(text in "[-+0-9.,eE ]{0,8}[GgiİBbps/µ]{0,5}") {
            if let Ok(ByteRate(rate)) = text.parse() {
                prop_assert!(rate.is_finite() && rate >= 0.0);
            }
        }
    }
}
