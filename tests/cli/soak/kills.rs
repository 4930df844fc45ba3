//! Workers that the host kills, which is no fault of their devices.

use roofmark::base::units::Seconds;
use rustix::process::Signal;

use crate::soak::JOURNAL;
use crate::soak::ON_GPUS;
use crate::soak::entries;
use crate::soak::finding;
use crate::soak::findings;
use crate::soak::number;
use crate::soak::on_gpus;
use crate::soak::report;
use crate::soak::wait_for_more_samples;
use crate::support::background::{Background, is_alive, send, wait_for};
use crate::support::{Folder, journal};

#[test]
fn a_killed_worker_leaves_a_gap_and_the_soak_serves_its_time() {
    for (signal, words) in
        [(Signal::KILL, "signal 9, as it does when it runs out"), (Signal::TERM, "signal 15")]
    {
        let folder = Folder::for_measuring();
        let line = format!("{ON_GPUS} --duration 2s --json");
        let mut command = on_gpus(&folder, "2xh100-sxm", "", &line);
        let soak = Background::spawn(&folder, &mut command);
        wait_for_more_samples(&folder, 2);
        send(signal, soak.worker());
        let record = soak.finish().exits(0).json();
        finding(&record, "gap", "warn", words);
        assert!(number(&record["soak"]["served"]) >= 2.0 && entries(&folder, "stop").is_empty());
        assert_eq!(folder.run("fleet soak --exclude-list").exits(0).stdout, "\n");
    }
}

#[test]
fn sigterm_to_a_worker_just_before_its_supervisor_is_one_interruption() {
    let folder = Folder::for_measuring();
    let mut command = on_gpus(&folder, "h100-sxm", "", ON_GPUS);
    let soak = Background::spawn(&folder, &mut command);
    wait_for_more_samples(&folder, 1);
    let worker = soak.worker();
    send(Signal::TERM, worker);
    wait_for("the worker's end", || (!is_alive(worker)).then_some(()));
    std::thread::sleep(std::time::Duration::from_millis(300));
    send(Signal::TERM, soak.supervisor());
    soak.finish().exits(3);
    finding(&report(&folder), "cut-short", "incomplete", "interrupted by SIGTERM");
    assert!(entries(&folder, "stop").is_empty());
}

#[test]
fn workers_that_are_killed_every_time_end_the_soak_without_blame() {
    let folder = Folder::for_measuring();
    let line = "soak --backend cuda --shape 128 --memory 400kB --interval 1h --out soak --json";
    let mut command = on_gpus(&folder, "h100-sxm", "", line);
    let soak = Background::spawn(&folder, &mut command);
    for loads in 1..=3 {
        wait_for("the load", || (entries(&folder, "load").len() == loads).then_some(()));
        send(Signal::KILL, soak.worker());
    }
    finding(
        &soak.finish().exits(3).json(),
        "cut-short",
        "incomplete",
        "the host killed the worker of cuda:0",
    );
}

#[test]
fn a_kill_in_a_journal_of_0_1_0_is_not_the_device_s_fault_and_a_crash_is() {
    for (how, verdict) in [("was killed (signal 9)", "incomplete"), ("died of signal 11", "fail")] {
        let (folder, header) = (Folder::new(), journal::header(1, Seconds(60.0), Seconds(1.0)));
        journal::write(&folder.path("soak"), &header, |_, sample| sample.time.0 < 30.0);
        let reason = format!("the worker process {how} while sampling");
        let stop =
            serde_json::json!({"stop": {"time": 30, "device": "gpu:0", "status": "error", "reason": reason}});
        folder.write(JOURNAL, format!("{}{stop}\n", folder.read(JOURNAL)));
        let record = report(&folder);
        assert!(
            record["verdict"] == verdict
                && findings(&record, "device-died").is_empty() == (verdict != "fail")
        );
    }
}

#[test]
fn a_worker_that_is_killed_as_it_looks_for_gpus_does_not_make_them_missing() {
    let folder = Folder::for_measuring();
    let line = "run memory/read --backend cuda --seconds 0.02 --expect 1xh100-sxm --out run.json";
    let mut command = on_gpus(&folder, "h100-sxm", "hang:init:once", line);
    let run = Background::spawn(&folder, &mut command);
    wait_for("the hang", || folder.listing("doubles").iter().find(|name| name.starts_with("once")).map(drop));
    send(Signal::KILL, run.worker());
    run.finish().exits(0);
}
