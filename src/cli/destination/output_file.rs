//! One file that is saved whole or not at all, and that does not exist until it is saved.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{anyhow, ensure};
use atomic_write_file::AtomicWriteFile;

const NULL_DEVICE: &str = "/dev/null";

pub struct OutputFile {
    path: PathBuf,
    target: Target,
}

enum Target {
    /// The user named it, so it may be replaced. Holds the path with its symlinks followed.
    Named(PathBuf),
    /// A name of our choosing. It is taken at the first save, so that a run which dies before
    /// then leaves nothing behind.
    Free {
        wanted: PathBuf,
        preferred: OnceLock<PathBuf>,
        taken: OnceLock<PathBuf>,
    },
    Discarded,
}

impl OutputFile {
    /// The file at `path`. What is there is replaced only if it is empty, or `is_ours`: a `kind` that roofmark wrote.
    pub fn named(path: &Path, kind: &str, is_ours: impl Fn(&Path) -> bool) -> anyhow::Result<Self> {
        let file = Self::replacing(path)?;
        ensure!(
            file.replaced().is_none_or(is_ours),
            "{} exists and is not a {kind} that roofmark wrote, so it is not replaced. Give --out another \
             name, or remove the file.",
            path.display()
        );
        Ok(file)
    }

    /// The file at `path`, whatever is there.
    pub(super) fn replacing(path: &Path) -> anyhow::Result<Self> {
        let target = named_target(path).map_err(|error| cannot_write(path, &error))?;
        Ok(Self { path: path.to_owned(), target })
    }

    /// The first of `wanted`, `wanted-2`, `wanted-3`, ... that does not exist and is not `promised` to another file.
    pub(super) fn first_free(wanted: &Path, promised: Option<&Path>) -> anyhow::Result<Self> {
        let path = numbered_names(wanted)
            .find(|name| Some(name.as_path()) != promised && is_free(name))
            .ok_or_else(|| cannot_write(wanted, &no_free_name()))?;
        prove_writable(&path).map_err(|error| cannot_write(&path, &error))?;
        let target =
            Target::Free { wanted: wanted.to_owned(), preferred: OnceLock::new(), taken: OnceLock::new() };
        Ok(Self { path, target })
    }

    pub fn path(&self) -> &Path {
        match &self.target {
            Target::Free { taken, .. } => taken.get().unwrap_or(&self.path),
            Target::Named(_) | Target::Discarded => &self.path,
        }
    }

    /// The user's file that a save would replace, if anything is in it.
    pub(super) fn replaced(&self) -> Option<&Path> {
        match &self.target {
            Target::Named(real) if real.metadata().is_ok_and(|file| file.len() > 0) => Some(real),
            _ => None,
        }
    }

    pub(super) fn is_discarded(&self) -> bool {
        matches!(self.target, Target::Discarded)
    }

    /// Makes `name` the first choice of a file whose name is ours to choose.
    pub(super) fn prefer(&self, name: PathBuf) {
        if let Target::Free { preferred, .. } = &self.target {
            preferred.get_or_init(|| name);
        }
    }

    pub fn save(&self, text: &str) -> anyhow::Result<()> {
        let saved = match &self.target {
            Target::Discarded => Ok(()),
            Target::Named(real) => replace(real, text),
            Target::Free { wanted, preferred, taken } => match taken.get() {
                Some(path) => replace(path, text),
                None => save_under_free_name(preferred.get().unwrap_or(wanted), text).map(|path| {
                    taken.get_or_init(|| path);
                }),
            },
        };
        saved.map_err(|error| cannot_write(self.path(), &error))
    }
}

/// `a.svg`, `a-2.svg`, `a-3.svg`, ...
pub(super) fn numbered_names(first: &Path) -> impl Iterator<Item = PathBuf> {
    const LAST_NUMBER: u32 = 100_000;
    let later = (2..=LAST_NUMBER).map(move |number| {
        let mut name = first.file_stem().unwrap_or_default().to_owned();
        name.push(format!("-{number}."));
        name.push(first.extension().unwrap_or_default());
        first.with_file_name(name)
    });
    std::iter::once(first.to_owned()).chain(later)
}

/// A symlink holds its name even when it leads nowhere.
pub(super) fn is_free(path: &Path) -> bool {
    path.symlink_metadata().is_err()
}

fn named_target(path: &Path) -> io::Result<Target> {
    let typed = path.as_os_str().as_encoded_bytes();
    if path.is_dir() || path.file_name().is_none() || typed.ends_with(b"/") || typed.ends_with(b"/.") {
        return Err(io::Error::other("it is a folder, and the name of a file is needed"));
    }
    if fs::canonicalize(path).is_ok_and(|real| real == Path::new(NULL_DEVICE)) {
        return Ok(Target::Discarded);
    }
    let real = follow_links(path)?;
    match real.metadata() {
        Ok(existing) if !existing.is_file() => return Err(not_a_regular_file()),
        // A rename would get round the file's own permissions.
        Ok(_) => drop(File::options().write(true).open(&real)?),
        Err(_) => {}
    }
    prove_writable(&real)?;
    Ok(Target::Named(real))
}

/// Unlike `canonicalize`, this also follows a link to a file that does not exist yet.
fn follow_links(path: &Path) -> io::Result<PathBuf> {
    const MOST_LINKS: usize = 40;
    let mut path = path.to_owned();
    for _ in 0..MOST_LINKS {
        // `/dev/stdout` leads here. Replacing the file behind it would lose what is printed.
        if path.starts_with("/proc/self/fd") || path.starts_with("/dev/fd") {
            return Err(not_a_regular_file());
        }
        match fs::read_link(&path) {
            Ok(target) => path = path.parent().unwrap_or(Path::new("")).join(target),
            Err(_) => return Ok(path),
        }
    }
    Err(io::Error::other("its symlinks form a loop"))
}

/// Permission bits say nothing about root, a full disk or a read-only mount, so this really writes.
fn prove_writable(path: &Path) -> io::Result<()> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder).map_err(|error| match error.kind() {
            io::ErrorKind::AlreadyExists => io::Error::other(format!("{} is not a folder", folder.display())),
            _ => error,
        })?;
    }
    let mut trial = AtomicWriteFile::open(path)?;
    trial.write_all(b"\n")?;
    trial.discard()
}

fn replace(path: &Path, text: &str) -> io::Result<()> {
    let mut file = AtomicWriteFile::open(path)?;
    file.write_all(text.as_bytes())?;
    file.commit()
}

/// Creating a name exclusively settles which of two simultaneous runs gets it.
fn save_under_free_name(wanted: &Path, text: &str) -> io::Result<PathBuf> {
    for path in numbered_names(wanted) {
        match File::create_new(&path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => continue,
            created => drop(created?),
        }
        if let Err(error) = replace(&path, text) {
            let _ = fs::remove_file(&path);
            return Err(error);
        }
        return Ok(path);
    }
    Err(no_free_name())
}

pub(super) fn no_free_name() -> io::Error {
    io::Error::other("this name and all its numbered forms are taken")
}

fn not_a_regular_file() -> io::Error {
    io::Error::other(
        "it is a pipe, a device or a stream, not a regular file (--json prints to standard output)",
    )
}

pub(super) fn cannot_write(path: &Path, cause: &io::Error) -> anyhow::Error {
    use io::ErrorKind::{QuotaExceeded, StorageFull};
    let remedy = if matches!(cause.kind(), StorageFull | QuotaExceeded) {
        "Free some disk space, or name"
    } else {
        "Name"
    };
    anyhow!("cannot write {}: {cause}. {remedy} another file with --out.", path.display())
}
