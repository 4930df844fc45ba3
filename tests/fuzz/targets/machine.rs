//! What a machine says of itself: a power meter, a launcher's variables, the firmware, sysfs and procfs.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use roofmark::analysis::fleet::hostlist;
use roofmark::device::backend::cpu::dimms;
use roofmark::device::host::pci::{self, BusAddress};
use roofmark::device::host::{self, Topology, network};
use roofmark::device::telemetry::{self, meter};
use roofmark::device::vendor::hwmon;
use roofmark::measure::cluster::Launch;

use crate::campaign::Target;
use crate::mutate;
use crate::seeds;
use crate::trial::Trial;

#[test]
fn power_readings() {
    fn run(trial: &Trial) -> Option<()> {
        let power = trial.attempts(|| meter::parse(&trial.text()))?;
        trial.require(power.0 > 0.0 && power.0 <= 1e8, "a reading is out of range", power);
        Some(())
    }
    let seeds = seeds::words(
        "5120\n|power=\"5.1 kW\"|PSU: 5120000 mW|\n  Instantaneous power reading:  412 Watts\n  \
         Minimum during sampling period:  90 Watts\n  Power reading state is:  activated\n",
    );
    Target { name: "power_readings", cases: 500, seeds, mutate: mutate::text, run }.holds();
}

#[test]
fn launcher_variables() {
    fn run(trial: &Trial) -> Option<()> {
        let text = trial.text();
        let variable = |name: &str| host::field(&text, name).map(String::from);
        let launch = trial.attempts(|| Launch::read(&variable, trial.one_in(2)))?;
        trial.require(launch.rank < launch.size && launch.size >= 2, "a rank is not of its job", launch.rank);
        Some(())
    }
    let seeds = seeds::words(
        "RANK: 1\nWORLD_SIZE: 16\nLOCAL_RANK: 1\nMASTER_PORT: 29500|\
         OMPI_COMM_WORLD_RANK: 0\nOMPI_COMM_WORLD_SIZE: 2\nPMIX_NAMESPACE: job@1|\
         JOB_COMPLETION_INDEX: 1\nWORLD_SIZE: 16\nLOCAL_WORLD_SIZE: 8\nLOCAL_RANK: 3|\
         MPI_LOCALRANKID: 0\nPMI_RANK: 3\nPMI_SIZE: 4|\
         SLURM_JOB_ID: 7\nSLURM_STEP_ID: 0\nSLURM_PROCID: 8\nSLURM_NTASKS: 16\nSLURM_LOCALID: 0\nPMIX_RANK: 8",
    );
    Target { name: "launcher_variables", cases: 300, seeds, mutate: mutate::text, run }.holds();
}

#[test]
fn typed_host_lists() {
    fn run(trial: &Trial) -> Option<()> {
        let names = trial.attempts(|| hostlist::parse(&trial.text()))?;
        trial.require(
            names.iter().all(|name| hostlist::is_plain(name)),
            "a shell would read a name",
            &names[0],
        );
        Some(())
    }
    let seeds = seeds::words("gpu-[01-32]|r[1-2]n[1,3-4].example,login1|# rack 1\nnode/a b");
    Target { name: "typed_host_lists", cases: 200, seeds, mutate: mutate::text, run }.holds();
}

#[test]
fn slurm_host_lists() {
    fn run(trial: &Trial) -> Option<()> {
        let text = trial.text();
        let hosts: BTreeSet<&str> = text.lines().collect();
        let (list, unlisted) = hostlist::for_slurm(&hosts, &hosts);
        let names: BTreeSet<&str> = list.split_terminator(',').collect();
        trial.require(names.len() + unlisted.len() == hosts.len(), "a host is lost or doubled", &list);
        let is_plain =
            |name: &&str| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
        trial.require(
            names.iter().all(is_plain) && !list.starts_with('-'),
            "a shell would read a name",
            &list,
        );
        (!names.is_empty()).then_some(())
    }
    let seeds =
        seeds::words("node-1\nnode-2.rack.example\nnode-2.hall.example\n10.0.0.7\n10.0.0.8\ngpu_3.example");
    Target { name: "slurm_host_lists", cases: 300, seeds, mutate: mutate::text, run }.holds();
}

fn put(path: &Path, bytes: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, bytes).unwrap();
}

/// An SMBIOS structure of type 17, for 16 GiB of DDR5 at 4,800 MT/s.
fn memory_module(locator: &str, bank: &str) -> Vec<u8> {
    let mut fields = vec![0; 0x28];
    for (offset, byte) in [(0, 17), (1, 0x28), (0x0a, 64), (0x0d, 0x40), (0x10, 1), (0x11, 2), (0x12, 0x22)] {
        fields[offset] = byte;
    }
    fields[0x20..0x22].copy_from_slice(&4800u16.to_le_bytes());
    [fields, format!("{locator}\0{bank}\0\0").into_bytes()].concat()
}

