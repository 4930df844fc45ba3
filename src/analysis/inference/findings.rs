//! What a reader of a load test must know before trusting its headline.

use itertools::Itertools;

use crate::base::grouping::grouped;
use crate::base::units::{Seconds, counted};
use crate::domain::finding::Code;
use crate::domain::record::inference::{FailureKind, Failures, Inference, Level, Sla};
use crate::domain::record::{Finding, Severity};

const BUSIEST_CLIENT: f64 = 0.8;
/// Lengths may be this far from those asked for, and the client's lag this share of a limit.
const TOLERANCE: f64 = 0.1;
/// No server makes tokens this fast: they came in one piece.
const SHORTEST_TPOT: Seconds = Seconds(50e-6);
/// So did tokens this fast, if together they take under this share of the wait for the first.
const BURST_TPOT: Seconds = Seconds(1e-3);
const BURST_SHARE: f64 = 0.05;

/// `known` are the findings that the run itself made.
pub fn of(inference: &Inference, known: &[Finding]) -> Vec<Finding> {
    let (headline, breaking) = (inference.headline(), inference.breaking_point());
    let strain = [breaking, headline].into_iter().flatten().find_map(|level| client_strain(inference, level));
    let mut findings = Vec::from_iter(outcome(inference, known, strain.is_some()));
    findings.extend(strain.map(|strain| {
        let message = format!(
            "The client is the limit, not the server: {strain}. Run roofmark on an idle machine with more cores."
        );
        let severity = if headline.is_some() { Severity::Warn } else { Severity::Incomplete };
        finding(Code::ClientLimit, severity, message)
    }));
    findings.extend(failures(inference));
    if let Some(level) = headline.or(breaking) {
        let checks = [few_requests, other_lengths, cached_prompts, not_streamed, resent, above_bound];
        findings.extend(checks.iter().filter_map(|check| check(inference, level)));
    }
    findings
}

fn finding(code: Code, severity: Severity, message: String) -> Finding {
    Finding::new(code, severity, &[], message)
}

pub fn users(count: u32) -> String {
    counted(count as usize, "user")
}

/// How a level breaks the SLA.
pub fn misses(sla: Sla, level: &Level) -> String {
    let Some((ttft, tpot)) = level.sla_ttft.zip(level.sla_tpot) else {
        return format!("{} of {} requests failed", level.failed(), level.requests);
    };
    let over =
        [("TTFT", ttft, sla.ttft), ("TPOT", tpot, sla.tpot)].into_iter().filter(|(_, own, most)| own > most);
    over.map(|(name, own, most)| format!("P{} {name} is {own}, over {most}", sla.percentile)).join(", and ")
}

fn outcome(inference: &Inference, known: &[Finding], is_client_strained: bool) -> Option<Finding> {
    if !inference.finished {
        let is_explained = known.iter().any(|finding| finding.severity >= Severity::Incomplete);
        let message = "The load test was stopped before its end. The finished levels are kept.".into();
        return (!is_explained).then(|| finding(Code::SearchUnfinished, Severity::Incomplete, message));
    }
    match (inference.headline(), inference.breaking_point()) {
        (None, Some(lowest)) if !is_client_strained => {
            let who = match lowest.concurrency {
                1 => "Even one user breaks the SLA".to_owned(),
                count => format!("Even the lowest level, {count} users, breaks the SLA"),
            };
            let message = format!(
                "{who}: {}. It takes a faster server, shorter prompts, or a looser --ttft or --tpot.",
                misses(inference.sla, lowest)
            );
            Some(finding(Code::SlaBroken, Severity::Fail, message))
        }
        (Some(highest), None) if inference.max_concurrency.is_some() => {
            let held = format!("The SLA still holds at {}", users(highest.concurrency));
            Some(if inference.capped_by_client {
                let why = "The client is the limit: it may not open more files. Raise `ulimit -Hn`";
                finding(Code::ClientLimit, Severity::Warn, format!("{held}. {why}."))
            } else {
                let why = "so the server may carry more. Raise --max-concurrency";
                finding(Code::LimitNotReached, Severity::Info, format!("{held}, {why}."))
            })
        }
        _ => None,
    }
}

fn client_strain(inference: &Inference, level: &Level) -> Option<String> {
    let (sla, lag, at) = (inference.sla, level.client.lag, users(level.concurrency));
    if level.failures.iter().any(|failures| failures.kind == FailureKind::Client) {
        return Some(format!("at {at} it ran out of connections"));
    }
    if level.client.busy > BUSIEST_CLIENT {
        return Some(format!("at {at} it was computing {:.0}% of the time", 100.0 * level.client.busy));
    }
    if level.keeps_sla {
        return (lag > sla.ttft * TOLERANCE).then(|| format!("at {at} it lagged by {lag}"));
    }
    // Lag delays the sending and the reading. In TPOT it is spread over the answer's tokens.
    let per_token = lag * (level.output_tokens? - 1.0).max(1.0).recip();
    let is_explained = |own: Seconds, most: Seconds, lag: Seconds| {
        own <= most || (lag > most * TOLERANCE && own <= most + lag * 2.0)
    };
    let explains =
        is_explained(level.sla_ttft?, sla.ttft, lag) && is_explained(level.sla_tpot?, sla.tpot, per_token);
    explains.then(|| format!("at {at} it lagged by {lag}, enough to break the SLA"))
}

