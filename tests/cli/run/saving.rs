//! What `--out` replaces and what it never does, and a disk that fills.

use crate::support::background::Background;
use crate::support::{BINARY, Folder, assert_says};

const RECORD: &str = include_str!("../../fixtures/0.1.0/cpu-record.json");
const SPEC: &str = include_str!("../../fixtures/0.1.0/spec.toml");
const LOG: &str =
    "Function Best Rate MB/s Avg time Min time Max time\nTriad: 20000.0 0.1 0.1 0.1\nSolution Validates";
const SHORT_RUN: &str = "run memory/copy --backend cpu --bytes 64KiB --seconds 2ms";

#[test]
fn a_file_of_another_kind_is_never_replaced() {
    let folder = Folder::for_measuring();
    folder.write("r.json", RECORD);
    folder.write("a.log", LOG);
    folder.write(
        "steps.csv",
        (1..40).fold("step,seconds\n".to_owned(), |rows, step| format!("{rows}{step},1\n")),
    );
    for (command, name, text) in [
        ("import a.log", "b.log", LOG),
        ("import a.log", "journal.jsonl", include_str!("../../fixtures/journal-v1.jsonl")),
        ("import a.log", "several.json", &format!("{{\"records\": [{RECORD}]}}")),
        ("run --spec c.toml", "c.toml", SPEC),
        ("energy --expect c.toml", "c.toml", SPEC),
        ("run storage --path . --bytes 1MiB", "config.json", "{\"hidden_size\": 64}"),
        ("training steps.csv --chips 8 --seq 8 --batch 8", "b.log", LOG),
        ("report r.json", "README.md", "# roofmark\n"),
        ("report r.json", "quotes.csv", "chip,price\nA,1\n"),
        ("report r.json", "index.html", "<!DOCTYPE html>\n<title>Ours</title>"),
        ("report r.json", "pom.xml", "<?xml version=\"1.0\"?>\n<project/>"),
        ("report r.json", "node.prom", "# HELP node_load1 Load.\n"),
        ("report r.json", "record.md", RECORD),
        ("roofline h100-sxm", "logo.svg", "<svg xmlns=\"http://www.w3.org/2000/svg\"/>"),
        ("plan reliability --chips 8 --mtbf 100h", "logo.svg", "a drawing"),
    ] {
        folder.write(name, text);
        let refusal = folder.run(&format!("{command} --out {name}")).refusal();
        assert_says(&refusal, &format!("{name} exists and is not a"));
        assert_eq!(folder.read(name), text);
    }
}

#[test]
fn an_empty_file_or_one_of_the_same_kind_is_replaced_unless_it_is_an_input() {
    let folder = Folder::new();
    folder.write("r.json", RECORD);
    for ending in ["html", "md", "csv", "xml", "prom", "svg"] {
        folder.write(&format!("own.{ending}"), "");
        for _ in 0..2 {
            folder.run(&format!("report r.json --out own.{ending}")).exits(0);
        }
    }
    assert_says(&folder.run("report r.json own.csv --out own.csv").refusal(), "one of the inputs");

    folder.write("a.log", LOG);
    let sorted = folder.json("r.json").to_string();
    for old in [RECORD, &RECORD[..500], &sorted] {
        folder.write("r.json", old);
        folder.run("import a.log --name new --out r.json").exits(0);
        assert_eq!(folder.json("r.json")["name"], "new");
    }
}

#[test]
fn a_run_without_a_result_leaves_the_old_record_and_saves_its_own_beside_it() {
    let folder = Folder::for_measuring();
    folder.write("keep.json", RECORD);
    let ran = folder.run("run gemm/fp4 --backend cpu --out keep.json").exits(3);
    assert_says(&ran.stderr, "keep.json still holds the earlier run");
    assert_says(&ran.stdout, "Record: keep-2.json");
    assert_eq!(folder.read("keep.json"), RECORD);
    assert_eq!(folder.json("keep-2.json")["verdict"], "incomplete");

    folder.run(&format!("{SHORT_RUN} --name new --out keep.json")).exits(0);
    assert_eq!(folder.json("keep.json")["name"], "new");
    let names = ["keep-2.html", "keep-2.json", "keep-2.svg", "keep.html", "keep.json", "keep.svg"];
    assert_eq!(folder.listing("."), names);
}

/// A limit on the size of files stands in for a full disk. The first lets no record through, and the
/// second no page.
#[test]
fn a_save_that_fails_is_said_at_once_and_in_the_last_line() {
    for (blocks, name) in [(1, "r.json"), (24, "r.")] {
        let folder = Folder::for_measuring();
        folder.write("r.json", RECORD);
        let script =
            format!("(ulimit -f {blocks}; \"$0\" {SHORT_RUN} --out r.json 2>&1; echo $?) | cat > said");
        Background::spawn(&folder, folder.command("sh").args(["-c", &script, BINARY])).finish();
        let said = folder.read("said");
        let (before, last) = said.rsplit_once("NOT SAVED").expect(&said);
        assert_says(last, &format!("cannot write {name}"));
        assert_eq!(Vec::from_iter(last.lines().skip(1)), ["2"], "{said}");
        let is_lost = blocks == 1;
        assert_eq!(before.matches("warning: the results are not being saved").count(), usize::from(is_lost));
        assert_eq!((folder.read("r.json") == RECORD, before.contains("Record: r.json")), (is_lost, !is_lost));
        assert!(!folder.path("r.json.earlier").exists());
    }
}
