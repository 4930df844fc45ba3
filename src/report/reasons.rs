//! Why a record does not pass, in a few words: each culprit, its causes, and then one symptom.

use std::collections::HashSet;

use super::terminal::soak::clock_time;
use crate::base::grouping::{distinct, first_of, grouped};
use crate::base::units::counted;
use crate::domain::record::cluster::WRONG_SOURCE;
use crate::domain::record::{Finding, Record, Status, Verdict};

/// Findings that say only that something is slow.
const SYMPTOMS: [&str; 4] = ["below-minimum", "straggler", "below-spec", "straggler-cost"];
/// Findings that explain a symptom on the same device, even one that is graver than they are.
const CAUSES: [&str; 6] =
    ["links-down", "pcie-link", "throttling", "power-limit", "device-busy", "port-down"];
const UNFINISHED: [&str; 3] = ["skipped", "error", "timeout"];

enum Words {
    /// To follow the names of the finding's devices.
    OfDevices(String),
    Alone(String),
}

/// `named` are the hosts that the sentence has named already.
pub fn of(record: &Record, named: &[&str]) -> String {
    const MOST_TOLD: usize = 3;
    let telling = telling(record);
    let (mut culprits, mut general) = (Vec::new(), Vec::new());
    for finding in &telling {
        match words(finding) {
            Some(Words::OfDevices(words)) => culprits.push((*finding, words)),
            Some(Words::Alone(words)) => general.push(words),
            None => {}
        }
    }
    if telling.iter().any(|finding| UNFINISHED.contains(&finding.code.as_str())) {
        general.push(unfinished(record));
    }
    let culprits = grouped(culprits, |(finding, _)| {
        let mut ids = finding.devices.clone();
        ids.sort();
        ids
    });
    let told = culprits.iter().take(MOST_TOLD).map(|own| {
        let (symptoms, causes): (Vec<_>, Vec<&(&Finding, String)>) =
            own.iter().partition(|(finding, _)| is_symptom(finding));
        let (wrong, others): (Vec<_>, Vec<_>) =
            causes.into_iter().partition(|(finding, _)| finding.code == "wrong-result");
        // One wrong result says enough, and leaves room for the other causes.
        let more = if wrong.iter().any(|(_, words)| *words != wrong[0].1) { ", among others" } else { "" };
        let wrong = wrong.first().map(|(_, words)| format!("{words}{more}"));
        let mut words =
            distinct(wrong.as_deref().into_iter().chain(others.iter().map(|(_, words)| words.as_str())));
        words.truncate(MOST_TOLD);
        words.extend(symptoms.first().map(|(_, words)| words.as_str()));
        format!("{} {}", subject(record, &own[0].0.devices, named), words.join(", and "))
    });
    let rest = culprits.iter().skip(MOST_TOLD).flat_map(|own| &own[0].0.devices);
    let rest = Some(distinct(rest)).filter(|ids| !ids.is_empty());
    let rest = rest.map(|ids| format!("see also the findings on {}", first_of(&ids, 8)));
    told.chain(rest).chain(distinct(general).into_iter().take(MOST_TOLD)).collect::<Vec<_>>().join("; ")
}

fn is_symptom(finding: &Finding) -> bool {
    SYMPTOMS.contains(&finding.code.as_str())
}

/// The findings that set the verdict and the lesser ones that explain them, causes first.
fn telling(record: &Record) -> Vec<&Finding> {
    let is_grave = |finding: &Finding| finding.severity.verdict() == record.verdict;
    let symptoms = record.findings.iter().filter(|finding| is_grave(finding) && is_symptom(finding));
    let slow: HashSet<&String> = symptoms.flat_map(|finding| &finding.devices).collect();
    let explains = |finding: &Finding| {
        let is_doubt = finding.code == "noisy" && record.verdict == Verdict::Incomplete;
        (is_doubt || CAUSES.contains(&finding.code.as_str()))
            && finding.devices.iter().any(|id| slow.contains(id))
    };
    let is_traced = record.findings.iter().any(|finding| finding.code == WRONG_SOURCE);
    let mut telling: Vec<&Finding> = (record.findings.iter())
        .filter(|finding| is_grave(finding) || explains(finding))
        .filter(|finding| !(is_traced && finding.code == "wrong-result" && finding.devices.is_empty()))
        .collect();
    telling.sort_by_key(|finding| SYMPTOMS.iter().position(|code| *code == finding.code));
    telling
}

fn unfinished(record: &Record) -> String {
    let all = record.measurements.iter().map(|result| result.status);
    let count =
        all.filter(|status| matches!(status, Status::Skipped | Status::Error | Status::Timeout)).count();
    match count {
        0 => "a measurement has no rate".into(),
        _ => format!("{count} of {} did not finish", counted(record.measurements.len(), "measurement")),
    }
}

