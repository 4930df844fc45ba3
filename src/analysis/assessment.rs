//! The verdict on a ratio, and the thresholds that all rules for one share.

use crate::domain::record::MeasurementVerdict;

/// Where there is no band, less than this share of the spec is a warning.
pub const FLOOR_WITHOUT_BAND: f64 = 0.5;
/// Under this share of a floor, or of its siblings, a result fails.
pub const FAILING_SHARE: f64 = 0.9;
/// Over this, a ratio needs an explanation.
pub const HIGHEST_PLAUSIBLE: f64 = 1.05;

/// A verdict, and the note that explains it.
pub type Assessment = (MeasurementVerdict, Option<String>);