#[test]
fn smbios() {
    fn run(trial: &Trial) -> Option<()> {
        let entries = trial.beside("entries");
        put(&entries.join("17-0/raw"), trial.bytes);
        put(&entries.join("17-1/raw"), memory_module("P1-DIMMH1", "P0 CHANNEL H"));
        let (rate, _) = dimms::memory_bandwidth(&entries)?;
        trial.require([38.4e9, 76.8e9].contains(&rate.0), "a bandwidth is not that of the modules", rate);
        Some(())
    }
    let seeds = vec![memory_module("P1-DIMMA1", "Bank 0"), memory_module("DIMM 0", "P0 CHANNEL A")];
    Target { name: "smbios", cases: 100, seeds, mutate: mutate::bytes, run }.holds();
}

/// A line of the input is the content of a file, with `;` between that file's own lines.
const FILES: [(&str, &str); 28] = [
    ("proc/meminfo", "MemTotal: 2000000 kB;MemAvailable: 1000000 kB"),
    ("proc/self/cgroup", "0::/job;4:cpu,memory:/job"),
    ("sys/fs/cgroup/job/memory.max", "500000000"),
    ("sys/fs/cgroup/job/memory.stat", "anon 1000;shmem 2000"),
    ("online", "0-1"),
    ("cpu0/topology/thread_siblings_list", "0,1"),
    ("cpu0/cache/index0/type", "Data"),
    ("cpu0/cache/index0/level", "1"),
    ("cpu0/cache/index0/size", "32K"),
    ("cpu0/cache/index0/shared_cpu_list", "0-1"),
    ("infiniband/mlx5_0/ports/1/state", "4: ACTIVE"),
    ("infiniband/mlx5_0/ports/1/rate", "400 Gb/sec (4X NDR)"),
    ("net/eth0/device/vendor", "0x15b3"),
    ("net/eth0/operstate", "up"),
    ("net/eth0/speed", "25000"),
    ("pci/0000:53:00.0/vendor", "0x1002"),
    ("pci/0000:53:00.0/device", "0x7401"),
    ("pci/0000:53:00.0/class", "0x120000"),
    ("powercap/intel-rapl:0/name", "package-0"),
    ("powercap/intel-rapl:0/energy_uj", "1000000"),
    ("powercap/intel-rapl:0/max_energy_range_uj", "262143328850"),
    ("hwmon/hwmon0/name", "k10temp"),
    ("hwmon/hwmon0/temp1_label", "Tctl"),
    ("hwmon/hwmon0/temp1_input", "61000"),
    ("hwmon/hwmon0/power1_input", "700000000"),
    ("hwmon/hwmon0/power1_cap", "750000000"),
    ("cpuinfo", "CPU implementer : 0x41;CPU part : 0xd4f"),
    ("address", "00000000:53:00.0"),
];

#[test]
fn sysfs() {
    fn run(trial: &Trial) -> Option<()> {
        let (root, text) = (trial.beside("root"), trial.text());
        let contents: Vec<String> = text.lines().map(|line| line.replace(';', "\n")).collect();
        for (index, (name, _)) in FILES.iter().enumerate() {
            put(&root.join(name), contents.get(index).map_or("", String::as_str));
        }
        let sensors = [hwmon::sensor(&root), telemetry::cpu::sensor_in(&root)];
        let readings = sensors.map(|sensor| sensor.map(|mut sensor| sensor.read(&mut Vec::new())));
        let (memory, topology) = (host::memory_left_under(&root), Topology::read(&root, &[0, 1], 2));
        let devices =
            (network::read(&root, None), pci::accelerators_in(&root.join("pci")), hwmon::state(&root));
        trial.check_numbers("the machine", &format!("{readings:?} {topology:?} {devices:?}"));
        for content in &contents {
            host::cpu_name_in(content, content, content);
            trial.require(pci::cpus_in_list(content, vec![0, 1]).len() <= 2, "a CPU is named twice", content);
            let address = BusAddress::parse(content);
            let again = address.as_ref().and_then(|address| BusAddress::parse(&address.to_string()));
            trial.require(again == address, "a bus address does not read back", content);
        }
        memory.map(drop)
    }
    let seeds = vec![FILES.map(|(_, content)| content).join("\n").into_bytes()];
    Target { name: "sysfs", cases: 40, seeds, mutate: mutate::text, run }.holds();
}
