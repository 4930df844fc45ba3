//! The rate of a node's network, as sysfs gives it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::NodeFiles;
use super::files::entries;
use super::port::{self, Port};
use crate::base::grouping::{distinct, grouped};
use crate::base::units::ByteRate;
use crate::domain::record::BadPort;

const SPARE_PORTS: usize = 2;

#[derive(Debug, Default, PartialEq)]
pub struct Network {
    /// The sum over the ports that carry a job's traffic, in one direction, as if all were sound.
    pub rate: ByteRate,
    /// The names of their cards.
    pub cards: String,
    /// Those ports, sound or not.
    pub ports: Vec<Port>,
    pub bad_ports: Vec<BadPort>,
    /// See [`crate::domain::record::Host::uncounted_ports`].
    pub uncounted_ports: Vec<String>,
}

pub fn of(node: &NodeFiles) -> Option<Network> {
    read(&node.sys("class"), node.default_route().as_deref())
}

pub fn rdma_ports(classes: &Path) -> Vec<Port> {
    without_doubles(port::rdma(&classes.join("infiniband")).collect())
}

/// Of the ports that are alike in kind and rate, those with the largest sum count. The others are there
/// for storage and management. As in NCCL, plain Ethernet comes after any RDMA.
pub fn read(classes: &Path, default_route: Option<&str>) -> Option<Network> {
    let rdma = rdma_ports(classes);
    let ethernet = without_doubles(
        entries(classes.join("net"), "").iter().filter_map(|card| port::ethernet(card)).collect(),
    );
    let ports = [&rdma, &ethernet].into_iter().find(|ports| ports.iter().any(|port| port.rate.is_some()))?;
    let up = ports.iter().filter_map(|port| Some((port, port.rate?)));
    let kinds = grouped(up, |(port, rate)| (&port.layer, *rate)).into_iter().map(|alike| {
        let (rate, sound): (_, Vec<&Port>) = (alike[0].1, alike.iter().map(|(port, _)| *port).collect());
        let mut bad: Vec<&Port> = ports.iter().filter(|port| port.falls_short_of(&sound, rate)).collect();
        // The card for management may be of the same model, and slower by design.
        bad.retain(|port| !default_route.is_some_and(|interface| port.has_interface(interface)));
        // Where as many are down as up, they may never have been cabled.
        if bad.len() >= sound.len() {
            bad.retain(|port| port.rate.is_some());
        }
        let is_left_out = |port: &&Port| {
            port.rate.is_none()
                && !bad.iter().any(|bad| std::ptr::eq(*bad, *port))
                && !port.is_spare_socket(&rdma)
        };
        let mut uncounted_ports: Vec<_> =
            rdma.iter().filter(is_left_out).map(|port| port.card.clone()).collect();
        // Many hosts have a spare card.
        if uncounted_ports.len() < sound.len().max(SPARE_PORTS + 1) {
            uncounted_ports.clear();
        }
        let network = Network {
            uncounted_ports,
            rate: rate * (sound.len() + bad.len()) as f64,
            cards: distinct(sound.iter().chain(&bad).map(|port| port.card.as_str())).join(", "),
            ports: sound.iter().chain(&bad).copied().cloned().collect(),
            bad_ports: bad.iter().map(|port| BadPort { name: port.name.clone(), rate: port.rate }).collect(),
        };
        (network, sound[0].layer.as_deref() == Some("InfiniBand"))
    });
    let best =
        kinds.max_by(|left, right| left.0.rate.0.total_cmp(&right.0.rate.0).then(left.1.cmp(&right.1)));
    best.map(|(network, _)| network)
}

/// The virtual functions of a card each claim its whole rate, so the card, or else one of them, counts.
fn without_doubles(mut ports: Vec<Port>) -> Vec<Port> {
    let physical = ports.iter().filter(|port| port.parent.is_none());
    let mut counted: HashSet<PathBuf> = physical.filter_map(|port| port.device.clone()).collect();
    ports.retain(|port| port.parent.clone().is_none_or(|parent| counted.insert(parent)));
    ports
}

impl Port {
    /// Whether cards of its model are in use, and none of them in this socket.
    fn is_spare_socket(&self, all: &[Self]) -> bool {
        let mut in_use =
            all.iter().filter(|other| other.rate.is_some() && other.board == self.board).peekable();
        in_use.peek().is_some() && in_use.all(|other| other.socket != self.socket)
    }

