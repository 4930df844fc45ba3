//! The roofs that a spec sheet promises.

use itertools::Itertools;

use super::{Note, Peak, RoofBasis, Roofs, Subject, is_plausible};
use crate::base::units::{ByteRate, FlopRate};
use crate::domain::spec::{Basis, Spec};

/// The whole chip, however many devices its driver shows.
pub fn of_sheet(sheet: &Spec) -> Subject {
    let peaks = sheet.peak.iter().filter(|(_, rate)| is_plausible(&rate.0));
    let peaks =
        peaks.map(|(precision, rate)| spec_peak(sheet, precision, &format!("peak.{precision}"), *rate));
    let plausible = |rate: Option<ByteRate>| rate.filter(|rate| is_plausible(&rate.0));
    let roofs = Roofs::new(
        RoofBasis::Spec,
        peaks.collect(),
        plausible(sheet.memory_bandwidth),
        plausible(sheet.chip_link),
    );
    Subject {
        name: sheet.name.clone(),
        notes: roofs.iter().flat_map(|roofs| caveats(sheet, roofs)).collect(),
        roofs: roofs.into_iter().collect(),
        kernels: Vec::new(),
        operators: Vec::new(),
    }
}

pub(super) fn spec_peak(sheet: &Spec, precision: &str, key: &str, rate: FlopRate) -> Peak {
    Peak { precision: precision.into(), rate, derived: sheet.basis(key) == Some(Basis::Derived) }
}

/// What a reader must know before relying on the roofs taken from `sheet`.
pub(super) fn caveats(sheet: &Spec, roofs: &Roofs) -> Vec<Note> {
    let mut notes = Vec::new();
    for (basis, wording) in [
        (Basis::Unverified, "Unverified in any source"),
        (Basis::Derived, "Derived, not stated by a source"),
        (Basis::User, "Stated in a user's spec file"),
    ] {
        let keys = sheet.origins.iter().filter(|(_, origin)| origin.basis == basis);
        let mut names = keys.filter_map(|(key, _)| match key.as_str() {
            "memory_bandwidth" => Some("memory bandwidth"),
            "chip_link" => Some("chip link"),
            key => key.strip_prefix("peak."),
        });
        let figures = names.join(", ");
        if !figures.is_empty() {
            notes.push(Note::Spec(format!("{wording}: {figures}.")));
        }
    }
    if roofs.bandwidth.is_none() && !roofs.peaks.is_empty() {
        notes.push(Note::Plot(format!(
            "No memory bandwidth is stated, so the {} roofs are flat.",
            roofs.label()
        )));
    }
    if sheet.chip_link_needs_bridge && roofs.network_bandwidth.is_some() {
        notes.push(Note::Spec("The chip link needs an optional bridge.".into()));
    }
    notes
}
