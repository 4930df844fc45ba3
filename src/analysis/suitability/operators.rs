//! A model's operators on the rooflines of chips.

use anyhow::bail;

use super::Chip;
use crate::analysis::roofline::{Note, Subject};
use crate::base::units::Precision;
use crate::domain::model::{self, Model, Scenario};

/// Under the precision that was asked for. If none was, only the roof that they are under stays.
pub fn place_operators(
    subjects: &mut [Subject],
    model: &Model,
    scenario: Scenario,
    asked: Option<Precision>,
) -> anyhow::Result<()> {
    let chips: Vec<_> = subjects.iter().map(|subject| Chip::of_subject(subject, asked)).collect();
    if let Some(Err(error)) = chips.first().filter(|_| chips.iter().all(Result::is_err)) {
        bail!("{error}");
    }
    for (subject, chip) in subjects.iter_mut().zip(chips) {
        let note = match chip {
            Ok(chip) => {
                subject.operators = model::place(model, scenario, chip.times(1), None);
                subject.retain_precisions(|precision| asked.is_some() || precision == chip.precision.name());
                format!(
                    "Operators of {} at batch {} and {} tokens, each at the {} {} roof.",
                    model.name, scenario.batch, scenario.seq, chip.peak_basis, chip.precision
                )
            }
            Err(error) => format!("No operators are placed: {error}."),
        };
        subject.notes.insert(0, Note::Plot(note));
    }
    Ok(())
}