    /// Whether it is made to run at `rate` like one of `sound`, and does not.
    fn falls_short_of(&self, sound: &[&Self], rate: ByteRate) -> bool {
        let is_like = |other: &&Self| {
            (&other.layer, &other.board, &other.socket) == (&self.layer, &self.board, &self.socket)
        };
        // A slower port of an unknown model is more likely another kind of card.
        self.rate.is_none_or(|own| own < rate && self.board.is_some()) && sound.iter().any(is_like)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::host::files::write_all;

    struct Sysfs(tempfile::TempDir);

    impl Sysfs {
        /// So many cards of each kind: its link layer, its model, and its Gb/s, which are 0 if it is down.
        fn with(kinds: &[(usize, &str, &str, u32)]) -> Self {
            let sysfs = Self(tempfile::tempdir().unwrap());
            let cards = kinds.iter().flat_map(|kind| std::iter::repeat_n(kind, kind.0));
            for (number, (_, layer, board, gigabits)) in cards.enumerate() {
                // A port that is down still shows some rate.
                let (state, gigabits) =
                    if *gigabits > 0 { ("4: ACTIVE", *gigabits) } else { ("1: DOWN", 40) };
                let (card, rate) =
                    (format!("infiniband/mlx5_{number}"), format!("{gigabits} Gb/sec (4X NDR)"));
                sysfs.write(
                    &format!("{card}/ports/1"),
                    &[("state", state), ("link_layer", layer), ("rate", &rate)],
                );
                sysfs.write(&card, [("board_id", *board)].get(..usize::from(!board.is_empty())).unwrap());
            }
            sysfs
        }

        fn write(&self, folder: &str, files: &[(&str, &str)]) -> PathBuf {
            let folder = self.0.path().join(folder);
            write_all(&folder, files);
            folder
        }

        fn link(&self, target: &str, link: &str) {
            std::os::unix::fs::symlink(self.write(target, &[]), self.0.path().join(link)).unwrap();
        }

        /// Gb/s, and the bad ports.
        fn reads(&self) -> Option<(f64, String)> {
            let network = read(self.0.path(), None)?;
            let bad: Vec<String> = network.bad_ports.into_iter().map(|port| port.name).collect();
            Some((network.rate.0 * 8e-9, bad.join(" "))).map(|(gigabits, bad)| (gigabits.round(), bad))
        }
    }

    const IB: &str = "InfiniBand";
    const ROCE: &str = "Ethernet";

    #[test]
    fn the_ports_that_carry_a_job_count_even_if_they_are_dead() {
        for (cards, bad) in [
            (&[(8, IB, "A", 400), (1, ROCE, "B", 200), (3, ROCE, "B", 0)][..], ""),
            (&[(4, IB, "B", 100), (8, IB, "A", 400)], ""),
            (&[(4, IB, "", 100), (8, IB, "", 400)], ""),
            (&[(2, IB, "B", 100), (8, "Unspecified", "", 400)], ""),
            (&[(8, IB, "A", 400), (8, IB, "A", 0)], ""),
            (&[(6, ROCE, "A", 400), (2, ROCE, "A", 0), (4, ROCE, "B", 100)], "mlx5_6 mlx5_7"),
            (&[(7, IB, "A", 400), (1, IB, "A", 100)], "mlx5_7"),
        ] {
            assert_eq!(Sysfs::with(cards).reads(), Some((3200.0, bad.into())), "{cards:?}");
        }
    }

    #[test]
    fn a_fabric_that_is_down_is_not_replaced_in_silence() {
        for (cards, uncounted) in [
            (&[(8, IB, "A", 0)][..], 8),
            (&[(8, IB, "A", 0), (1, ROCE, "B", 100)], 8),
            (&[(4, IB, "A", 400), (4, IB, "A", 0)], 4),
            (&[(8, IB, "A", 400), (3, ROCE, "B", 0)], 0),
            (&[(2, IB, "A", 0)], 0),
        ] {
            let sysfs = Sysfs::with(cards);
            sysfs.write("net/eth0", &[("operstate", "up"), ("speed", "25000"), ("device", "")]);
            assert_eq!(read(sysfs.0.path(), None).unwrap().uncounted_ports.len(), uncounted, "{cards:?}");
        }
    }

    #[test]
    fn a_second_socket_that_no_card_uses_is_not_dead() {
        let sysfs = Sysfs::with(&[(2, IB, "A", 400), (1, IB, "A", 0)]);
        for (card, address) in ["1a:00.0", "2a:00.0", "2a:00.1"].iter().enumerate() {
            sysfs.link(
                &format!("pci/{}", address.replace(':', "-")),
                &format!("infiniband/mlx5_{card}/device"),
            );
        }
        assert_eq!(sysfs.reads(), Some((800.0, String::new())));
    }

    #[test]
    fn ethernet_counts_where_the_only_other_ports_manage_switches() {
        let sysfs = Sysfs::with(&[(1, IB, "B", 100)]);
        sysfs.write("infiniband/mlx5_0/device", &[("vpd", "SMDL=SW_MNG")]);
        sysfs.write("net/virtual", &[("operstate", "up"), ("speed", "-1"), ("device", "")]);
        sysfs.write("net/bond0", &[("operstate", "up"), ("speed", "25000")]);
        assert_eq!(sysfs.reads(), None);
        sysfs.write("net/eth0", &[("operstate", "up"), ("speed", "25000"), ("device", "")]);
        assert_eq!(sysfs.reads(), Some((25.0, String::new())));
    }

    #[test]
    fn virtual_functions_add_nothing_to_their_card() {
        let sysfs = Sysfs::with(&[(4, IB, "A", 400), (1, IB, "A", 0)]);
        for (card, parent) in [(1, "infiniband/mlx5_0/device"), (2, "hidden"), (3, "hidden"), (4, "unused")] {
            sysfs.write(&format!("infiniband/mlx5_{card}/device"), &[]);
            sysfs.link(parent, &format!("infiniband/mlx5_{card}/device/physfn"));
        }
        assert_eq!(sysfs.reads(), Some((800.0, String::new())));
        assert_eq!(read(sysfs.0.path(), None).unwrap().cards, "mlx5_0, mlx5_2");
    }
}
