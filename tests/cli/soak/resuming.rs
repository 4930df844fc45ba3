//! What a resumed soak keeps, what it refuses, and what it never runs.

use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;

use crate::soak::JOURNAL;
use crate::soak::ON_GPUS;
use crate::soak::entries;
use crate::soak::finding;
use crate::soak::on_gpus;
use crate::soak::report;
use crate::soak::wait_for_more_samples;
use crate::support::background::{Background, send, wait_for};
use crate::support::{Folder, Ran, assert_says};

const METER: &str = "--power-command=: -P SECRET; echo >>metered; echo 500";

fn soak(folder: &Folder, gpus: &str, flags: &str, more: &[&str]) -> Ran {
    Background::spawn(folder, on_gpus(folder, gpus, "", flags).args(more)).finish()
}

/// Starts or resumes a soak of one GPU, and interrupts it once `is_enough` holds.
fn interrupted(folder: &Folder, line: &str, more: &[&str], is_enough: impl Fn() -> bool) -> Ran {
    let soak = Background::spawn(folder, on_gpus(folder, "h100-sxm", "", line).args(more));
    wait_for_more_samples(folder, 1);
    wait_for("enough", || is_enough().then_some(()));
    send(Signal::TERM, soak.supervisor());
    soak.finish()
}

#[test]
fn other_settings_are_refused_and_the_same_in_other_words_are_not() {
    let (folder, line) = (Folder::for_measuring(), format!("{ON_GPUS} --resume-or-start"));
    interrupted(&folder, &format!("{line} --duration 1h --expect 1xh100-sxm"), &[], || true);
    let before = folder.read(JOURNAL);
    for (flags, words) in [
        ("--expect 1xh100-sxm", "--duration was 60 min and is now 48 h"),
        ("--duration 1h --expect 8xb200", "--expect was 1xh100-sxm and is now 8xb200"),
        ("--duration 1h", "--expect was 1xh100-sxm and is now not set"),
        ("--duration 1h --expect 1xh100-sxm --min gemm/bf16=1TFLOP/s", "--min was not set"),
        ("--duration 1h --expect 1xh100-sxm --power-command true", "without --power-command"),
    ] {
        let refusal = soak(&folder, "h100-sxm", &format!("{line} {flags}"), &[]).refusal();
        assert_says(&refusal, words);
        assert_says(&refusal, "give --out another folder");
    }
    assert_says(
        &folder.run("soak --resume soak --pulse 1s").refusal(),
        "settings: --pulse was not set and is now 1 s.",
    );
    assert_eq!(folder.read(JOURNAL), before);
    for line in
        [&format!("{line} --expect=1xH100-SXM --duration 3600s"), "soak --resume soak --duration 60min"]
    {
        interrupted(&folder, line, &[], || true).exits(3);
    }
}

#[test]
fn a_finished_soak_says_that_nothing_ran_and_vouches_only_for_the_machine_that_it_left() {
    let (folder, line) = (Folder::for_measuring(), format!("{ON_GPUS} --duration 1s --resume-or-start"));
    let mut first = on_gpus(&folder, "2xh100-sxm", "", &line);
    Background::spawn(&folder, &mut first).finish().exits(0);
    let (journal, saved) = (folder.read(JOURNAL), folder.json("soak/soak.json"));
    let ended = saved["soak"]["ended"].as_str().unwrap().replace('T', " ").replace('Z', " UTC");

    let screen = soak(&folder, "2xh100-sxm", &line, &[]).exits(0).stdout;
    assert_says(&screen, &format!("NOTHING RAN This soak of 1 s ended at {ended}"));
    assert!(!screen.contains("PASS") && !screen.contains("WARN"), "{screen}");
    soak(&folder, "2xh100-sxm", &format!("{line} --expect 8xb200"), &[]).refusal();

    let again = |gpus, status| soak(&folder, gpus, &line, &["--json"]).exits(status).json();
    finding(&again("h100-sxm", 1), "device-lost", "fail", "not there");
    assert_eq!((folder.read(JOURNAL), folder.json("soak/soak.json")), (journal.clone(), saved));
    folder.write(JOURNAL, journal.replace("\"uuid\":\"GPU-a", "\"uuid\":\"GPU-b"));
    finding(&again("2xh100-sxm", 3), "nothing-ran", "incomplete", "None of its devices");
    folder.write(JOURNAL, journal.replace("\"wall\":\"20", "\"wall\":\"19"));
    finding(&again("2xh100-sxm", 3), "nothing-ran", "incomplete", "too long ago");
}

