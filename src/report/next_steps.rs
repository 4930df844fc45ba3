//! What to do about each kind of fault, which differ in who can mend them.

use crate::domain::record::{Finding, Record};

/// Codes, the words that the finding has to have, and the step.
const STEPS: [(&[&str], &str, &str); 4] = [
    (
        &["wrong-result"],
        "",
        "Wrong results: keep work off what is named, and undo any overclocking. If a second run is wrong too, have it \
         replaced.",
    ),
    (
        &["device-lost"],
        "",
        "A lost device: save the kernel's log, then switch the node off and on. If it goes again, have its power, \
         cooling and slot checked.",
    ),
    (
        &["error", "device-died"],
        "the worker process",
        "A worker that died need not be the device's fault: look in the kernel's log (`dmesg`) for a lack of memory \
         or a driver's error, and run again.",
    ),
    (
        &["timeout", "device-died"],
        "no progress",
        "A hang: look in the kernel's log (`dmesg`) for a driver's error. On a busy machine, raise --timeout.",
    ),
];

pub fn of(record: &Record) -> Vec<&'static str> {
    let applies = |(codes, words, _): &&(&[&str], &str, &str)| {
        let is_it =
            |finding: &Finding| codes.contains(&finding.code.as_str()) && finding.message.contains(words);
        record.findings.iter().any(is_it)
    };
    STEPS.iter().filter(applies).map(|(.., step)| *step).collect()
}
