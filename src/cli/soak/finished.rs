//! The answer to a command that would resume a soak which has finished.

use crate::analysis::soak::{SoakStats, time_of_day};
use crate::base::units::Seconds;
use crate::domain::finding::Code;
use crate::domain::record::{Finding, Record, Severity, attributed};
use crate::report::text;

const SHORTEST_TERM: Seconds = Seconds(3600.0);

/// The soak's record as it bears on the machine of today, and the line to end on. `present` is what is amiss with
/// its devices now.
///
/// A requeued job meets the nodes that finished before the others. So a verdict stands for as long again as the soak took.
pub fn answer(
    tally: &SoakStats,
    mut record: Record,
    present: anyhow::Result<Vec<Finding>>,
) -> (Record, String) {
    let age = tally.ended().map(|ended| Seconds(jiff::Timestamp::now().duration_since(ended).as_secs_f64()));
    let term = Seconds(tally.served().0.max(SHORTEST_TERM.0));
    let doubt = match &present {
        Err(_) => Some("None of its devices is usable here now.".to_owned()),
        Ok(amiss) if amiss.iter().any(|finding| finding.severity >= Severity::Incomplete) => {
            Some("A device has been lost or has had a fault since.".into())
        }
        Ok(_) if age.is_some_and(|age| age.0.abs() < term.0) => None,
        Ok(_) => Some("That is too long ago to show that the machine is healthy now.".into()),
    };
    let when =
        tally.ended().map_or("at an unknown time".into(), |ended| format!("at {}", time_of_day(ended)));
    let sentence = format!(
        "This soak of {} ended {when}, with the verdict {}. {}For a new soak, give --out another folder.",
        tally.header.settings.duration,
        text::word(&record.verdict),
        doubt.as_ref().map(|doubt| format!("{doubt} ")).unwrap_or_default()
    );
    let severity = if doubt.is_some() { Severity::Incomplete } else { Severity::Info };
    let own = Finding::new(Code::NothingRan, severity, &[], format!("Nothing ran. {sentence}"));
    let today = attributed(
        &record.devices,
        present.unwrap_or_default().into_iter().chain([own.summed_up("nothing ran")]),
    );
    record
        .findings
        .extend(today.into_iter().map(|finding| Finding { time: Some(tally.served()), ..finding }));
    record.conclude();
    (record, text::paragraph("NOTHING RAN  ", &sentence))
}
