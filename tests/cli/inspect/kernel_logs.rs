//! Kernel logs in the forms that people have them in.

use std::io::Write;

use roofmark::domain::record::Verdict::{Fail, Warn};

use super::{Reading, inspect};
use crate::support::Folder;

const RESET: &str = "NVRM: Xid (PCI:0000:9b:00): 119, pid=1, name=x, Timeout waiting for RPC from GSP!";
const ON_THE_GPU: [&str; 1] = ["xid 0000:9b:00.0"];

fn read(log: impl AsRef<[u8]>) -> Reading {
    let folder = Folder::new();
    folder.write("log", log);
    inspect(&folder, "--kernel-log log")
}

#[test]
fn every_form_of_a_line_is_read() {
    for (before, when) in [
        ("[   12.500000] ", "12.5 s after the boot"),
        ("<4>[   12.500000] ", "12.5 s after the boot"),
        ("4,77,12500000,-;", "12.5 s after the boot"),
        ("[Sun Feb 23 16:24:18 2025] ", "at Feb 23 16:24:18 2025"),
        ("Feb  3 16:24:18 gpu-1 kernel: ", "at Feb  3 16:24:18"),
        ("2025-02-23T16:24:18+0000 gpu-1 kernel: ", "at 2025-02-23T16:24:18"),
        ("kern  :warn  : 2025-02-23T16:24:18,498559+00:00 ", "at 2025-02-23T16:24:18"),
        ("\u{1b}[32m[   12.500000] \u{1b}[0m", "12.5 s after the boot"),
        ("", "Xid 119 (the GPU's firmware"),
    ] {
        read(format!("{before}{RESET}\r\n")).is(Fail, &ON_THE_GPU).says("kernel-log", "fail", when);
    }
    read("[1.000000] NVRM: Xid (0000:9b:00): 79, GPU has fallen off the bus.").is(Fail, &ON_THE_GPU);
    read("NVRM: Xid (PCI:0000:9b:00 GPU-I:05 GPU-CI:00): 119, pid=1").is(Fail, &ON_THE_GPU);
    for newline in ["\n               ", r"\x0a"] {
        let lines = [
            "NVRM: The NVIDIA GPU 0000:9b:00.0",
            "NVRM: (PCI ID: 10de:2330) has",
            "NVRM: fallen off the bus",
        ];
        read(lines.join(newline)).is(Fail, &ON_THE_GPU);
    }
    read("[1.000000] NVRM: GPU 0000:9b:00.0: GPU has fallen off the bus.").is(Fail, &ON_THE_GPU);
}

#[test]
fn a_gzipped_log_is_read_and_a_cut_one_is_refused() {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    writeln!(packer, "[1.000000] {RESET}").unwrap();
    let (folder, packed) = (Folder::new(), packer.finish().unwrap());
    read(&packed).is(Fail, &ON_THE_GPU);
    folder.write("cut.gz", &packed[..packed.len() / 2]);
    assert!(folder.run("inspect --kernel-log cut.gz").refusal().contains("cannot read cut.gz"));
}

#[test]
fn only_faults_since_the_last_boot_count_in_any_order_of_lines_and_files() {
    let xid = |day| format!("Feb {day} 10:00:00 gpu-1 kernel: {RESET}\n");
    let boot = "Feb 20 09:00:00 gpu-1 kernel: Linux version 6.8.0-45-generic\n";
    read(xid(19) + boot).passes();
    read(format!("[5.000000] {RESET}\n[0.000000] Linux version 6.8.0\n")).passes();
    read(format!("{boot}{}", xid(21))).is(Fail, &ON_THE_GPU);
    read(format!("{boot}{}", xid(19))).is(Fail, &ON_THE_GPU);
    read(xid(19) + &boot.replace("kernel", "kata[77]")).is(Fail, &ON_THE_GPU);
    read(xid(21) + boot).is(Fail, &ON_THE_GPU);
    let folder = Folder::new();
    [("old", xid(19)), ("boot", boot.into()), ("new", xid(21))]
        .iter()
        .for_each(|(name, text)| folder.write(name, text));
    inspect(&folder, "--kernel-log boot --kernel-log old").passes();
    inspect(&folder, "--kernel-log new boot").is(Fail, &ON_THE_GPU);
}