#[test]
fn the_metrics_and_the_minimums_outlast_a_resume() {
    let (folder, flags) = (Folder::for_measuring(), "--metrics 0 --min gemm/bf16=5000TFLOP/s");
    interrupted(&folder, &format!("{ON_GPUS} {flags}"), &[], || true);
    let serves = || crate::soak::metrics(&folder).contains("\nroofmark_soak_planned_seconds 172800\n");
    let ran = interrupted(&folder, "soak --resume soak --json", &[], serves);
    finding(&ran.exits(1).json(), "below-minimum", "fail", "under the minimum of");
}

#[test]
fn a_minimum_for_what_a_soak_does_not_run_is_refused() {
    let folder = Folder::for_measuring();
    let refusal = folder.run("soak --backend cpu --out soak --min gemm/bf16=1TFLOP/s").refusal();
    assert_says(&refusal, "only gemm/fp32");
}

#[test]
fn a_power_command_is_in_nothing_that_is_handed_over_and_is_kept_for_its_user() {
    let folder = Folder::for_measuring();
    let line = format!("{ON_GPUS} --duration 3s --metrics 0");
    let is_read =
        || !entries(&folder, "meter").is_empty() && !crate::soak::metrics(&folder).contains("SECRET");
    let first = interrupted(&folder, &line, &[METER], is_read);
    let kept = "user/roofmark/soaks";
    let file = folder.path(kept).join(&folder.listing(kept)[0]);
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o077, 0);

    let readings = entries(&folder, "meter").len();
    let second = soak(&folder, "h100-sxm", "soak --resume soak", &[]).exits(0);
    assert!(entries(&folder, "meter").len() > readings && !file.exists());
    folder.run("report soak --out soak/soak.md").exits(0);
    let files = folder.listing("soak").into_iter().map(|name| folder.read(&format!("soak/{name}")));
    for text in files.chain([first.stdout, first.stderr, second.stdout, second.stderr]) {
        assert!(!text.contains("SECRET"), "{text}");
    }
}

#[test]
fn a_copied_folder_or_an_old_journal_runs_no_command_until_it_is_given_again() {
    let folder = Folder::for_measuring();
    interrupted(&folder, ON_GPUS, &[METER], || true);
    std::fs::remove_file(folder.path("metered")).unwrap();
    // Elsewhere, with this user's kept command at hand, and with one in the journal as 0.1.0 wrote it.
    let stated = folder.read(JOURNAL).replace("(hidden)", ": -P SECRET; echo >>metered; echo 500");
    std::fs::rename(folder.path("soak"), folder.path("copy")).unwrap();
    std::os::unix::fs::symlink("copy", folder.path("soak")).unwrap();
    folder.write(JOURNAL, stated);

    let ran = interrupted(&folder, "soak --resume copy --json", &[], || true);
    finding(&ran.json(), "meter-failed", "warn", "not given again");
    assert!(!folder.path("metered").exists() && ran.stderr.contains("resume with --power-command"));
    assert!(!format!("{ran:?}{}{}", report(&folder), folder.read("copy/soak.html")).contains("SECRET"));

    let readings = entries(&folder, "meter").len();
    interrupted(&folder, "soak --resume copy", &[METER], || entries(&folder, "meter").len() > readings);
}
