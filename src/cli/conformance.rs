//! `roofmark conformance`: whether roofmark's kernels and checks work on these devices.

use serde::Serialize;

use super::output::Output;
use super::{Exit, choice};
use crate::device::host;
use crate::domain::record::{Finding, Severity, Status, Verdict};
use crate::measure::runner::{self, Trial};
use crate::report::text;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  roofmark conformance --backend cpu")]
pub struct Args {
    #[command(flatten)]
    choice: choice::Args,
}

#[derive(Serialize)]
struct Answer {
    trials: Vec<Trial>,
    findings: Vec<Finding>,
    verdict: Verdict,
}

pub fn run(args: &Args, output: Output) -> anyhow::Result<Exit> {
    let choice = args.choice.load()?;
    let chosen = choice.chosen(&host::describe())?;
    let trials = runner::conform(&chosen.devices, &choice.workers);
    let findings: Vec<_> =
        chosen.findings.into_iter().filter(|finding| finding.severity >= Severity::Incomplete).collect();
    let verdicts = trials.iter().map(|trial| match trial.status {
        Status::Ok | Status::Unsupported => Verdict::Pass,
        Status::WrongResult => Verdict::Fail,
        Status::Skipped | Status::Error | Status::Timeout => Verdict::Incomplete,
    });
    let verdict = verdicts.chain(findings.iter().map(|finding| finding.severity.verdict())).max();
    let answer = Answer { verdict: verdict.unwrap_or(Verdict::Incomplete), trials, findings };
    output.answer(&answer, || summary(&answer))?;
    Ok(Exit::for_verdict(answer.verdict, false))
}

fn summary(Answer { trials, findings, .. }: &Answer) -> String {
    let count = |status| trials.iter().filter(|trial| trial.status == status).count();
    let (right, unsupported) = (count(Status::Ok), count(Status::Unsupported));
    let problems = trials
        .iter()
        .filter(|trial| !matches!(trial.status, Status::Ok | Status::Unsupported))
        .map(|trial| {
            let params = serde_json::Value::from(trial.case.keys());
            format!(
                "{} {params} on {}: {}",
                trial.case.id(),
                trial.devices.join(", "),
                trial.reason.as_deref().unwrap_or_default()
            )
        });
    let problems = problems.chain(findings.iter().map(|finding| finding.message.clone()));
    let kernels: usize = trials.iter().map(|trial| trial.kernels).sum();
    problems.map(|line| text::paragraph("- ", &line)).collect::<String>()
        + &format!(
            "{right} cases conform, on {kernels} kernels; {} do not; {unsupported} are unsupported here.\n",
            trials.len() - right - unsupported
        )
}
