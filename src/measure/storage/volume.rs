//! The file system that a folder is on, and whether it has room.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

use crate::base::os;
use crate::base::units::Bytes;
use crate::domain::record::{Device, DeviceKind, Host};

/// A full disk stops other programs too.
const MOST_OF_FREE_SPACE: f64 = 0.9;

pub struct Volume {
    pub folder: PathBuf,
    /// As in `ext4` or `lustre`.
    file_system: Option<String>,
    /// `None` where the file system does not say.
    free: Option<Bytes>,
}

impl Volume {
    pub fn of(folder: &Path) -> anyhow::Result<Self> {
        let name = folder.display();
        ensure!(
            folder.is_dir(),
            "--path: {name} is not a folder. Name one that exists, on the storage to test."
        );
        let folder = folder.canonicalize().with_context(|| format!("--path: cannot open {name}"))?;
        let mounts = std::fs::read_to_string("/proc/self/mounts").unwrap_or_default();
        Ok(Self {
            file_system: file_system(&mounts, &folder).map(String::from),
            free: os::free_space(&folder).map(Bytes),
            folder,
        })
    }

    pub fn is_memory(&self) -> bool {
        matches!(self.file_system.as_deref(), Some("tmpfs" | "ramfs" | "devtmpfs"))
    }

    pub fn ensure_room(&self, size: Bytes, host: &Host) -> anyhow::Result<()> {
        let memory = host.memory.filter(|_| self.is_memory());
        let Some(free) = self.free.into_iter().chain(memory).min() else { return Ok(()) };
        ensure!(
            size.0 as f64 <= free.0 as f64 * MOST_OF_FREE_SPACE,
            "the file would take {size}, and {} has {free} free, of which a tenth is left alone. Give a \
             smaller --bytes.",
            self.folder.display()
        );
        Ok(())
    }

    pub fn device(&self, host: &Host) -> Device {
        Device {
            id: "storage:0".into(),
            host: Some(host.name.clone()),
            backend: Some(super::FAMILY.into()),
            name: self.file_system.as_ref().map_or("Storage".into(), |kind| format!("{kind} storage")),
            kind: DeviceKind::Storage,
            details: [(Device::FOLDER.into(), self.folder.display().to_string())].into(),
            ..Device::default()
        }
    }
}

/// Of the innermost mount that holds `folder`; a later mount hides an earlier one.
fn file_system<'a>(mounts: &'a str, folder: &Path) -> Option<&'a str> {
    let holding = mounts.lines().filter_map(|line| {
        let mut fields = line.split(' ').skip(1);
        let (point, kind) = (fields.next()?.replace("\\040", " "), fields.next()?);
        folder.starts_with(&point).then_some((point.len(), kind))
    });
    holding.max_by_key(|(depth, _)| *depth).map(|(_, kind)| kind)
}
