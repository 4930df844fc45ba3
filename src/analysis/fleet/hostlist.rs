//! Host names as Slurm takes them, and as no shell can take for anything else.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;

use itertools::Itertools;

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
fn is_plain(host: &str) -> bool {
    const LONGEST: usize = 253;
    host.len() <= LONGEST
        && host.starts_with(|c: char| c.is_ascii_alphanumeric())
        && host.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}
