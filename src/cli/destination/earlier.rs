//! The record that a run replaces, kept under a second name until the run has a result of its own.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::output_file::{is_free, no_free_name, numbered_names};

/// Goes back to its place when it is dropped. After a `kill -9` it stays beside it.
pub struct Earlier {
    place: PathBuf,
    aside: PathBuf,
}

impl Earlier {
    pub(super) fn set_aside(place: &Path) -> io::Result<Self> {
        let mut name = place.as_os_str().to_owned();
        name.push(".earlier");
        let aside = numbered_names(name.as_ref()).find(|name| is_free(name)).ok_or_else(no_free_name)?;
        // A link leaves no moment without a record, but not every file system has them.
        fs::hard_link(place, &aside).or_else(|_| fs::rename(place, &aside))?;
        Ok(Self { place: place.into(), aside })
    }

    pub fn discard(self) {
        let _ = fs::remove_file(&self.aside);
    }
}

impl Drop for Earlier {
    fn drop(&mut self) {
        // A rename leaves both names where they are links to one file.
        let _ = fs::rename(&self.aside, &self.place).and_then(|()| fs::remove_file(&self.aside));
    }
}
