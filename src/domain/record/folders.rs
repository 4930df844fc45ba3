//! Finds the records and the soaks in folders.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, ensure};

use super::{file, journal};
use crate::base::text::input::ends_in;

const DEEPEST: usize = 8;
const MOST_ENTRIES: usize = 1_000_000;

#[derive(Default)]
pub struct Found {
    /// Records' files and soaks' journals, each once however many paths lead to it.
    pub sources: Vec<Source>,
    pub unreadable: Vec<(PathBuf, anyhow::Error)>,
    seen: HashSet<PathBuf>,
    entries: usize,
}

pub struct Source {
    pub path: PathBuf,
    was_named: bool,
}

impl Source {
    /// Whether it only lay in a folder, and is sound JSON of another kind.
    pub fn is_bystander(&self) -> bool {
        !self.was_named && file::is_other_json(&self.path)
    }
}

pub fn search(paths: &[PathBuf]) -> anyhow::Result<Found> {
    let mut found = Found::default();
    for path in paths {
        if !found.visit(path, 0)? {
            found.unreadable.push((path.clone(), anyhow!("{} holds no record and no soak", path.display())));
        }
    }
    Ok(found)
}

impl Found {
    /// Whether there is anything at `path` to read or to report.
    fn visit(&mut self, path: &Path, depth: usize) -> anyhow::Result<bool> {
        let journal = path.join(journal::FILE_NAME);
        let path = if journal.symlink_metadata().is_ok() { &journal } else { path };
        let is_folder = path.is_dir();
        if !is_folder && depth > 0 && !may_be_a_source(path) {
            return Ok(false);
        }
        if !self.seen.insert(path.canonicalize().unwrap_or_else(|_| path.into())) {
            return Ok(true);
        }
        if !is_folder {
            self.sources.push(Source { path: path.into(), was_named: depth == 0 });
            return Ok(true);
        }
        let children = match listing(path, depth) {
            Ok(children) => children,
            Err(error) => {
                self.unreadable.push((path.into(), error));
                return Ok(true);
            }
        };
        self.entries += children.len();
        ensure!(
            self.entries <= MOST_ENTRIES,
            "the folders hold over {MOST_ENTRIES} files. Name only those with the records in them."
        );
        children.iter().try_fold(false, |any, child| Ok(self.visit(child, depth + 1)? || any))
    }
}

/// A link that leads nowhere may have been one; a pipe would never end.
fn may_be_a_source(path: &Path) -> bool {
    let is_json = ends_in(path, &["json"]);
    let is_journal = path.ends_with(journal::FILE_NAME);
    (is_json || is_journal) && (path.is_file() || !path.exists())
}

/// Sorted, and without hidden files.
fn listing(folder: &Path, depth: usize) -> anyhow::Result<Vec<PathBuf>> {
    let name = folder.display();
    ensure!(depth < DEEPEST, "{name} lies over {DEEPEST} folders deep and was not searched; name it itself");
    let entries = fs::read_dir(folder)
        .and_then(|entries| entries.take(MOST_ENTRIES + 1).collect::<Result<Vec<_>, _>>());
    let entries = entries.with_context(|| format!("cannot read the folder {name}"))?;
    let shown = entries.iter().filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    let mut paths: Vec<PathBuf> = shown.map(fs::DirEntry::path).collect();
    paths.sort();
    Ok(paths)
}
