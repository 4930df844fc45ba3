//! Keeps `tests/field-reports.md` true to the tests that exist.

use std::path::Path;

use regex::Regex;

#[test]
fn every_situation_names_tests_and_each_of_them_exists() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests");
    let table = std::fs::read_to_string(root.join("field-reports.md")).unwrap();
    let link = Regex::new(r"\[`(\w+)`\]\(([^)]+)\)").unwrap();
    let rows: Vec<&str> = table.lines().filter(|line| line.starts_with('|') && line.contains('#')).collect();
    assert!(rows.len() >= 28, "{}", rows.len());
    for row in rows {
        assert!(link.is_match(row), "no test in {row}");
        for (_, [test, file]) in link.captures_iter(row).map(|found| found.extract()) {
            let code = std::fs::read_to_string(root.join(file)).expect(file);
            let definition = Regex::new(&format!(r"#\[test\]\s*(#\[.*\]\s*)*fn {test}\(")).unwrap();
            assert!(definition.is_match(&code), "{file} has no test {test}");
        }
    }
}
