//! `roofmark run storage`.

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use roofmark::base::units::{Bytes, Seconds};
use roofmark::domain::record::Status;
use roofmark::measure::storage::{self, BLOCK, Scratch, Stream, Volume, Watch};
use rustix::process::Signal;

use crate::support::background::{Background, send, wait_for};
use crate::support::{BINARY, Folder, assert_close, items, row};

fn with_a_checkpoint() -> Folder {
    let folder = Folder::new();
    fs::create_dir(folder.path("disk")).unwrap();
    folder.write("disk/checkpoint", "weights");
    folder
}

#[track_caller]
fn assert_untouched(folder: &Folder) {
    assert_eq!(folder.listing("disk"), ["checkpoint"]);
    assert_eq!(folder.read("disk/checkpoint"), "weights");
}

/// Through the page cache, as where direct I/O is refused.
fn buffered(folder: &Folder, size: Bytes) -> Stream {
    Stream::new(Scratch::create(&folder.path("")).unwrap(), size)
}

#[test]
fn a_run_gives_a_record_that_report_and_compare_show() {
    let folder = with_a_checkpoint();
    let record = folder.run("run storage --path disk --bytes 5MB --out a.json --json").exits(0).json();
    for (result, id) in items(&record["measurements"]).iter().zip(storage::IDS) {
        assert_eq!(
            (&result["id"], &result["unit"], &result["checked"]),
            (&id.to_string().into(), &"B/s".into(), &true.into())
        );
        assert!(result["ratio"].is_null() && items(&result["samples"]).len() == 3);
        assert_eq!(result["params"]["bytes"], 5_001_216);
        assert_close(result["value"].as_f64().unwrap() * result["seconds"].as_f64().unwrap(), 5_001_216.0);
    }
    assert!(row(&folder.run("report a.json").exits(0).stdout, "storage/write").contains("B/s"));
    assert!(!folder.run("report a.json --redact --json").exits(0).stdout.contains("/disk"));

    let read = folder.run("run Storage/read --path disk --bytes 5MB --out b.json --json").exits(0).json();
    assert_eq!(Vec::from_iter(items(&read["measurements"]).iter().map(|one| &one["id"])), ["storage/read"]);
    // Noise decides whether this counts as a regression, and so the status.
    let compared = folder.run("compare a.json b.json --json").json();
    assert_eq!(items(&compared["rows"]).iter().filter(|row| row["benchmark"] == "storage/read").count(), 2);
    assert_untouched(&folder);
}

#[test]
fn nothing_is_left_after_ctrl_c_or_a_kill() {
    for (signal, code) in [(Signal::INT, Some(3)), (Signal::KILL, None)] {
        let folder = with_a_checkpoint();
        let run =
            Background::start(&folder, "run storage --path disk --bytes 8MiB --seconds 600 --out a.json");
        wait_for("a pass", || folder.read("stderr").contains("[pass 1]").then_some(()));
        send(signal, run.supervisor());
        assert_eq!(run.finish().code, code);
        assert_eq!(folder.json("a.json")["verdict"], "incomplete");
        assert_untouched(&folder);
    }
}

#[test]
fn a_write_that_fails_leaves_the_run_incomplete() {
    let folder = with_a_checkpoint();
    let script = "ulimit -f 2048; exec \"$0\" run storage --path disk --bytes 8MiB --out a.json";
    assert_eq!(folder.command("sh").args(["-c", script, BINARY]).output().unwrap().status.code(), Some(3));
    let result = &folder.json("a.json")["measurements"][0];
    assert!(result["status"] == "error" && result["value"].is_null(), "{result}");
    assert_untouched(&folder);
}

#[test]
fn bad_usage_is_refused_before_anything_is_written() {
    let folder = with_a_checkpoint();
    for (line, reason) in [
        ("storage", "needs --path"),
        ("--path disk", "--path is for storage"),
        ("gemm storage --path disk", "must be run separately"),
        ("storage/copy --path disk", "storage/write and storage/read"),
        ("storage --path gone", "is not a folder"),
        ("storage --path disk/checkpoint", "is not a folder"),
        ("storage --path disk --expect h100-sxm", "cannot be used with"),
    ] {
        let message = folder.run(&format!("run {line}")).refusal();
        assert!(message.contains(reason), "{line}: {message}");
    }
    let too_large =
        Volume::of(&folder.path("disk")).unwrap().ensure_room(Bytes(u64::MAX), &Default::default());
    assert!(too_large.unwrap_err().to_string().contains("smaller --bytes"));
    assert_eq!(folder.listing(""), ["disk"]);
    assert_untouched(&folder);
}

#[test]
fn a_flipped_bit_a_misplaced_block_and_stale_data_are_wrong_results() {
    let folder = Folder::new();
    let stream = buffered(&folder, BLOCK + Bytes::kib(4));
    let (file, mut sector) = (&stream.scratch.file, [0; 4096]);
    let is_wrong = |seed| stream.read(seed).is_err_and(|failure| failure.status == Status::WrongResult);
    stream.write(7).unwrap();
    assert!(stream.read(7).is_ok() && is_wrong(9));

    file.read_exact_at(&mut sector, BLOCK.0).unwrap();
    sector[4095] ^= 1;
    file.write_all_at(&sector, BLOCK.0).unwrap();
    assert!(is_wrong(7));

    file.read_exact_at(&mut sector, 0).unwrap();
    file.write_all_at(&sector, BLOCK.0).unwrap();
    assert!(is_wrong(7));
}

#[test]
fn the_data_neither_repeats_nor_favours_a_byte() {
    let folder = Folder::new();
    let stream = buffered(&folder, BLOCK * 2);
    stream.write(0).unwrap();
    let mut data = vec![0; stream.size.0 as usize];
    stream.scratch.file.read_exact_at(&mut data, 0).unwrap();
    assert_eq!(data.chunks(512).collect::<std::collections::HashSet<_>>().len(), data.len() / 512);
    let mut counts = [0usize; 256];
    data.iter().for_each(|byte| counts[usize::from(*byte)] += 1);
    assert!(counts.iter().all(|count| count.abs_diff(data.len() / 256) < data.len() / 256 / 20));
}

#[test]
fn rates_through_the_page_cache_or_from_memory_say_so() {
    let folder = Folder::new();
    let stream = Arc::new(buffered(&folder, Bytes::kib(64)));
    let watch = Watch {
        at_least: Seconds(0.0),
        timeout: Seconds(180.0),
        interruption: &|| None,
        on_pass: &|_, _| {},
    };
    let [write, _] = storage::measurements(&stream, "storage:0", &storage::measure(&stream, &watch));
    assert!(write.rate().is_some() && write.method.unwrap().kernel.starts_with("buffered"));
    let has = |folder: &Path, code: &str| {
        storage::caveats(&Volume::of(folder).unwrap(), &stream, "storage:0")
            .iter()
            .any(|found| found.code == code.into())
    };
    assert!(has(&folder.path(""), "page-cache"));
    #[cfg(target_os = "linux")]
    assert!(has(Path::new("/dev/shm"), "in-memory"));
}