/// One for each kind, told at the lowest level that met it.
fn failures(inference: &Inference) -> Vec<Finding> {
    let levels = inference.levels.iter().sorted_by_key(|level| level.concurrency);
    let all = levels.flat_map(|level| level.failures.iter().map(move |failures| (level, failures)));
    let tell = |alike: Vec<(&Level, &Failures)>| {
        let (level, failures) = alike[0];
        let (at, count) = (users(level.concurrency), failures.count);
        let message =
            format!("At {at}, {count} of {} requests failed: {}.", level.requests, failures.message);
        finding(Code::RequestsFailed, Severity::Warn, message)
    };
    grouped(all, |(_, failures)| failures.kind).into_iter().map(tell).collect()
}

fn few_requests(inference: &Inference, level: &Level) -> Option<Finding> {
    const MARGIN: f64 = 1.2;
    let needed = inference.sla.fewest_requests();
    if level.requests >= needed {
        return None;
    }
    let per_request = level.seconds.0 / level.requests.max(1) as f64;
    let message = format!(
        "P{} needs {needed} requests, but the run with {} had {}, so the slowest one is used. Give \
         --seconds {:.0}, or lower --percentile.",
        inference.sla.percentile,
        users(level.concurrency),
        level.requests,
        (MARGIN * needed as f64 * per_request / Level::stretch(level.confirming)).ceil()
    );
    Some(finding(Code::FewRequests, Severity::Warn, message))
}

fn other_lengths(inference: &Inference, level: &Level) -> Option<Finding> {
    let sides = [
        ("Prompts", level.input_tokens?, inference.input_tokens, "the chat template may be longer than that"),
        ("Answers", level.output_tokens?, inference.output_tokens, "the server does not obey ignore_eos"),
    ];
    let off =
        sides.into_iter().filter(|(_, got, asked, _)| (got / f64::from(*asked) - 1.0).abs() > TOLERANCE);
    let off = off
        .map(|(what, got, asked, why)| format!("{what} had {got:.0} tokens, not {asked}: {why}."))
        .join(" ");
    (!off.is_empty()).then(|| finding(Code::OtherLengths, Severity::Warn, off))
}

/// The chat template's opening is cached for real users too.
fn cached_prompts(inference: &Inference, level: &Level) -> Option<Finding> {
    let (cached, all) = (level.cached_tokens?, level.input_tokens?);
    let own = f64::from(inference.prompt_words);
    let message = format!(
        "The server took {cached:.0} of a prompt's {all:.0} tokens from its cache, so TTFT is too low. Use \
         another --seed, or none."
    );
    (cached > (all - own).max(0.0) + (TOLERANCE * own).max(2.0))
        .then(|| finding(Code::PrefixCached, Severity::Warn, message))
}

fn not_streamed(_: &Inference, level: &Level) -> Option<Finding> {
    let message = "Answers arrive in one piece, so TTFT is their whole time and TPOT says nothing. Turn off \
                   buffering in the server or in the proxy before it.";
    let (ttft, tpot) = (level.ttft?.p50, level.tpot?.p50);
    let is_burst = tpot < BURST_TPOT && tpot * level.output_tokens? < ttft * BURST_SHARE;
    (tpot < SHORTEST_TPOT || is_burst).then(|| finding(Code::NotStreamed, Severity::Warn, message.into()))
}

/// These may have been dropped, which matters if the SLA has no room for that many failures.
fn resent(inference: &Inference, level: &Level) -> Option<Finding> {
    let room = (level.requests as f64 * (100.0 - inference.sla.percentile) / 100.0).max(1.0);
    let (severity, meaning) = match (level.resent + level.failed()) as f64 > room {
        true => (Severity::Warn, " If the server's log shows that it dropped them, the SLA did not hold."),
        false => (Severity::Info, ""),
    };
    let message = format!(
        "At {}, {} of {} requests found their reused connection closed, and were sent again.{meaning} Each \
         later one opened a new connection, which is part of its TTFT.",
        users(level.concurrency),
        level.resent,
        level.requests
    );
    (level.resent > 0).then(|| finding(Code::RequestsResent, severity, message))
}

fn above_bound(_: &Inference, level: &Level) -> Option<Finding> {
    let share = level.share_of_bound.filter(|share| *share > 1.05)?;
    let message = format!(
        "The rate is {share:.2} times the roofline's bound. Check --model, --spec, --chips and --weights; \
         only speculative decoding can pass the bound."
    );
    Some(finding(Code::AboveBound, Severity::Warn, message))
}
