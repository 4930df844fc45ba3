//! The CPU's name. An x86 states its own; an Arm gives only the numbers of its cores' design.

use itertools::Itertools;

use super::field;
use super::files::read_trimmed;

/// By `CPU implementer` and `CPU part`.
const ARM_CORES: [(&str, &str, &str); 15] = [
    ("0x41", "0xd0c", "Neoverse N1"),
    ("0x41", "0xd49", "Neoverse N2"),
    ("0x41", "0xd8e", "Neoverse N3"),
    ("0x41", "0xd40", "Neoverse V1"),
    ("0x41", "0xd4f", "Neoverse V2"),
    ("0x41", "0xd84", "Neoverse V3"),
    ("0x41", "0xd83", "Neoverse V3AE"),
    ("0x41", "0xd42", "Cortex-A78AE"),
    ("0x41", "0xd87", "Cortex-A725"),
    ("0x41", "0xd85", "Cortex-X925"),
    ("0x46", "0x001", "Fujitsu A64FX"),
    ("0x48", "0xd01", "Kunpeng 920"),
    ("0x4e", "0x010", "NVIDIA Olympus"),
    ("0xc0", "0xac3", "Ampere-1"),
    ("0xc0", "0xac4", "Ampere-1A"),
];
const GRACE_SOC_ID: &str = "jep106:036b:0241";
const AWS: &str = "Amazon EC2";

pub fn cpu_name() -> String {
    let read = |path| read_trimmed(path).unwrap_or_default();
    cpu_name_in(
        &read("/proc/cpuinfo"),
        &read("/sys/devices/soc0/soc_id"),
        &read("/sys/class/dmi/id/sys_vendor"),
    )
}

pub fn cpu_name_in(cpuinfo: &str, soc_id: &str, machine_vendor: &str) -> String {
    let cores = cpuinfo.split("\n\n").filter_map(arm_core).sorted().dedup().join(" and ");
    if cores.is_empty() {
        return field(cpuinfo, "model name").unwrap_or(std::env::consts::ARCH).into();
    }
    // Several makers license each design.
    let chip = match (cores.as_str(), machine_vendor) {
        _ if soc_id == GRACE_SOC_ID => "NVIDIA Grace",
        ("Neoverse N1", AWS) => "AWS Graviton2",
        ("Neoverse V1", AWS) => "AWS Graviton3",
        // AWS also rents out Grace, whose cores are revision 0.
        ("Neoverse V2", AWS) if field(cpuinfo, "CPU revision") == Some("1") => "AWS Graviton4",
        _ => return cores,
    };
    format!("{chip} ({cores})")
}

fn arm_core(processor: &str) -> Option<String> {
    let (implementer, part) = (field(processor, "CPU implementer")?, field(processor, "CPU part")?);
    Some(match ARM_CORES.iter().find(|core| (core.0, core.1) == (implementer, part)) {
        Some((.., name)) => (*name).into(),
        None => format!("Arm core {implementer}:{part}"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cpuinfo(parts: &[&str], revision: u8) -> String {
        let processor = |part| {
            format!(
                "processor\t: 0\nCPU implementer\t: 0x41\nCPU part\t: {part}\nCPU revision\t: {revision}\n\n"
            )
        };
        parts.iter().map(processor).collect()
    }

    #[test]
    fn chips_of_one_design_are_told_apart_only_on_evidence() {
        let v2 = |revision| cpuinfo(&["0xd4f", "0xd4f"], revision);
        assert_eq!(cpu_name_in(&v2(0), "jep106:036b:0241", "Supermicro"), "NVIDIA Grace (Neoverse V2)");
        assert_eq!(cpu_name_in(&v2(1), "", "Amazon EC2"), "AWS Graviton4 (Neoverse V2)");
        assert_eq!(cpu_name_in(&v2(0), "", "Amazon EC2"), "Neoverse V2");
        assert_eq!(cpu_name_in(&v2(1), "", "Google"), "Neoverse V2");
    }

    #[test]
    fn mixed_and_unknown_cores_are_all_named() {
        assert_eq!(
            cpu_name_in(&cpuinfo(&["0xd87", "0xd85", "0xd87"], 1), "", ""),
            "Cortex-A725 and Cortex-X925"
        );
        assert_eq!(cpu_name_in(&cpuinfo(&["0xfff"], 0), "", ""), "Arm core 0x41:0xfff");
    }

    #[test]
    fn an_x86_keeps_its_own_name() {
        assert_eq!(
            cpu_name_in("processor\t: 0\nmodel name\t: AMD EPYC 9654\n", "", "Amazon EC2"),
            "AMD EPYC 9654"
        );
    }
}
