//! Kills, reboots, lost terminals and full disks.

use std::process::Stdio;
use std::time::Duration;

use roofmark::device::backend::pattern::mix;
use rustix::process::Signal;

use crate::soak::JOURNAL;
use crate::soak::ON_CPU;
use crate::soak::entries;
use crate::soak::finding;
use crate::soak::findings;
use crate::soak::number;
use crate::soak::report;
use crate::soak::wait_for_more_samples;
use crate::support::background::{Background, is_alive, send, wait_for};
use crate::support::{BINARY, Folder};

/// A soak of two seconds, ended early by `signal`.
fn broken_off(signal: Signal) -> Folder {
    let folder = Folder::for_measuring();
    let soak = Background::start(&folder, &format!("{ON_CPU} --duration 2s"));
    wait_for_more_samples(&folder, 2);
    send(signal, soak.supervisor());
    soak.finish();
    folder
}

#[test]
fn a_soak_killed_at_random_moments_loses_nothing_and_serves_its_time() {
    let folder = Folder::for_measuring();
    let command = format!("{ON_CPU} --duration 5s --resume-or-start");
    let mut kept = Vec::new();
    for kill in 0..8 {
        let soak = Background::start(&folder, &command);
        // Some kills strike during the start, and the others under load.
        if kill % 2 == 1 {
            wait_for_more_samples(&folder, 1);
        }
        std::thread::sleep(Duration::from_millis((mix(7, kill) % 300).into()));
        let workers = soak.workers();
        drop(soak);
        wait_for("the workers' end", || workers.iter().all(|worker| !is_alive(*worker)).then_some(()));
        let journal = std::fs::read(folder.path(JOURNAL)).unwrap_or_default();
        assert!(journal.starts_with(&kept), "the journal was rewritten");
        kept = journal;
    }
    finding(&report(&folder), "cut-short", "incomplete", "killed");

    let record = folder.run(&format!("{command} --json")).exits(0).json();
    assert_eq!(record["verdict"], "warn");
    assert!(
        findings(&record, "gap").len() >= 4
            && findings(&record, "gap").iter().all(|gap| gap["severity"] == "warn")
    );
    let under_load: f64 = entries(&folder, "sample").iter().map(|sample| number(&sample["seconds"])).sum();
    assert!(under_load >= 5.0 - 1e-6 && (under_load - number(&record["soak"]["served"])).abs() < 1e-6);

    let finished = folder.read(JOURNAL);
    assert_eq!(folder.run(&format!("{command} --json")).exits(0).json()["soak"], record["soak"]);
    assert_eq!(folder.read(JOURNAL), finished);
}

#[test]
fn a_torn_last_line_is_no_damage_but_one_in_the_middle_is() {
    let folder = broken_off(Signal::KILL);
    folder.write(JOURNAL, folder.read(JOURNAL) + "{\"sample\":{\"ti\0\0\0\0");
    let record = folder.run("soak --resume soak --json").exits(0).json();
    finding(&record, "gap", "warn", "killed");

    folder.write(JOURNAL, folder.read(JOURNAL).replacen("{\"sample\":", "{\"sam", 1));
    finding(&report(&folder), "journal-damaged", "incomplete", "line 5");
    assert_eq!(report(&folder)["verdict"], "incomplete");
}

fn as_if_rebooted(folder: &Folder) {
    let boot = entries(folder, "begin")[0]["boot"].as_str().unwrap().to_owned();
    folder.write(JOURNAL, folder.read(JOURNAL).replace(&boot, "an earlier boot"));
}

#[test]
fn an_unclean_reboot_under_load_fails() {
    let folder = broken_off(Signal::KILL);
    as_if_rebooted(&folder);
    finding(&folder.run("soak --resume soak --json").exits(1).json(), "reboot", "fail", "without a shutdown");
}

#[test]
fn an_orderly_reboot_and_a_clock_set_back_do_no_harm() {
    let folder = broken_off(Signal::TERM);
    as_if_rebooted(&folder);
    folder.write(JOURNAL, folder.read(JOURNAL).replace("\"wall\":\"2", "\"wall\":\"3"));
    let record = folder.run("soak --resume soak --json").exits(0).json();
    finding(&record, "gap", "info", "SIGTERM, and was resumed after an unknown time");
}

#[test]
fn a_soak_does_not_resume_on_another_machine() {
    let folder = broken_off(Signal::TERM);
    folder
        .write(JOURNAL, folder.read(JOURNAL).replace("\"host\":{\"name\":\"", "\"host\":{\"name\":\"other-"));
    assert!(folder.run("soak --resume soak").refusal().contains("none of this soak's devices"));
}

#[test]
fn it_outlives_a_hangup_and_closed_pipes() {
    let folder = Folder::for_measuring();
    let mut command = folder.command(BINARY);
    command
        .args(ON_CPU.split_whitespace())
        .args(["--duration", "2.5s"])
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut soak = command.spawn().unwrap();
    drop((soak.stdout.take(), soak.stderr.take()));
    wait_for_more_samples(&folder, 1);
    send(Signal::HUP, rustix::process::Pid::from_child(&soak));
    assert_eq!(soak.wait().unwrap().code(), Some(0));
    assert_eq!(entries(&folder, "end")[0]["reason"], "its time was served");
}

#[test]
fn a_full_disk_stops_the_soak_and_it_can_be_resumed() {
    let folder = Folder::for_measuring();
    // In blocks of 512 bytes: room for the header and a few samples.
    let script = format!("ulimit -f 12; exec \"$0\" {ON_CPU} --duration 3s");
    let output = folder.command("sh").args(["-c", &script, BINARY]).output().unwrap();
    assert_eq!(output.status.code(), Some(3), "{output:?}");
    assert!(String::from_utf8_lossy(&output.stderr).contains("cannot be written"));
    finding(&folder.run("soak --resume soak --json").exits(0).json(), "gap", "warn", "could not write");
}

#[test]
fn a_pause_is_a_stall_and_is_not_time_served() {
    let folder = Folder::for_measuring();
    let soak = Background::start(&folder, &format!("{ON_CPU} --duration 4s --json"));
    wait_for_more_samples(&folder, 2);
    send(Signal::STOP, soak.worker());
    std::thread::sleep(Duration::from_millis(3000));
    send(Signal::CONT, soak.worker());
    let record = soak.finish().exits(3).json();
    finding(&record, "stall", "warn", "stalled");
    finding(&record, "cut-short", "incomplete", "checked work covers");
}
