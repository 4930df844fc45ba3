//! Links between the pages, and to files.

use std::path::Path;

use crate::manual::assert_none;
use crate::manual::in_repository;
use crate::manual::pages::{self, Page};
use crate::manual::pattern;

/// As GitHub makes them from headings.
fn anchors(page: &Page) -> Vec<String> {
    let headings = page.prose.lines().filter(|line| line.starts_with('#'));
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-");
        words.chars().filter(|letter| letter.is_alphanumeric() || "-_".contains(*letter)).collect()
    };
    headings.map(anchor).collect()
}

fn resolves(from: &Page, link: &str) -> bool {
    let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
    let path = match file {
        "" => from.path.clone(),
        _ => Path::new(&from.path).with_file_name(file).display().to_string(),
    };
    in_repository(&path).exists()
        && (anchor.is_empty() || anchors(&Page::read(&path)).contains(&anchor.into()))
}

#[test]
fn each_leads_to_a_file_and_a_heading() {
    let link = pattern(r"\]\(([^)]+)\)");
    let mut faults = Vec::new();
    for page in pages::all() {
        let links = link.captures_iter(&page.prose).map(|found| found[1].to_owned());
        let broken = links.filter(|link| !link.contains("://") && !resolves(&page, link));
        faults.extend(broken.map(|link| format!("{}: {link} leads nowhere", page.path)));
    }
    assert_none(faults);
    let readme = Page::read("README.md");
    assert!(!resolves(&readme, "docs/none.md") && !resolves(&readme, "docs/run.md#none"));
}

#[test]
fn the_readme_leads_to_every_page() {
    let readme = Page::read("README.md");
    let is_listed =
        |page: &Page| page.path == readme.path || readme.prose.contains(&format!("]({}", page.path));
    assert_none(pages::all().into_iter().filter(|page| !is_listed(page)).map(|page| page.path));
}
