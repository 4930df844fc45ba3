//! The one word that a result, a finding or a record is shown with.

use crate::domain::record::{CheckStatus, Measurement, MeasurementVerdict, Severity, Status, Verdict};

/// From best to worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum Outcome {
    Note,
    NotChecked,
    Unjudged,
    Pass,
    Warn,
    Incomplete,
    Skipped,
    Error,
    Timeout,
    Fail,
}

impl Outcome {
    pub fn of(result: &Measurement) -> Self {
        match (result.verdict, result.status) {
            (Some(MeasurementVerdict::Fail), _) | (_, Status::WrongResult) => Self::Fail,
            (_, Status::Timeout) => Self::Timeout,
            (_, Status::Error) => Self::Error,
            (_, Status::Skipped) => Self::Skipped,
            (Some(MeasurementVerdict::Incomplete), _) => Self::Incomplete,
            (Some(MeasurementVerdict::Warn), _) => Self::Warn,
            (Some(MeasurementVerdict::Pass), _) => Self::Pass,
            _ => Self::Unjudged,
        }
    }

    pub fn worst(results: &[&Measurement]) -> Self {
        results.iter().map(|result| Self::of(result)).max().unwrap_or(Self::Unjudged)
    }

    pub fn is_bad(self) -> bool {
        self > Self::Pass
    }

    pub fn style(self) -> console::Style {
        let plain = console::Style::new();
        match self {
            Self::Note | Self::NotChecked | Self::Unjudged => plain.dim(),
            Self::Pass => plain.green(),
            Self::Fail => plain.red().bold(),
            _ => plain.yellow(),
        }
    }
}

impl From<Verdict> for Outcome {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Pass => Self::Pass,
            Verdict::Warn => Self::Warn,
            Verdict::Incomplete => Self::Incomplete,
            Verdict::Fail => Self::Fail,
        }
    }
}

impl From<CheckStatus> for Outcome {
    fn from(status: CheckStatus) -> Self {
        match status {
            CheckStatus::Pass => Self::Pass,
            CheckStatus::NotChecked => Self::NotChecked,
            CheckStatus::Warn => Self::Warn,
            CheckStatus::Fail => Self::Fail,
        }
    }
}

impl From<Severity> for Outcome {
    fn from(severity: Severity) -> Self {
        if severity == Severity::Info { Self::Note } else { severity.verdict().into() }
    }
}
