//! A soak's power command, kept for resuming in a file that only its user reads.
//!
//! The file is not in the soak's folder. So no copy of that folder has the command, and no folder can bring one.

use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};

use anyhow::Context;
use serde::{Deserialize, Serialize};

use crate::base::text::input;
use crate::base::units::Bytes;
use crate::device::host;

pub struct KeptCommand {
    file: PathBuf,
    folder: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct Content {
    /// A copy of the soak's folder has the same id, in another place.
    folder: PathBuf,
    command: String,
}

impl KeptCommand {
    /// It fits a double, so that any reader of JSON leaves it as it is.
    pub fn new_id() -> u64 {
        RandomState::new().hash_one(jiff::Timestamp::now()) >> 11
    }

    /// Of the soak in `folder`. `None` where the user has no home.
    pub fn of(folder: &Path, id: u64) -> Option<Self> {
        let file = host::state_folder()?.join(format!("soaks/{id}.json"));
        Some(Self { file, folder: folder.canonicalize().ok()? })
    }

    pub fn read(&self) -> Option<String> {
        let content: Content =
            serde_json::from_str(&input::read_text(&self.file, "file", Bytes::mib(1)).ok()?).ok()?;
        (content.folder == self.folder).then_some(content.command)
    }

    pub fn write(&self, command: &str) -> anyhow::Result<()> {
        let write = || {
            let place = self.file.parent().unwrap_or(&self.file);
            std::fs::create_dir_all(place)?;
            // Such a file is its owner's alone from the start.
            let mut file = tempfile::NamedTempFile::new_in(place)?;
            serde_json::to_writer(
                &mut file,
                &Content { folder: self.folder.clone(), command: command.into() },
            )?;
            file.as_file().sync_all()?;
            std::io::Result::Ok(file.persist(&self.file)?)
        };
        write().map(drop).with_context(|| format!("cannot write {}", self.file.display()))
    }

    pub fn discard(&self) {
        if self.read().is_some() {
            let _ = std::fs::remove_file(&self.file);
        }
    }
}
