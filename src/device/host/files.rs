//! Reads the small files of sysfs and its like. What cannot be read is unknown.

use std::path::{Path, PathBuf};
use std::str::FromStr;

pub fn read_trimmed(path: impl AsRef<Path>) -> Option<String> {
    std::fs::read_to_string(path).ok().map(|text| text.trim().to_owned())
}

pub fn read_number<T: FromStr>(path: impl AsRef<Path>) -> Option<T> {
    read_trimmed(path)?.parse().ok()
}

/// Those whose names start with `prefix`, sorted.
pub fn entries(folder: impl AsRef<Path>, prefix: &str) -> Vec<PathBuf> {
    let all = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let matching = all.filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix));
    itertools::sorted(matching.map(|entry| entry.path())).collect()
}

/// Makes the folder, and writes each file in it as a line.
#[cfg(test)]
pub fn write_all(folder: &Path, files: &[(&str, &str)]) {
    std::fs::create_dir_all(folder).unwrap();
    for (name, text) in files {
        let path = folder.join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, format!("{text}\n")).unwrap();
    }
}
