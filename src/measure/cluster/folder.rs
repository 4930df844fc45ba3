//! Small messages as files, in a folder that all ranks see.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use crate::base::text::input;
use crate::base::units::Bytes;

const LARGEST_MESSAGE: Bytes = Bytes::mib(256);

#[derive(Clone)]
pub struct Folder(pub PathBuf);

impl Folder {
    pub fn within(&self, name: impl AsRef<Path>) -> Self {
        Self(self.0.join(name))
    }

    /// The file appears whole or not at all.
    pub fn put(&self, name: &str, message: &str) -> io::Result<()> {
        let mut draft = tempfile::Builder::new().prefix(".").tempfile_in(&self.0)?;
        io::Write::write_all(&mut draft, message.as_bytes())?;
        draft.into_temp_path().persist(self.0.join(name)).map_err(|error| error.error)
    }

    /// Look here before reading: NFS remembers for many seconds that a name was missing, but lists a
    /// folder afresh.
    pub fn names(&self) -> io::Result<Vec<String>> {
        let names = fs::read_dir(&self.0)?.flatten().filter_map(|entry| entry.file_name().into_string().ok());
        Ok(names.filter(|name| !name.starts_with('.')).collect())
    }

    pub fn read(&self, name: &str) -> Option<String> {
        let path = self.0.join(name);
        path.is_file().then(|| input::read_text(&path, "message", LARGEST_MESSAGE).ok())?
    }

    pub fn get(&self, name: &str) -> Option<String> {
        self.names().ok()?.iter().any(|listed| listed == name).then(|| self.read(name))?
    }

    /// The messages that are named after a rank, for the ranks that are `wanted`.
    pub fn by_rank(&self, wanted: impl Fn(usize) -> bool) -> Vec<(usize, String)> {
        let ranks = self.names().unwrap_or_default().into_iter().filter_map(|name| name.parse().ok());
        ranks
            .filter(|rank| wanted(*rank))
            .filter_map(|rank| Some((rank, self.read(&rank.to_string())?)))
            .collect()
    }

    pub fn remove(&self, name: &str) {
        let _ = fs::remove_file(self.0.join(name));
    }
}
