//! Moments and lengths of time as logs write them.

use jiff::tz::Offset;

use crate::base::text::table::time::Written;
use crate::base::units::Seconds;

/// Longer than any job or trace.
pub const CENTURY: Seconds = Seconds(36_525.0 * 86_400.0);

/// The time since 1970, from ISO 8601 or from Unix seconds. A time without a zone is taken as UTC.
pub fn moment(text: &str) -> Option<Seconds> {
    const UNIX_SECONDS: std::ops::Range<f64> = 1e9..1e10;
    if let Ok(seconds) = text.parse::<f64>() {
        return UNIX_SECONDS.contains(&seconds).then_some(Seconds(seconds));
    }
    let text = text.replace('/', "-");
    since_1970(text.parse().map(Written::Instant).or_else(|_| text.parse().map(Written::Local)).ok()?)
}

pub fn since_1970(written: Written) -> Option<Seconds> {
    let time = match written {
        Written::Instant(instant) => instant,
        Written::Local(local) => Offset::UTC.to_timestamp(local).ok()?,
    };
    Some(Seconds(time.as_second() as f64))
}

/// Slurm's `[D-][HH:]MM:SS`, or whole seconds.
pub fn elapsed(text: &str) -> Option<Seconds> {
    let number = |digits: &str| digits.parse::<u32>().ok().map(f64::from);
    let (days, clock) = text.split_once('-').unwrap_or(("0", text));
    let seconds = clock.splitn(3, ':').try_fold(0.0, |sum, part| Some(60.0 * sum + number(part)?))?;
    Some(Seconds(86_400.0 * number(days)? + seconds)).filter(|time| *time <= CENTURY)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_moment_has_many_spellings_and_an_ambiguous_date_has_none() {
        for text in ["2023-01-16T00:56:11", "2023/01/16 00:56:11", "2023-01-16T01:56:11+01:00", "1673830571"]
        {
            assert_eq!(moment(text), Some(Seconds(1_673_830_571.0)), "{text}");
        }
        assert_eq!(moment("01/02/2023 00:56"), None);
    }

    #[test]
    fn elapsed_times_read_with_and_without_days() {
        assert_eq!(["1-00:15:56", "24:15:56", "87356"].map(elapsed), [Some(Seconds(87_356.0)); 3]);
        assert_eq!(["-5", "1:2:3:4", "soon"].map(elapsed), [None; 3]);
    }
}
