//! Records as JUnit XML: a suite each, which is red exactly when the record fails or is incomplete.

use super::svg::escaped;
use super::terminal::closing_sentence;
use super::text::word;
use super::title;
use crate::domain::record::{Finding, Measurement, MeasurementVerdict, Record, Severity, Status, Verdict};

#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    Passed,
    Skipped,
    Error,
    Failure,
}

struct Case {
    class: String,
    name: String,
    outcome: Outcome,
    message: String,
}

pub fn suites(records: &[Record]) -> String {
    let cases: Vec<Vec<Case>> = records.iter().map(cases).collect();
    let suites = records.iter().zip(title::distinct_titles(records)).zip(&cases);
    let body: String = suites.map(|((record, title), cases)| suite(record, &title, cases)).collect();
    let counts = counts(&cases.iter().flatten().collect::<Vec<_>>());
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n\
         <testsuites name=\"roofmark\" {counts}>\n{body}</testsuites>\n"
    )
}

fn cases(record: &Record) -> Vec<Case> {
    let outcome = match record.verdict {
        Verdict::Pass | Verdict::Warn => Outcome::Passed,
        Verdict::Incomplete => Outcome::Error,
        Verdict::Fail => Outcome::Failure,
    };
    let message = format!("{}: {}", word(&record.verdict), closing_sentence(record));
    let verdict = Case { class: "record".into(), name: "verdict".into(), outcome, message };
    let findings = record.findings.iter().filter(|finding| finding.severity > Severity::Info).map(of_finding);
    let is_shown = |result: &&Measurement| result.headline || outcome_of(result) != Outcome::Passed;
    let results = record.measurements.iter().filter(is_shown).map(of_measurement);
    std::iter::once(verdict).chain(findings).chain(results).collect()
}

fn of_finding(finding: &Finding) -> Case {
    let outcome = match finding.severity {
        Severity::Info | Severity::Warn => Outcome::Passed,
        Severity::Incomplete => Outcome::Error,
        Severity::Fail => Outcome::Failure,
    };
    Case {
        class: "findings".into(),
        name: format!("{} {}", finding.code, finding.devices.join(" ")).trim_end().into(),
        outcome,
        message: format!("{}: {}", word(&finding.severity), finding.message),
    }
}

fn outcome_of(result: &Measurement) -> Outcome {
    match (result.status, result.verdict) {
        (Status::WrongResult, _) | (_, Some(MeasurementVerdict::Fail)) => Outcome::Failure,
        (Status::Skipped | Status::Error | Status::Timeout, _)
        | (_, Some(MeasurementVerdict::Incomplete)) => Outcome::Error,
        (Status::Unsupported, _) => Outcome::Skipped,
        (Status::Ok, _) => Outcome::Passed,
    }
}

fn of_measurement(result: &Measurement) -> Case {
    let parts = [
        Some(result.verdict.map_or_else(|| word(&result.status), |verdict| word(&verdict))),
        result.rate().map(|rate| result.metric.show(rate)),
        result.ratio.map(|ratio| format!("{ratio:.2} of spec")),
        result.reason.clone().or(result.note.clone()),
    ];
    // CI systems follow a case by its name, and a headline's size may differ from run to run.
    let point = match (result.headline, result.case.ranks()) {
        (true, None) => String::new(),
        (true, Some(ranks)) => format!("ranks={ranks}"),
        (false, _) => title::params(result),
    };
    Case {
        class: result.devices.join(" "),
        name: format!("{} {point}", result.id()).trim_end().into(),
        outcome: outcome_of(result),
        message: parts.into_iter().flatten().collect::<Vec<_>>().join(", "),
    }
}

fn suite(record: &Record, title: &str, cases: &[Case]) -> String {
    let names = title::numbered(cases.iter().map(|case| format!("{}\n{}", case.class, case.name)));
    let element = |(case, name): (&Case, &String)| {
        let (name, message) = (escaped(&name[case.class.len() + 1..]), escaped(&case.message));
        let inner = match case.outcome {
            Outcome::Passed => format!("<system-out>{message}</system-out>"),
            Outcome::Skipped => format!("<skipped message=\"{message}\"/>"),
            Outcome::Error => format!("<error message=\"{message}\"/>"),
            Outcome::Failure => format!("<failure message=\"{message}\"/>"),
        };
        let class = escaped(&format!("{title}.{}", case.class));
        format!("    <testcase classname=\"{class}\" name=\"{name}\">{inner}</testcase>\n")
    };
    format!(
        "  <testsuite name=\"{}\" {} time=\"{:.3}\">\n{}  </testsuite>\n",
        escaped(title),
        counts(&cases.iter().collect::<Vec<_>>()),
        record.duration.unwrap_or_default().0,
        cases.iter().zip(&names).map(element).collect::<String>(),
    )
}

fn counts(cases: &[&Case]) -> String {
    let count = |outcome| cases.iter().filter(|case| case.outcome == outcome).count();
    let [failures, errors, skipped] = [Outcome::Failure, Outcome::Error, Outcome::Skipped].map(count);
    format!("tests=\"{}\" failures=\"{failures}\" errors=\"{errors}\" skipped=\"{skipped}\"", cases.len())
}
