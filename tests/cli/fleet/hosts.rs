//! What else is held against a host, and how it is named.

use roofmark::domain::record::cluster::{Cluster, Culprit, CulpritKind, Search};
use roofmark::domain::record::{DeviceKind, Finding, Record, Severity, Verdict};
use serde_json::json;

use crate::fleet::assert_says;
use crate::fleet::fleet_of;
use crate::fleet::hosts;
use crate::fleet::job;
use crate::fleet::saved;
use crate::support::fleet::{host, slowed};

fn with_gpus(name: &str, count: usize) -> Record {
    let mut record = host(name);
    let gone: Vec<String> = record.devices.drain(count..).map(|device| device.id).collect();
    record.measurements.retain(|result| !result.devices.iter().any(|id| gone.contains(id)));
    record
}

fn with_finding(mut record: Record, severity: Severity, devices: &[&str]) -> Record {
    let devices: Vec<String> = devices.iter().map(|id| id.to_string()).collect();
    record.findings.push(Finding::new("xid".into(), severity, &devices, "It fell over."));
    Record { verdict: severity.verdict(), ..record }
}

#[test]
fn a_host_of_normal_speed_still_answers_for_its_own_verdict() {
    for (severity, status, excluded) in
        [(Severity::Fail, 1, "x"), (Severity::Incomplete, 3, "x"), (Severity::Warn, 0, "")]
    {
        let folder = saved(&[host("n1"), with_finding(host("x"), severity, &[])]);
        assert_eq!(folder.run("fleet all --json").exits(status).json()["exclude"], excluded);
        assert_says(&folder.run("fleet all").stdout, &["x: It fell over. (all/2.json)"]);
    }
    assert_eq!(fleet_of([host("n1"), Record { verdict: Verdict::Fail, ..host("x") }]).exclude, "x");
}

#[test]
fn a_missing_gpu_is_told_from_a_smaller_build() {
    let excluded = |counts: &[usize]| {
        fleet_of((1..).zip(counts).map(|(number, count)| with_gpus(&format!("n{number}"), *count))).exclude
    };
    assert_eq!(excluded(&[8, 7]), "n2");
    assert_eq!(excluded(&[7, 7, 8]), "n1,n2");
    assert_eq!(excluded(&[8, 8, 4, 0]), "n3,n4");
    assert_eq!(excluded(&[8, 8, 4, 4]), "");
    assert_eq!(excluded(&[8, 8, 4, 4, 3]), "n5");

    let mut cpu_alone = with_gpus("x", 1);
    (cpu_alone.devices[0].kind, cpu_alone.devices[0].name) = (DeviceKind::Cpu, "A CPU".into());
    let chosen = Record { command: vec!["--device".into(), "cuda:0".into()], ..with_gpus("y", 1) };
    let screen = saved(&[host("n1"), cpu_alone, chosen]).run("fleet all").exits(1).stdout;
    assert_says(&screen, &["x: It has 0 x NVIDIA H100 80GB HBM3, where others have 8.", "--exclude=x FAIL"]);
}

#[test]
fn a_host_with_two_records_counts_once_and_by_the_worse() {
    for worse in [
        slowed(host("n1"), "memory/copy", "cuda:1", 0.5),
        with_gpus("n1", 7),
        with_finding(host("n1"), Severity::Fail, &[]),
    ] {
        for order in [[worse.clone(), host("n1"), host("n2")], [host("n2"), host("n1"), worse]] {
            let fleet = fleet_of(order);
            assert_eq!(
                (fleet.hosts, fleet.exclude.as_str(), &fleet.repeated[..]),
                (2, "n1", &["n1".to_owned()][..])
            );
        }
    }
    let slow = || slowed(host("n1"), "collective/all-reduce", "cuda:0", 0.5);
    assert_eq!(fleet_of([slow(), slow(), slow(), host("n2")]).exclude, "n1", "repeats do not outvote");
    let folder = saved(&[host("n1"), host("n1"), host("n2")]);
    assert_says(&folder.run("fleet all --hosts 3").exits(3).stdout, &["1 of 3 hosts did not report"]);
    folder.run("fleet all --hosts 2").exits(0);
}

#[test]
fn a_record_of_several_hosts_blames_only_those_at_fault() {
    let with_slow = job(vec![host("n1"), slowed(host("n2"), "gemm/bf16", "cuda:3", 0.7)]);
    let fleet = fleet_of([with_slow, host("n3")]);
    assert_eq!(
        (fleet.hosts, fleet.exclude.as_str(), fleet.outliers[0].device.as_deref()),
        (3, "n2", Some("cuda:3"))
    );

    assert_eq!(fleet_of([with_finding(job(hosts(3)), Severity::Fail, &["n3/cuda:0"])]).exclude, "n3");
    let unblamed = fleet_of([with_finding(job(hosts(2)), Severity::Incomplete, &["n1/cuda:0", "n2/cuda:0"])]);
    assert_eq!((unblamed.verdict, unblamed.exclude.as_str()), (Verdict::Incomplete, ""));

    for (disturbed, excluded) in [(false, "n2"), (true, "")] {
        let culprits = vec![Culprit {
            kind: CulpritKind::Node,
            ranks: vec![1],
            hosts: vec!["n2".into()],
            relative: 0.4,
        }];
        let search = Some(Search { culprits, disturbed, ..Search::default() });
        let cluster = Some(Cluster { search, ..Cluster::default() });
        assert_eq!(fleet_of([Record { cluster, ..job(hosts(3)) }]).exclude, excluded);
    }
}

#[test]
fn differences_in_software_are_listed_and_fail_nothing() {
    let mut records = hosts(3);
    for (record, driver) in records.iter_mut().zip(["570.86", "535.10", "570.86"]) {
        for (index, device) in record.devices.iter_mut().enumerate() {
            let details = [("driver", driver), ("cuda", "12.8"), ("numa_node", &index.to_string())];
            device.details.extend(details.map(|(name, value)| (name.to_owned(), value.to_owned())));
            device.details.extend((driver == "570.86").then(|| ("nccl".into(), "2.27".into())));
        }
    }
    let folder = saved(&records);
    let differences = folder.run("fleet all --json").exits(0).json()["differences"].take();
    assert_eq!(
        json!([differences[0]["name"], differences[1]["name"], differences[2]]),
        json!(["driver", "nccl", null])
    );
    assert_says(&folder.run("fleet all").stdout, &["570.86 on 2 hosts; 535.10 on n2.", "none stated on n2."]);
}

#[test]
fn only_plain_names_reach_the_list_for_slurm() {
    let odd =
        ["$(touch ran)", "a;b", "a b", "`id`", "-x", "n[1-9]", "a,b", "/etc/hosts", "a\nb\x1b[2J", "n*", ""];
    let plain = ["gpu-7.example.org", "twin.east", "twin.west", "10.0.0.7"];
    let failed = |name: &&str| Record { verdict: Verdict::Fail, ..with_gpus(name, 1) };
    let folder = saved(&odd.iter().chain(&plain).map(failed).collect::<Vec<_>>());
    let ran = folder.run("fleet all --exclude-list").exits(1);
    assert_eq!(ran.stdout, "10.0.0.7,gpu-7,twin.east,twin.west\n");
    assert_says(&ran.stderr, &["Missing from the list for Slurm", "and 7 more"]);
    assert!(!folder.run("fleet all").stdout.contains('\x1b'));
}
