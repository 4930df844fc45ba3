//! The host's NUMA nodes, and the cores and memory of each that this process may use.

use std::path::Path;

use super::files::{entries, read_trimmed};
use super::pci::cpus_in_list;
use super::{NodeFiles, Topology, field};
use crate::base::os;
use crate::base::units::Bytes;

/// As many as Linux can be built for.
const MOST_CPUS: usize = 8192;

/// A node that has both CPUs and memory. Others hold a GPU's or an expander's memory, or borrow a neighbour's.
#[derive(Clone, Debug, PartialEq)]
pub struct NumaNode {
    /// `None` for the whole of a machine that names no nodes.
    pub number: Option<u32>,
    /// `None` if this process may not use both its CPUs and its memory.
    pub usable: Option<Topology>,
    /// Usable or not.
    pub all_cores: usize,
    pub free: Option<Bytes>,
    /// Cached files, which give way only to memory that is bound to the node.
    pub reclaimable: Bytes,
}

/// What a cpuset and a CPU quota leave to a process.
struct Allowed<'a> {
    cpus: &'a [usize],
    /// A list such as `0-1`.
    memory_nodes: Option<&'a str>,
    quota: usize,
}

impl NumaNode {
    /// In order, and at least one.
    pub fn all() -> Vec<Self> {
        let quota = std::thread::available_parallelism().map_or(1, usize::from);
        let cpus = os::allowed_cpus().unwrap_or_else(|| (0..quota).collect());
        let status = read_trimmed("/proc/self/status").unwrap_or_default();
        let allowed = Allowed { cpus: &cpus, memory_nodes: field(&status, "Mems_allowed_list"), quota };
        read(&NodeFiles::here().sys("devices/system/node"), Path::new("/sys/devices/system/cpu"), &allowed)
    }

    pub fn cores(&self) -> usize {
        self.usable.as_ref().map_or(0, |usable| usable.cores)
    }

    /// With under three quarters of the cores, bandwidth depends on which ones they are.
    pub fn has_few_cores(&self) -> bool {
        4 * self.cores() < 3 * self.all_cores
    }
}

fn read(node_folder: &Path, cpu_folder: &Path, allowed: &Allowed) -> Vec<NumaNode> {
    let topology =
        |cpus: &[usize], quota| (!cpus.is_empty()).then(|| Topology::read(cpu_folder, cpus, quota));
    let cores_in =
        |list: &str| Some(topology(&cpus_in_list(list, (0..MOST_CPUS).collect()), MOST_CPUS)?.cores);
    let node = |folder: &Path| {
        let number: u32 = folder.file_name()?.to_str()?.strip_prefix("node")?.parse().ok()?;
        let (list, memory) = (read_trimmed(folder.join("cpulist"))?, read_trimmed(folder.join("meminfo"))?);
        let size = |key: &str| {
            let kibibytes = field(&memory, &format!("Node {number} {key}"))?.strip_suffix(" kB")?;
            Some(Bytes::kib(kibibytes.parse::<u32>().unwrap_or(u32::MAX).into()))
        };
        size("MemTotal").filter(|total| total.0 > 0)?;
        let may_use_memory =
            allowed.memory_nodes.is_none_or(|nodes| !cpus_in_list(nodes, vec![number as usize]).is_empty());
        // Nodes are measured in turn, so each has the whole quota.
        let usable = topology(&cpus_in_list(&list, allowed.cpus.to_vec()), allowed.quota);
        Some(NumaNode {
            number: Some(number),
            usable: usable.filter(|_| may_use_memory),
            all_cores: cores_in(&list)?,
            free: size("MemFree"),
            reclaimable: size("Inactive(file)").unwrap_or_default(),
        })
    };
    let mut nodes: Vec<_> = entries(node_folder, "node").iter().filter_map(|folder| node(folder)).collect();
    nodes.sort_by_key(|node| node.number);
    if nodes.is_empty() {
        let all_cores = read_trimmed(cpu_folder.join("online")).and_then(|list| cores_in(&list)).unwrap_or(0);
        let usable = topology(allowed.cpus, allowed.quota);
        nodes.push(NumaNode { number: None, usable, all_cores, free: None, reclaimable: Bytes(0) });
    }
    nodes
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::host::files::write_all;

    /// Each node's number, CPUs and MiB. CPU `n + 8` is the second thread of core `n`.
    const SOCKETS: [(u32, &str, u64); 2] = [(0, "0-3,8-11", 4096), (1, "4-7,12-15", 4096)];

    /// Each node's number, the first thread of each usable core, and whether those are few.
    fn placed(nodes: &[(u32, &str, u64)], allowed: &Allowed) -> Vec<(Option<u32>, Vec<usize>, bool)> {
        let sysfs = tempfile::tempdir().unwrap();
        let (node_folder, cpu_folder) = (sysfs.path().join("node"), sysfs.path().join("cpu"));
        write_all(&cpu_folder, &[("online", "0-15")]);
        for cpu in 0..16 {
            let threads = format!("{},{}", cpu % 8, cpu % 8 + 8);
            write_all(&cpu_folder.join(format!("cpu{cpu}/topology")), &[("thread_siblings_list", &threads)]);
        }
        for (number, cpus, mebibytes) in nodes {
            let memory = format!("Node {number} MemTotal:   {} kB", mebibytes * 1024);
            write_all(&node_folder.join(format!("node{number}")), &[("cpulist", cpus), ("meminfo", &memory)]);
        }
        let told = |node: &NumaNode| {
            let cpus = node.usable.iter().flat_map(|usable| usable.cpus[..usable.cores].to_vec());
            (node.number, cpus.collect(), node.has_few_cores())
        };
        read(&node_folder, &cpu_folder, allowed).iter().map(told).collect()
    }

    const ALL: Allowed = Allowed {
        cpus: &[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15],
        memory_nodes: None,
        quota: 16,
    };

    #[test]
    fn each_node_has_its_own_cores_and_one_without_cpus_or_memory_is_left_out() {
        let nodes = [(10, "6-7,14-15", 64), (2, "0-3,8-11", 64), (3, "", 64), (4, "4-5,12-13", 0)];
        assert_eq!(placed(&nodes, &ALL), [(Some(2), vec![0, 1, 2, 3], false), (Some(10), vec![6, 7], false)]);
    }

    #[test]
    fn a_cpuset_may_leave_a_node_few_cores_or_none_or_no_memory() {
        let uneven = Allowed { cpus: &[0, 1, 2, 4, 12], ..ALL };
        assert_eq!(placed(&SOCKETS, &uneven), [(Some(0), vec![0, 1, 2], false), (Some(1), vec![4], true)]);
        for one_sided in [Allowed { cpus: &[0, 1, 2, 3], ..ALL }, Allowed { memory_nodes: Some("0"), ..ALL }]
        {
            assert_eq!(placed(&SOCKETS, &one_sided)[1], (Some(1), vec![], true));
        }
    }

    #[test]
    fn each_node_has_the_whole_quota() {
        let found = placed(&SOCKETS, &Allowed { quota: 2, ..ALL });
        assert_eq!(found, [(Some(0), vec![0, 1], true), (Some(1), vec![4, 5], true)]);
    }

    #[test]
    fn a_machine_that_names_no_nodes_is_one() {
        assert_eq!(placed(&[], &ALL), [(None, (0..8).collect(), false)]);
    }
}
