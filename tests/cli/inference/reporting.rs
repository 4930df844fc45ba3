//! Load tests in `compare` and `report`.

use crate::inference::BRIEF;
use crate::inference::assert_says;
use crate::inference::finding;
use crate::inference::headline;
use crate::inference::inference;
use crate::inference::number;
use crate::inference::run;
use crate::inference::scripted::{Reply, serve};
use crate::inference::steady;
use crate::support::{Folder, assert_close};

#[test]
fn compare_sets_the_headlines_side_by_side_with_their_prices() {
    let (url, folder) = (serve(steady), Folder::new());
    let rate = |name: &str, flags: &str| {
        let line =
            format!("{url} {BRIEF} --model llama-3.1-8b --spec {name} --out {name}.json --json {flags}");
        number(&headline(&run(&mut inference(&folder, &line)).exits(0).json()).unwrap()["value"])
    };
    let first = rate("h100-sxm", "--concurrency 1,2 --price 4/h");
    let second = rate("mi300x", "--concurrency 1,8 --price 2/h --chips 2 --percentile 90");
    let compared = |more: &str| folder.run(&format!("compare h100-sxm.json mi300x.json {more}")).exits(0);
    let row = compared("--json").json()["rows"][1].clone();
    assert_eq!(row["benchmark"], "inference/tokens-per-chip llama-3.1-8b");
    assert_close(number(&row["relative"]), second / first);
    assert_close(number(&row["relative_per_dollar"]), 2.0 * second / first);
    assert_says(&compared("").stdout, "P90 TTFT");

    folder.write("quotes.csv", "chip,price\nh100-sxm,30000\nmi300x,10000\n");
    assert_close(
        number(&compared("quotes.csv --json").json()["rows"][1]["relative_per_dollar"]),
        3.0 * second / first,
    );
}

#[test]
fn a_level_that_breaks_the_sla_is_never_compared_and_is_a_regression() {
    let url = serve(|request| match request.body["model"].as_str() {
        Some("worse") if request.number % 2 == 0 => Reply::HangUp,
        _ => steady(request),
    });
    let folder = Folder::new();
    for (name, status) in [("better", 0), ("worse", 1)] {
        let flags = format!("--concurrency 2 --model llama-3.1-8b --served-model {name} --out {name}.json");
        run(&mut inference(&folder, &format!("{url} {BRIEF} {flags}"))).exits(status);
    }
    let answer = folder.run("compare better.json worse.json --json").exits(1).json();
    assert_eq!(answer["rows"].as_array().unwrap().len(), 1);
}

#[test]
fn every_format_shows_the_load_test_and_a_model_name_stays_text() {
    let (url, folder) = (serve(steady), Folder::new());
    let line = format!("{url} {BRIEF} --concurrency 1,2 --served-model <b>&\u{1b}x --price 2/h --out r.json");
    let screen = run(&mut inference(&folder, &line)).exits(0).stdout;
    let again = folder.run("report r.json").exits(0).stdout;
    for words in
        ["token/s/chip", "inter-token", "end to end", "Prefill", "Decode", "per million output tokens"]
    {
        assert_says(&screen, words);
        assert_says(&again, words);
    }
    assert!(!screen.contains('\u{1b}'));
    roxmltree::Document::parse(&folder.read("r.svg")).unwrap();
    for (ending, words) in [
        ("html", "Serving under an SLA"),
        ("svg", "keeps the SLA: 2 users"),
        ("md", "| P99 TTFT |"),
        ("csv", "concurrency=2"),
        ("xml", "The SLA holds at 2 users"),
        ("prom", "unit=\"token/s\""),
    ] {
        folder.run(&format!("report r.json --redact --out again.{ending}")).exits(0);
        let report = folder.read(&format!("again.{ending}"));
        assert_says(&report, words);
        assert!(!report.contains("127.0.0.1") && (ending == "csv" || !report.contains("<b>&")), "{report}");
    }
}

#[test]
fn compare_tells_of_other_weights_and_of_doubts() {
    let (url, folder) = (serve(steady), Folder::new());
    for (name, flags) in [("h100-sxm", "--chips 1"), ("mi300x", "--chips 1 --weights fp8")] {
        let line =
            format!("{url} {BRIEF} --concurrency 1 --model llama-3.1-70b --spec {name} --out {name}.json");
        run(&mut inference(&folder, &format!("{line} {flags}"))).exits(0);
    }
    assert_says(&finding(&folder.json("h100-sxm.json"), "does-not-fit"), "take 141.1 GB in bf16");
    assert_eq!(finding(&folder.json("mi300x.json"), "does-not-fit"), "");
    let ran = folder.run("compare h100-sxm.json mi300x.json").exits(0);
    let screen = ran.stdout + &ran.stderr;
    assert_says(&screen, "bf16 on h100-sxm");
    assert_says(&screen, "h100-sxm has findings that put its figures in doubt: does-not-fit");
}

#[test]
fn redaction_leaves_only_the_file_of_a_served_path() {
    let (url, folder) = (serve(steady), Folder::new());
    let line = format!("{url} {BRIEF} --concurrency 1 --served-model /home/customer/m.gguf --out r.json");
    run(&mut inference(&folder, &line)).exits(0);
    let redacted = folder.run("report r.json --redact --json").exits(0).stdout;
    assert!(redacted.contains("m.gguf") && !redacted.contains("customer"), "{redacted}");
}
