//! Network ports that are down, or slower than their like.

use itertools::Itertools;

use super::devices_of;
use crate::base::grouping::grouped;
use crate::domain::finding::Code;
use crate::domain::record::{BadPort, Finding, Host, Index, Severity};

pub fn findings(record: &Index) -> Vec<Finding> {
    [counted(record), uncounted(record)].concat()
}

/// So many ports are down that the network which is left may not be the one that was paid for.
fn uncounted(record: &Index) -> Vec<Finding> {
    let usual = Host::usual_network(record.hosts.iter());
    let doubtful =
        record.hosts.iter().filter(|host| !host.uncounted_ports.is_empty() && record.hosts.len() > 1);
    let finding = |hosts: Vec<&Host>| {
        let (severity, remedy) = match hosts[0].network < usual {
            true => (Severity::Fail, "The other nodes have more of theirs up."),
            false => (
                Severity::Incomplete,
                "If they are not meant to be up, give the right sum with --network-rate.",
            ),
        };
        let (nodes, ports) = (super::some_of(&hosts), hosts[0].uncounted_ports.join(", "));
        let message = format!("On {nodes}, these network ports are down: {ports}. {remedy}");
        Finding::new(Code::PortDown, severity, &devices_of(record, &hosts), message)
            .summed_up("has network ports down")
    };
    grouped(doubtful, |host| (&host.uncounted_ports, host.network < usual)).into_iter().map(finding).collect()
}

/// One finding for all the hosts that have the same ports in the same state.
fn counted(record: &Index) -> Vec<Finding> {
    let ailing = record.hosts.iter().filter(|host| !host.bad_ports.is_empty());
    let described = |host: &Host| host.bad_ports.iter().map(state).join(", ");
    let finding = |hosts: Vec<&Host>| {
        let (severity, doubt) = match hosts.len() == record.hosts.len() {
            true => (Severity::Warn, " If that is by design, give the right sum with --network-rate."),
            false => (Severity::Fail, ""),
        };
        let message = format!("On {}, network port {}.{doubt}", super::some_of(&hosts), described(hosts[0]));
        Finding::new(Code::PortDown, severity, &devices_of(record, &hosts), message)
            .summed_up("has a network port down or slow")
    };
    grouped(ailing, |host| described(host)).into_iter().map(finding).collect()
}

fn state(port: &BadPort) -> String {
    match port.rate {
        Some(rate) => format!("{} runs at only {}", port.name, rate.in_bits()),
        None => format!("{} is down", port.name),
    }
}
