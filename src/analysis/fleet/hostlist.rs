//! Lists of host names as Slurm writes and takes them, and as no shell can take for anything else.

use std::collections::{BTreeSet, HashSet};
use std::net::Ipv4Addr;

use anyhow::{Context, bail, ensure};
use itertools::Itertools;

const LONGEST_NAME: usize = 253;
const MOST_HOSTS: usize = 100_000;
pub const RULE: &str =
    "a host's name has up to 253 letters, digits, `.`, `_` and `-`, and starts with a letter or a digit";

/// The names in `gpu-[01-04,07],login1`, each once. Spaces and lines part names too, and `#` starts a comment.
pub fn parse(text: &str) -> anyhow::Result<Vec<String>> {
    let mut names = Vec::new();
    for line in text.lines().filter_map(|line| line.split('#').next()) {
        let mut in_brackets = false;
        let patterns = line.split(|c: char| {
            in_brackets = c == '[' || in_brackets && c != ']';
            !in_brackets && (c == ',' || c.is_whitespace())
        });
        for pattern in patterns.filter(|pattern| !pattern.is_empty()) {
            // As `kubectl get nodes -o name` prints them.
            let pattern = pattern.strip_prefix("node/").unwrap_or(pattern);
            let own = expand(pattern, MOST_HOSTS - names.len());
            names.extend(
                own.with_context(|| format!("cannot read `{:.60}`", pattern.escape_debug().to_string()))?,
            );
        }
    }
    ensure!(!names.is_empty(), "the list names no host. Write it as in 'gpu-[01-32]'");
    Ok(names.into_iter().unique_by(|name| name.to_lowercase()).collect())
}

fn expand(pattern: &str, room: usize) -> anyhow::Result<Vec<String>> {
    let (mut names, mut rest) = (vec![String::new()], pattern);
    while !rest.is_empty() {
        let (text, endings, after) = match rest.split_once('[') {
            Some((text, after)) => {
                let (ranges, after) = after.split_once(']').context("a `[` has no `]`")?;
                (text, numbers(ranges)?, after)
            }
            None => (rest, vec![String::new()], ""),
        };
        ensure!(
            names.len().saturating_mul(endings.len()) <= room,
            "a list may have {MOST_HOSTS} hosts at most"
        );
        ensure!(names[0].len() + text.len() <= LONGEST_NAME, RULE);
        names = names
            .iter()
            .cartesian_product(&endings)
            .map(|(name, end)| format!("{name}{text}{end}"))
            .collect();
        rest = after;
    }
    ensure!(!pattern.is_empty() && names.iter().all(|name| is_plain(name)), RULE);
    Ok(names)
}

/// Each is as wide as the first of its range.
fn numbers(ranges: &str) -> anyhow::Result<Vec<String>> {
    let number = |text: &str| {
        let is_digits = text.len() <= 9 && text.bytes().all(|byte| byte.is_ascii_digit());
        text.parse::<usize>().ok().filter(|_| is_digits)
    };
    let mut numbers = Vec::new();
    for range in ranges.split(',').map(str::trim) {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let Some((low, high)) = number(first).zip(number(last)).filter(|(low, high)| low <= high) else {
            bail!("brackets hold numbers of up to 9 digits and rising ranges, as in [01-16,20]");
        };
        ensure!(numbers.len() + (high - low) < MOST_HOSTS, "a list may have {MOST_HOSTS} hosts at most");
        numbers.extend((low..=high).map(|number| format!("{number:0width$}", width = first.len())));
    }
    Ok(numbers)
}

/// Those of `names` that are not among `others`. A name without its domain stands for the one host that has it.
pub fn absent<'a>(names: &[&'a str], others: &[&str]) -> Vec<&'a str> {
    let others: HashSet<String> = others.iter().map(|name| name.to_lowercase()).collect();
    let shortened = others.iter().counts_by(|name| short(name));
    let bearers = names.iter().counts_by(|name| short(name).to_lowercase());
    let is_there = |name: &str| match short(name) {
        _ if others.contains(name) => true,
        short if short == name => shortened.get(short) == Some(&1),
        short => others.contains(short) && bearers.get(short) == Some(&1),
    };
    names.iter().copied().filter(|name| !is_there(&name.to_lowercase())).collect()
}

/// Kubernetes knows a node by its whole name.
pub fn for_kubernetes(suspects: &BTreeSet<&str>, named: &BTreeSet<&str>) -> Vec<String> {
    suspects.intersection(named).filter(|host| is_plain(host)).map(|host| host.to_string()).collect()
}

/// The list, and the suspects that are not in it. `named` is every host that has a name of its own.
pub fn for_slurm(suspects: &BTreeSet<&str>, named: &BTreeSet<&str>) -> (String, Vec<String>) {
    let bearers = named.iter().counts_by(|host| short(host));
    let (listed, unlisted): (Vec<&str>, Vec<&str>) =
        suspects.iter().partition(|host| named.contains(*host) && is_plain(host));
    let mut names = listed.into_iter().map(|host| if bearers[short(host)] == 1 { short(host) } else { host });
    (names.join(","), unlisted.into_iter().map(String::from).collect())
}

/// Slurm knows a node by what `hostname -s` prints.
fn short(host: &str) -> &str {
    host.split('.').next().filter(|_| host.parse::<Ipv4Addr>().is_err()).unwrap_or(host)
}

/// Quoting would not do: Slurm itself reads commas and brackets, and a slash makes it open a file.
pub fn is_plain(host: &str) -> bool {
    host.len() <= LONGEST_NAME
        && host.starts_with(|c: char| c.is_ascii_alphanumeric())
        && host.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}
