//! The NVLink domain of each host, which NCCL prints under `NCCL_DEBUG=INFO`.

use std::collections::HashMap;

use crate::domain::record::Clique;
use crate::measure::import::devices::MOST_RANKS;
use crate::measure::import::words::{brief, pattern};

/// By short host name, as nccl-tests and NCCL both cut it. A host may be known to be in none.
#[derive(Default)]
pub struct Cliques(HashMap<String, Option<Clique>>);

impl Cliques {
    pub fn read(&mut self, text: &str) {
        let line = pattern!(concat!(
            r"([[:alpha:]][\w.-]*):[0-9]+:[0-9]+ \[[0-9]+\] NCCL INFO MNNVL busId \S+ fabric UUID ",
            r"([[:xdigit:]]{1,16})\.([[:xdigit:]]{1,16}) cliqueId 0x([[:xdigit:]]{1,8}) state ([0-9])",
        ));
        let groups = Some(text).filter(|text| text.contains("MNNVL")).and_then(|text| line.captures(text));
        let Some(groups) = groups.filter(|_| self.0.len() < MOST_RANKS as usize) else { return };
        let [first, second, id] = [2, 3, 4].map(|place| u64::from_str_radix(&groups[place], 16).unwrap_or(0));
        // NCCL prints the UUID's bytes as two little-endian words. State 3 is that of a GPU that has joined.
        let uuid = (u128::from(second) << 64 | u128::from(first)).to_le_bytes();
        self.0.insert(short(&groups[1]), Clique::new(uuid, id as u32).filter(|_| &groups[5] == "3"));
    }

    /// One for each of `hosts`, if the log tells of them all.
    pub fn of<'a>(&self, hosts: impl Iterator<Item = Option<&'a str>>) -> Option<Vec<Option<Clique>>> {
        hosts.map(|host| self.0.get(&short(host?)).cloned()).collect()
    }
}

fn short(host: &str) -> String {
    brief(host.split('.').next().unwrap_or(host))
}
