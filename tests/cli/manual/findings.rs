//! The registry of findings: its page is made from it, and it lists only what the program raises.

use roofmark::domain::finding::Code;
use walkdir::WalkDir;

use crate::manual::{assert_none, in_repository, pattern};

const REWRITE: &str = "ROOFMARK_WRITE_DOCS";
const INTRODUCTION: &str = "\
<!-- Generated from src/domain/finding.rs. See development.md. -->
# Findings

A finding is a problem or a note in a [record](record.md). Its code is stable, so scripts can rely on it. The most severe
finding sets the [verdict](run.md#verdicts); `info` does not change it.
";

fn page() -> String {
    let mut page = String::from(INTRODUCTION);
    for codes in Code::KNOWN.chunk_by(|one, next| one.info().topic == next.info().topic) {
        page += &format!("\n## {}\n\n| Code | Severity | Meaning |\n|---|---|---|\n", codes[0].info().topic);
        for code in codes {
            let info = code.info();
            page += &format!("| `{code}` | {} | {} |\n", info.severities, info.meaning);
        }
    }
    page
}

#[test]
fn the_page_is_that_of_the_registry() {
    let path = in_repository("docs/findings.md");
    if std::env::var_os(REWRITE).is_some() {
        std::fs::write(&path, page()).unwrap();
    }
    let is_current = std::fs::read_to_string(path).unwrap() == page();
    assert!(is_current, "run `{REWRITE}=1 cargo test --test cli manual::findings`");
}

#[test]
fn each_code_is_raised_somewhere() {
    let files = WalkDir::new(in_repository("src")).into_iter().map(|entry| entry.unwrap().into_path());
    // Reports only read findings.
    let files = files.filter(|file| !file.starts_with(in_repository("src/report")));
    let mut source = String::new();
    for file in files.filter(|file| file.extension().is_some_and(|extension| extension == "rs")) {
        source += std::fs::read_to_string(file).unwrap().split("#[cfg(test)]\nmod tests").next().unwrap();
    }
    let source = pattern(r"[=!]= Code::\w+|matches!\([^()]*\)").replace_all(&source, "");
    let named = pattern(r"\bCode::(\w+)");
    let raised = Vec::from_iter(named.captures_iter(&source).map(|found| found[1].to_owned()));
    let unused = Code::KNOWN.iter().filter(|code| !raised.contains(&format!("{code:?}")));
    assert_none(unused.map(|code| format!("nothing raises {code}")));
}
