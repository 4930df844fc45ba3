//! `roofmark fleet`: many hosts' records and soaks, compared with each other.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use anyhow::bail;

use super::output::{Output, tell};
use super::{Exit, sources};
use crate::analysis::fleet::{Damaged, Digest, Fleet};
use crate::domain::record::folders::{self, Source};
use crate::report::fleet::some_of;
use crate::report::terminal;

const EXAMPLES: &str = "Examples:
  roofmark fleet results --hosts 64
  roofmark fleet burn-in/*
  sbatch --exclude=\"$(roofmark fleet results --exclude-list)\" train.sbatch

Exit status: 1 if a host is an outlier, fails or lacks a GPU; else 3 if a record is damaged or \
incomplete, or too few hosts reported.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Saved records, soak folders, or folders that contain them
    #[arg(required = true, value_name = "RECORD|DIR")]
    sources: Vec<PathBuf>,
    /// How many hosts should have reported [default: any number]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    hosts: Option<u32>,
    /// Print only the list for Slurm's --exclude, and the rest on standard error
    #[arg(long, conflicts_with = "json")]
    exclude_list: bool,
}

pub fn run(args: &Args, output: Output) -> anyhow::Result<Exit> {
    let search = folders::search(&args.sources)?;
    if !search.sources.iter().any(|source| source.path.exists()) {
        bail!(
            "there is no record and no soak at {}. Give files that `roofmark run` saved, or folders that contain them.",
            args.sources[0].display()
        );
    }
    let damage = |path: &Path, error: anyhow::Error| Damaged {
        source: path.display().to_string(),
        message: format!("{error:#}"),
    };
    let mut damaged: Vec<_> =
        search.unreadable.into_iter().map(|(path, error)| damage(&path, error)).collect();
    let (mut digests, mut bystanders) = (Vec::new(), Vec::new());
    for (source, digest) in search.sources.iter().zip(read_all(&search.sources)) {
        match digest {
            Ok(digest) => digests.push(digest),
            Err(_) if source.is_bystander() => bystanders.push(source.path.display().to_string()),
            Err(error) => damaged.push(damage(&source.path, error)),
        }
    }
    if !bystanders.is_empty() {
        tell(&format!("note: ignored JSON files that are not records: {}", some_of(&bystanders)));
    }
    if digests.is_empty() && damaged.is_empty() {
        bail!(
            "none of the files is a record. Give files that `roofmark run` saved, or folders that contain them."
        );
    }
    let fleet = Fleet::of(&digests, damaged, args.hosts.map(|hosts| hosts as usize));
    if args.exclude_list {
        tell(&console::strip_ansi_codes(&terminal::fleet(&fleet)));
    }
    output.answer(&fleet, || {
        if args.exclude_list { format!("{}\n", fleet.exclude) } else { terminal::fleet(&fleet) }
    })?;
    Ok(Exit::for_verdict(fleet.verdict, false))
}

/// In the order of `sources`. Each thread holds one whole record at a time.
fn read_all(sources: &[Source]) -> impl Iterator<Item = anyhow::Result<Digest>> {
    const MOST_THREADS: usize = 8;
    let next = AtomicUsize::new(0);
    let digests: Vec<OnceLock<_>> = sources.iter().map(|_| OnceLock::new()).collect();
    let work = || {
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(Source { path, .. }) = sources.get(index) else { return };
            digests[index].get_or_init(|| Ok(Digest::of(&sources::read(path)?, &path.display().to_string())));
        }
    };
    thread::scope(|scope| {
        for _ in 1..thread::available_parallelism().map_or(1, NonZeroUsize::get).min(MOST_THREADS) {
            // A thread that cannot start leaves its share to the others.
            let _ = thread::Builder::new().spawn_scoped(scope, work);
        }
        work();
    });
    digests.into_iter().filter_map(OnceLock::into_inner)
}
