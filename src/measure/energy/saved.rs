//! A GPU's original power limit on disk, where it outlives the process that changed it.
//!
//! Each GPU has a file of its own, since nodes share home folders and sweeps may share a node.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, anyhow, ensure};
use atomic_write_file::AtomicWriteFile;
use serde::{Deserialize, Serialize};

use crate::base::text::input;
use crate::base::units::{Bytes, Watts};
use crate::device::host;

#[derive(Clone, Serialize, Deserialize)]
pub struct SavedLimit {
    pub original: Watts,
    /// Any limit but these was set by someone else.
    pub swept: Vec<Watts>,
    pub boot: Boot,
}

/// One life of a machine's kernel. No limit outlasts it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Boot {
    pub host: String,
    pub id: Option<String>,
}

impl Boot {
    pub fn current() -> Self {
        Self { host: host::describe().name, id: host::boot_id() }
    }

    /// By id where there is one, since each container on a machine has another host name.
    pub fn is(&self, other: &Self) -> bool {
        self.id.as_ref().zip(other.id.as_ref()).map_or(self.host == other.host, |(own, other)| own == other)
    }
}

fn folder() -> Option<PathBuf> {
    Some(host::state_folder()?.join("power-limits"))
}

/// The GPUs that have a saved limit.
pub fn uuids() -> Vec<String> {
    let entries = folder().and_then(|folder| fs::read_dir(folder).ok()).into_iter().flatten().flatten();
    let uuid = |entry: fs::DirEntry| Some(entry.file_name().to_str()?.strip_suffix(".json")?.to_owned());
    let mut uuids: Vec<String> = entries.filter_map(uuid).filter(|uuid| uuid.starts_with("GPU-")).collect();
    uuids.sort();
    uuids
}

/// The sole right to a GPU's file. The kernel ends it with the process, however that ends.
pub struct Claim {
    pub path: PathBuf,
    _lock: File,
}

impl Claim {
    /// `None` while another process has it.
    pub fn take(uuid: &str) -> anyhow::Result<Option<Self>> {
        const REMEDY: &str = "Set XDG_STATE_HOME to a folder that can be written to";
        let folder = folder().with_context(|| format!("there is no home to keep limits in. {REMEDY}"))?;
        let refusal = |error| anyhow!("cannot keep limits in {}: {error}. {REMEDY}", folder.display());
        fs::create_dir_all(&folder).map_err(refusal)?;
        // Never removed, or two processes could each lock a different file of this name.
        let lock = File::options().create(true).append(true).open(folder.join(format!("{uuid}.lock")));
        let lock = lock.map_err(refusal)?;
        match lock.try_lock() {
            Ok(()) => Ok(Some(Self { path: folder.join(format!("{uuid}.json")), _lock: lock })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(refusal(error)),
        }
    }

    pub fn has_file(&self) -> bool {
        self.path.symlink_metadata().is_ok()
    }

    pub fn read(&self) -> anyhow::Result<SavedLimit> {
        ensure!(self.path.is_file(), "it is not a regular file");
        let saved: SavedLimit = serde_json::from_str(&input::read_text(&self.path, "file", Bytes::mib(1))?)?;
        ensure!(saved.original.0 > 0.0, "{} is no power limit", saved.original);
        Ok(saved)
    }

    /// Returns once it is on the disk.
    pub fn write(&self, saved: &SavedLimit) -> io::Result<()> {
        let mut file = AtomicWriteFile::open(&self.path)?;
        file.write_all(&serde_json::to_vec_pretty(saved)?)?;
        file.commit()
    }

    /// A file that stays does no harm: the next start finds the limit as it should be.
    pub fn discard(&self) {
        let _ = fs::remove_file(&self.path);
    }
}
