//! Folders, soaks and damaged files.

use std::fs;

use roofmark::base::units::Seconds;
use roofmark::domain::record::file::to_json;

use crate::fleet::assert_says;
use crate::fleet::hosts;
use crate::fleet::saved;
use crate::support::fleet::{host, slowed};
use crate::support::{Folder, items, journal};

#[test]
fn damaged_records_are_reported_and_the_rest_are_read() {
    let folder = saved(&hosts(2));
    let whole = to_json(&host("n3"));
    folder.write("all/cut.json", &whole[..whole.len() / 2]);
    folder.write("all/empty.json", "");
    folder.write("all/newer.json", whole.replacen("\"version\": 1", "\"version\": 99", 1));
    folder.write("all/renamed.json", whole.replacen("roofmark.record", "roofmark.rec", 1));
    fs::create_dir(folder.path("bare")).unwrap();
    let answer = folder.run("fleet all bare gone.json --json").exits(3).json();
    assert_eq!((answer["hosts"].as_u64(), items(&answer["damaged"]).len()), (Some(2), 6));
    assert_says(
        &folder.run("fleet all").stdout,
        &["all/cut.json, line", "No outlier among 2 hosts. 4 sources could not be read."],
    );
    folder.run("fleet all/cut.json").exits(3);

    folder.write("all/slow.json", to_json(&slowed(host("x"), "memory/copy", "cuda:0", 0.5)));
    assert_eq!(folder.run("fleet all --exclude-list").exits(1).stdout, "x\n");
}

#[test]
fn folders_are_searched_once_and_other_files_are_left_alone() {
    let folder = saved(&hosts(2));
    fs::create_dir_all(folder.path("all/rack/2")).unwrap();
    folder.write("all/rack/2/N3.JSON", format!("\u{feff}{}", to_json(&host("n3"))));
    folder.write("all/1.svg", "<svg/>");
    folder.write("all/._1.json", [0, 5, 22, 7]);
    folder.write("all/settings.json", "{\"rack\": 2}");
    std::os::unix::fs::symlink("..", folder.path("all/rack/loop")).unwrap();
    let ran = folder.run("fleet all ./all/1.json all/rack --hosts 3 --json").exits(0);
    assert_eq!(ran.json()["records"], 3);
    assert_says(&ran.stderr, &["all/settings.json"]);
    folder.run("fleet all/settings.json all").exits(3);
}

#[test]
fn soaks_are_compared_with_soaks() {
    let folder = Folder::new();
    let soak = |name: &str, share: f64, until: f64| {
        let mut header = journal::header(2, Seconds(600.0), Seconds(5.0));
        header.host.name = name.into();
        journal::write(&folder.path(&format!("rack/{name}")), &header, |_, sample| {
            sample.rate = sample.rate.map(|rate| rate * share);
            sample.time.0 <= until
        });
    };
    soak("n1", 1.0, 600.0);
    soak("n2", 1.0, 600.0);
    folder.run("fleet rack/n1 rack/n2/journal.jsonl --hosts 2").exits(0);
    soak("short", 1.0, 300.0);
    assert_eq!(folder.run("fleet rack --exclude-list").exits(3).stdout, "short\n");
    soak("slow", 0.8, 600.0);
    let screen = folder.run("fleet rack").exits(1).stdout;
    assert_says(&screen, &["slow: gemm/bf16 (soak) on gpu:0 is at 80%", "--exclude=short,slow"]);
}

#[test]
fn nothing_to_read_is_bad_usage() {
    let folder = saved(&[]);
    for line in ["fleet all", "fleet gone.json"] {
        assert_says(&folder.run(line).refusal(), &["there is no record and no soak at"]);
    }
    assert_says(&folder.run("fleet all --hosts 0").refusal(), &["--hosts"]);
}
