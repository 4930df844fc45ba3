//! The search against llama.cpp.

use crate::inference::assert_says;
use crate::inference::finding;
use crate::inference::headline;
use crate::inference::inference;
use crate::inference::levels;
use crate::inference::llama::{API_KEY, Llama};
use crate::inference::number;
use crate::inference::run;
use crate::support::{Folder, installed};

/// Any machine keeps the first SLA, and none the second, so that noise decides nothing.
#[test]
#[ignore = "needs llama.cpp"]
fn a_search_against_llama_cpp_ends_on_a_confirmed_level_or_on_none() {
    let tools = installed("ROOFMARK_TEST_LLAMA");
    let folder = Folder::new();
    let llama = Llama::start(tools.as_ref(), 3, &folder.path("llama.log"));
    let command = |flags: &str| {
        inference(&folder, &format!("{}/v1 --output-tokens 6 --seconds 0.5 --json {flags}", llama.url))
    };
    let with_key = |flags: &str| run(command(flags).args(["--api-key-env", "KEY"]).env("KEY", API_KEY));
    assert_says(&run(&mut command("")).refusal(), "401 Unauthorized");
    assert_says(&with_key("--input-tokens 9000").refusal(), "context size");

    let record = with_key("--input-tokens 38 --ttft 1min --tpot 1min --max-concurrency 3").exits(0).json();
    let params = &headline(&record).unwrap()["params"];
    assert_eq!((&params["model"], &params["concurrency"]), (&"smol".into(), &3.into()));
    assert_eq!(levels(&record).len(), 4);
    for level in levels(&record) {
        assert!(number(&level["output_rate"]) > 0.0 && level["output_tokens"] == 6.0, "{level}");
        assert!((number(&level["input_tokens"]) - 38.0).abs() < 2.0, "{level}");
    }
    assert_eq!(finding(&record, "prefix-cached") + &finding(&record, "requests-failed"), "");

    let record = with_key("--api completions --input-tokens 16 --ttft 1ms --tpot 1ms").exits(1).json();
    assert_says(&finding(&record, "sla-broken"), "Even one user");
}
