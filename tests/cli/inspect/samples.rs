//! Real nodes' files, which are not part of the repository, against their right readings.

use roofmark::domain::record::Verdict::{Fail, Warn};

use super::{Reading, inspect};
use crate::support::{Folder, sample};

fn tree(name: &str, arguments: &str) -> Reading {
    let (folder, archive) = (Folder::new(), sample(&format!("samples/node/sysfs-{name}.tar.gz")));
    assert!(folder.command("tar").arg("xzf").arg(archive).status().unwrap().success());
    inspect(&folder, &format!("--root . {arguments}"))
}

fn log(name: &str) -> Reading {
    let folder = Folder::new();
    std::fs::copy(sample(&format!("samples/node/{name}")), folder.path("log")).unwrap();
    inspect(&folder, "--kernel-log log")
}

#[test]
#[ignore = "needs other people's logs"]
fn each_sysfs_tree_gets_its_reading() {
    tree("h100-infiniband", "--expect-nics 8x400Gb/s")
        .is(Warn, &["port-errors mlx5_1"])
        .says(
            "network-ports",
            "pass",
            "8 ports active at 400 Gb/s: 3.2 Tb/s in all. Not counted: mlx5_bond_0",
        )
        .says("firmware", "pass", "One version");
    tree("a100-sound", "--expect-nics 8x200Gb/s").passes().says("network-ports", "pass", "1.6 Tb/s");
    tree("a100-half-rate", "").passes();
    tree("a100-half-rate", "--expect-nics 8x200Gb/s").is(Fail, &["expectation network"]).says(
        "network-cards",
        "fail",
        "8 at 100 Gb/s",
    );
    let odd = tree("odd-cards", "").passes().says("network-ports", "pass", "2 ports active at 40 Gb/s");
    assert!(odd.says("network-ports", "pass", "i40iw0 (10 Gb/s)").0.hosts[0].nics[0].errors.is_empty());
    tree("aer", "")
        .is(Fail, &["pcie-errors 0000:00:1f.6"])
        .says("pcie-errors", "fail", "9 correctable, 28 fatal, 48 non-fatal")
        .says("pcie-errors", "fail", "for lack of counters: 0000:00:02.1");
}

#[test]
#[ignore = "needs other people's logs"]
fn each_kernel_log_gets_its_reading() {
    log("kernel-xid-119.log").is(Fail, &["xid 0000:9b:00.0"]).says(
        "kernel-log",
        "fail",
        "Xid 119 on 5 lines",
    );
    let program = log("kernel-xid-13-43.log.gz").passes().0.findings;
    assert!(
        program.len() == 1 && ["13 on 629", "43 on 7"].iter().all(|words| program[0].message.contains(words))
    );
    log("kernel-xid-79-sxid-20034.log").is(Fail, &["xid 0000:91:00.0", "sxid 0000:05:00.0"]).says(
        "kernel-log",
        "fail",
        "4 fatal NVSwitch errors (SXid 20034) on 0000:05:00.0, 0000:06:00.0, 0000:07:00.0",
    );
    let links =
        log("kernel-xid-145-149.log").is(Fail, &["xid 0008:01:00.0", "xid 0018:01:00.0", "xid 0019:01:00.0"]);
    for (finding, fatal) in links.0.findings.iter().zip([3, 5, 2]) {
        assert!(finding.message.contains(&format!("Xid 149 on {fatal} lines (a fatal")), "{finding:?}");
    }
    let boot = log("kernel-h100-boot.log.gz").says("pcie-errors", "not-checked", "firmware keeps AER");
    assert!(boot.says("kernel-log", "pass", "not to the boot").0.findings.is_empty());
    assert!(log("kmsg-quiet.log").passes().0.findings.is_empty());
    assert!(
        log("fabricmanager-12028.log").passes().0.findings[0].message.contains("SXid 12028) on 0000:86:00.0")
    );
}
