//! Signals, hangs and crashes: what is done is kept, and the run never passes.

use rustix::process::Signal;
use serde_json::Value;

use crate::support::background::{Background, is_alive, send, status, wait_for};
use crate::support::{Folder, items};

/// Four measurements, so that three are still to come after the first result.
const SHORT_RUN: &str = "run memory/read,memory/write,memory/copy,memory/triad --backend cpu --bytes 1MiB --seconds 0.4 --out run.json";
const ENDLESS_RUN: &str = "run memory/read --backend cpu --bytes 1MiB --seconds 1h --out run.json";

fn statuses(record: &Value) -> Vec<&str> {
    items(&record["measurements"]).iter().map(|point| point["status"].as_str().unwrap()).collect()
}

/// Signals the worker after the first result, and gives the one measurement that this cost.
fn lost_to(signal: Signal, flags: &str) -> Value {
    let folder = Folder::for_measuring();
    let run = Background::start(&folder, &format!("{SHORT_RUN} {flags}"));
    run.wait_for_first_result();
    let worker = run.worker();
    send(signal, worker);
    let screen = run.finish().exits(3).stdout;
    assert!(screen.contains("INCOMPLETE") && screen.contains("1 of 4 measurements"), "{screen}");
    assert!(!is_alive(worker));

    let record = folder.json("run.json");
    let (done, lost): (Vec<_>, Vec<_>) =
        items(&record["measurements"]).iter().partition(|point| point["status"] == "ok");
    assert_eq!((done.len(), lost.len()), (3, 1));
    assert_eq!(record["verdict"], "incomplete");
    assert!(lost[0]["value"].is_null() && lost[0]["checked"] == false);
    lost[0].clone()
}

#[test]
fn a_hang_costs_one_measurement() {
    let lost = lost_to(Signal::STOP, "--timeout 3s");
    assert_eq!(lost["status"], "timeout");
    assert!(lost["reason"].as_str().unwrap().starts_with("no progress for 4 s while "), "{lost}");
}

#[test]
fn a_crash_costs_one_measurement() {
    for (signal, words) in [(Signal::KILL, "was killed (signal 9"), (Signal::ILL, "died of signal 4")] {
        let lost = lost_to(signal, "");
        assert_eq!(lost["status"], "error");
        assert!(lost["reason"].as_str().unwrap().contains(words), "{lost}");
    }
}

#[test]
fn ctrl_c_and_sigterm_save_what_is_done() {
    for (signal, name) in [(Signal::INT, "Ctrl-C"), (Signal::TERM, "SIGTERM")] {
        let folder = Folder::for_measuring();
        let run = Background::start(&folder, &format!("{SHORT_RUN} --json"));
        run.wait_for_first_result();
        let worker = run.worker();
        send(signal, run.supervisor());
        let printed = run.finish().exits(3).json();

        let record = folder.json("run.json");
        assert_eq!(record, printed);
        assert_eq!((statuses(&record)[0], statuses(&record)[3]), ("ok", "skipped"));
        assert_eq!(record["measurements"][3]["reason"], format!("interrupted by {name}"));
        assert_eq!(record["verdict"], "incomplete");
        assert!(folder.path("run.svg").is_file() && !is_alive(worker));
    }
}

#[test]
fn ctrl_c_does_not_wait_for_a_worker_that_is_stuck() {
    let folder = Folder::for_measuring();
    let run = Background::start(&folder, &format!("{SHORT_RUN} --timeout 1h"));
    run.wait_for_first_result();
    send(Signal::STOP, run.worker());
    send(Signal::INT, run.supervisor());
    assert!(run.finish().exits(3).stdout.contains("interrupted by Ctrl-C"));
}

#[test]
fn a_killed_run_leaves_an_incomplete_record_and_no_worker_even_a_stopped_one() {
    for stop_the_worker in [false, true] {
        let (folder, old) = (Folder::for_measuring(), include_str!("../../fixtures/record-v1.json"));
        folder.write("run.json", old);
        let run = Background::start(&folder, ENDLESS_RUN);
        wait_for("this run's record", || (folder.read("run.json") != old).then_some(()));
        let worker = run.worker();
        // Its second thread starts only after it has tied its life to the supervisor's.
        wait_for("the worker to start", || (status(worker, "Threads")? != "1").then_some(()));
        if stop_the_worker {
            send(Signal::STOP, worker);
        }
        send(Signal::KILL, run.supervisor());
        assert_eq!(run.finish().code, None);
        wait_for("the worker's end", || (!is_alive(worker)).then_some(()));

        let record = folder.json("run.json");
        assert_eq!((statuses(&record), &record["verdict"]), (vec!["skipped"], &"incomplete".into()));
        assert_eq!(folder.read("run.json.earlier"), old);
    }
}