/// The devices, or their hosts where those are meant whole, in words that take a singular verb.
fn subject(record: &Record, ids: &[String], named: &[&str]) -> String {
    const MOST_NAMED: usize = 4;
    let meant: HashSet<&String> = ids.iter().collect();
    let (own, others): (Vec<_>, Vec<_>) =
        record.devices.iter().partition(|device| meant.contains(&device.id));
    let hosts = distinct(own.iter().filter_map(|device| device.host.as_deref()));
    let on_hosts: HashSet<&str> = hosts.iter().copied().collect();
    let are_whole = record.hosts.len() > 1
        && !hosts.is_empty()
        && !others.iter().any(|device| device.host.as_deref().is_some_and(|host| on_hosts.contains(host)));
    let names: Vec<&str> = if are_whole { hosts } else { ids.iter().map(String::as_str).collect() };
    match names[..] {
        [] => "a device".into(),
        [_] if names == named => "it".into(),
        _ if names == named => "each".into(),
        [only] => only.into(),
        _ if others.is_empty() => {
            format!("each of the {}", counted(names.len(), if are_whole { "node" } else { "device" }))
        }
        _ => format!("each of {}", first_of(&names, MOST_NAMED)),
    }
}

/// A finding's own summary, or else the words for its code, or else its message.
fn words(finding: &Finding) -> Option<Words> {
    let code = finding.code.as_str();
    let when = finding.time.filter(|time| time.0 > 0.0).map(|time| format!(" at {}", clock_time(time)));
    Some(match (&finding.summary, of_devices(code), alone(code)) {
        (Some(summary), ..) if finding.devices.is_empty() => Words::Alone(summary.clone()),
        (Some(summary), ..) => Words::OfDevices(summary.clone()),
        _ if UNFINISHED.contains(&code) => return None,
        (_, Some(words), _) => Words::OfDevices(format!("{words}{}", when.unwrap_or_default())),
        (.., Some(words)) => Words::Alone(words.into()),
        _ => Words::Alone(finding.message.trim_end_matches('.').into()),
    })
}

fn of_devices(code: &str) -> Option<&'static str> {
    Some(match code {
        "wrong-result" | WRONG_SOURCE => "computed a wrong result",
        "below-spec" => "is slower than its spec should allow",
        "above-spec" => "is faster than its spec allows",
        "straggler" | "straggler-cost" => "lags behind its siblings",
        "no-spec" | "unjudged" | "spec-mismatch" => "could not be held against a spec",
        "device-unusable" => "could not be opened",
        "throttling" => "is throttled",
        "power-limit" => "has a lowered power limit",
        "no-power-sensor" => "has no power sensor that can be read",
        "limit-not-restored" => "did not get its power limit back",
        "pcie-link" => "has a degraded PCIe link",
        "links-down" => "has NVLinks down",
        "device-busy" => "is in use by another process",
        "device-lost" => "has dropped off the bus",
        "xid" => "logged an Xid error",
        "row-remap" | "ecc-uncorrected" | "ecc-corrected" | "ecc-history" => "reports memory errors",
        "slow-node" | "slow-rank" => "is slow in its exchanges with others",
        "device-died" => "died or hung under load",
        "overheated" => "overheated",
        "stall" | "slowdown" | "drift" | "daily-cycle" | "warm-up-loss" => "did not keep a steady rate",
        _ => return None,
    })
}

fn alone(code: &str) -> Option<&'static str> {
    Some(match code {
        "noisy" => "the machine was too noisy to judge",
        "unsupported" | "nothing-measured" => "what was asked for cannot run here",
        "backend-unusable" => "a device could not be opened",
        "shared-sensor" => "a power sensor covers more than the device",
        "sweep-unfinished" | "limit-not-held" => "not every power limit was measured",
        "no-telemetry" => "the devices' sensors cannot be read",
        "log-cut-off" | "unreadable-row" => "a log is cut off or garbled",
        "tool-error" => "the measuring tool reported a failure",
        "may-be-a-sum" => "a rate may be that of several devices",
        "one-rank" => "a collective ran on one rank",
        "runs-disagree" => "repeated runs disagree",
        "precision-assumed" => "a log does not name its precision",
        "no-mfu" => "there is no MFU to judge",
        "few-steps" => "too few steps were logged",
        "out-of-memory" => "the job ran out of memory",
        "model-doubt" => "the model's FLOPs are in doubt",
        "rank-died" | "rank-hung" | "rank-failed" => "a rank died, hung or failed",
        "interrupted" | "job-unfinished" => "the job did not finish",
        "rank-left-out" => "not every rank took part",
        "slow-link" | "slow-pairs" => "a link between nodes is slow",
        "network-differs" => "the nodes' networks differ",
        "running" => "the soak is still running",
        "visits-missing" => "it ended early",
        "cut-short" => "the soak was cut short",
        "journal-damaged" => "the journal is damaged",
        "coarse-pulse" => "the pulse could not be kept",
        "in-memory" | "page-cache" => "a rate may be that of memory and not of storage",
        "reboot" => "it went down under load",
        "gap" => "the soak was broken off and resumed",
        "meter-failed" | "no-sensor" => "a sensor that was relied on gave no reading",
        _ => return None,
    })
}
