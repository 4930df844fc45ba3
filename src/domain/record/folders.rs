//! Finds the records and the soaks in folders.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{anyhow, ensure};
use walkdir::WalkDir;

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
        if !found.walk(path)? {
            found
                .unreadable
                .push((path.clone(), anyhow!("the folder {} holds no record and no soak", path.display())));
        }
    }
    Ok(found)
}

impl Found {
    /// Whether there is anything at `path` to read or to report.
    fn walk(&mut self, root: &Path) -> anyhow::Result<bool> {
        let walk = WalkDir::new(root).follow_links(true).max_depth(DEEPEST).sort_by_file_name();
        let mut walk = walk.into_iter().filter_entry(|entry| entry.depth() == 0 || !entry.is_hidden());
        let (mut holds_any, faults) = (false, self.unreadable.len());
        while let Some(entry) = walk.next() {
            self.entries += 1;
            ensure!(
                self.entries <= MOST_ENTRIES,
                "the folders hold over {MOST_ENTRIES} files. Name only those with the records in them."
            );
            let (mut path, depth, is_folder) = match entry {
                Ok(entry) => (entry.path().to_owned(), entry.depth(), entry.file_type().is_dir()),
                Err(error) => match (error.path().unwrap_or(root), error.io_error()) {
                    (path, Some(cause)) if path.is_dir() => {
                        self.unreadable.push((
                            path.into(),
                            anyhow!("cannot read the folder {}: {cause}", path.display()),
                        ));
                        continue;
                    }
                    (path, _) => (path.to_owned(), error.depth(), false),
                },
            };
            let is_soak = is_folder && path.join(journal::FILE_NAME).symlink_metadata().is_ok();
            if is_soak {
                path.push(journal::FILE_NAME);
            }
            let is_source = is_soak || !is_folder && (depth == 0 || may_be_a_source(&path));
            let is_new =
                (is_source || is_folder) && self.seen.insert(path.canonicalize().unwrap_or(path.clone()));
            holds_any |= is_source || is_folder && !is_new;
            if is_folder && (is_soak || !is_new) {
                walk.skip_current_dir();
            }
            if is_new && is_source {
                self.sources.push(Source { path, was_named: depth == 0 });
            } else if is_new && depth == DEEPEST {
                let error = anyhow!(
                    "{} lies over {DEEPEST} folders deep and was not searched; name it itself",
                    path.display()
                );
                self.unreadable.push((path, error));
            }
        }
        Ok(holds_any || self.unreadable.len() > faults)
    }
}

/// A link that leads nowhere may have been one; a pipe would never end.
fn may_be_a_source(path: &Path) -> bool {
    let is_json = ends_in(path, &["json"]);
    let is_journal = path.ends_with(journal::FILE_NAME);
    (is_json || is_journal) && (path.is_file() || !path.exists())
}