#[test]
fn the_driver_s_last_word_on_recovery_decides() {
    let action =
        |to| format!("NVRM: Xid (PCI:0000:9b:00): 154, GPU recovery action changed from 0x2 (x) to {to}\n");
    let (needed, none) = (action("0x1 (GPU Reset Required)"), action("0x0 (None)"));
    read(format!("{RESET}\n{needed}")).is(Fail, &ON_THE_GPU);
    read(format!("{RESET}\n{needed}{none}")).is(Warn, &ON_THE_GPU);
    read(format!("Dec  8 10:00:00 a kernel: {RESET}\nDec  1 10:00:00 a kernel: {none}"))
        .is(Fail, &ON_THE_GPU);
    read(format!("{none}{RESET}\n")).is(Fail, &ON_THE_GPU);
}

#[test]
fn false_alarms_stay_quiet() {
    for line in [
        "NVRM: Xid (PCI:0000:9b:00): 45, pid=1, name=python, Ch 00000008",
        "NVRM: Xid (PCI:0000:9b:00): 31, pid=1, name=Fatal, MMU Fault",
        "NVRM: Xid (PCI:0000:9b:00): 149, NETIR_BER_EVENT Nonfatal XC0 i0 Link 03 (0x00086226)",
        "nvidia-peermem nv_get_p2p_free_callback:127 ERROR detected invalid context, skipping further processing",
        "nvidia-nvswitch3: SXid (PCI:0000:05:00.0): 12028, Non-fatal, Link 32 egress non-posted PRIV error",
        "nvidia-nvswitch3: SXid (PCI:0000:05:00.0): 20012, Non-fatal, Link 32 Broken/inactive",
        "nvidia-nvswitch3: SXid (PCI:0000:05:00.0): 20034, Severity 1 Engine instance 60",
        "pcieport 0000:00:01.0: AER: enabled with IRQ 122",
        "pcieport 0000:00:01.0: PCIe Bus Error: severity=Corrected, type=Physical Layer",
        "pcieport 0000:00:01.0: PCIe Bus Error: severity=Correctable, type=Physical Layer",
        "mlx5_core 0000:19:00.0: mlx5_pcie_event: Detected insufficient power on the PCIe slot (27W).",
        "iommu: Default domain type: Translated",
    ] {
        read(format!("[1.000000] {line}\n").repeat(100)).passes();
    }
}

#[test]
fn errors_of_links_switches_and_the_bus_go_by_their_words() {
    read("NVRM: Xid (PCI:0000:9b:00): 149, something new").is(Warn, &ON_THE_GPU);
    read("NVRM: Xid (PCI:0000:9b:00): 149, NETIR Fatal   XC0 i0 Link -1").is(Fail, &ON_THE_GPU);
    read("nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 22003, Non-fatal, x").is(Fail, &["sxid 0000:05:00.0"]);
    for (severity, verdict) in [("Uncorrected (Fatal)", Fail), ("Uncorrectable (Non-Fatal)", Warn)] {
        let line =
            format!("[1.000000] nvidia 0000:9b:00.0: PCIe Bus Error: severity={severity}, type=Inaccessible");
        read(line).is(verdict, &["pcie-errors 0000:9b:00.0"]);
    }
}

#[test]
fn what_is_no_kernel_log_cannot_pass() {
    let folder = Folder::new();
    for text in [
        "",
        "dmesg: read kernel buffer failed: Operation not permitted\n",
        "-- No entries --\n",
        "a,b\n1,2\n",
    ] {
        folder.write("log", text);
        assert!(
            folder.run("inspect --kernel-log log").refusal().contains("has no line of a kernel log"),
            "{text}"
        );
    }
    assert!(folder.run("inspect --kernel-log gone").refusal().contains("does not exist"));
}
