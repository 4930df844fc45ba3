//! What `fleet` and `report` share: the hosts that should have reported, and the records found in folders.

use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use anyhow::Context;

use super::output::tell;
use super::sources;
use crate::analysis::fleet::{Damaged, hostlist};
use crate::base::text::input;
use crate::base::units::Bytes;
use crate::domain::record::Record;
use crate::domain::record::folders::{Found, Source};
use crate::report::fleet::some_of;

#[derive(clap::Args)]
pub struct HostlistArgs {
    /// The hosts that should have reported, as in 'gpu-[01-32]', or @FILE with such names
    #[arg(long, value_name = "HOSTS|@FILE")]
    hostlist: Option<String>,
}

impl HostlistArgs {
    pub fn load(&self) -> anyhow::Result<Option<Vec<String>>> {
        let Some(given) = &self.hostlist else { return Ok(None) };
        let names = match given.strip_prefix('@') {
            Some(file) => hostlist::parse(&input::read_text(Path::new(file), "host list", Bytes::mib(32))?),
            None => hostlist::parse(given),
        };
        names.map(Some).context("--hostlist")
    }
}

/// What `keep` makes of each record, in order, and the sources that cannot be read.
pub fn read<T: Send + Sync>(
    found: Found,
    keep: impl Fn(Record, &Path) -> T + Sync,
) -> (Vec<T>, Vec<Damaged>) {
    let damage = |path: &Path, error: anyhow::Error| Damaged {
        source: path.display().to_string(),
        message: format!("{error:#}"),
    };
    let mut damaged: Vec<_> =
        found.unreadable.into_iter().map(|(path, error)| damage(&path, error)).collect();
    let (mut kept, mut bystanders) = (Vec::new(), Vec::new());
    for (source, outcome) in found.sources.iter().zip(read_all(&found.sources, &keep)) {
        match outcome {
            Ok(one) => kept.push(one),
            Err(_) if source.is_bystander() => bystanders.push(source.path.display().to_string()),
            Err(error) => damaged.push(damage(&source.path, error)),
        }
    }
    if !bystanders.is_empty() {
        tell(&format!("note: ignored JSON files that are not records: {}", some_of(&bystanders)));
    }
    (kept, damaged)
}

/// In the order of `sources`. Each thread holds one whole record at a time.
fn read_all<T: Send + Sync>(
    sources: &[Source],
    keep: &(impl Fn(Record, &Path) -> T + Sync),
) -> Vec<anyhow::Result<T>> {
    const MOST_THREADS: usize = 8;
    let next = AtomicUsize::new(0);
    let outcomes: Vec<OnceLock<_>> = sources.iter().map(|_| OnceLock::new()).collect();
    let work = || {
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(Source { path, .. }) = sources.get(index) else { return };
            outcomes[index].get_or_init(|| sources::read(path).map(|record| keep(record, path)));
        }
    };
    thread::scope(|scope| {
        for _ in 1..thread::available_parallelism().map_or(1, NonZeroUsize::get).min(MOST_THREADS) {
            // A thread that cannot start leaves its share to the others.
            let _ = thread::Builder::new().spawn_scoped(scope, work);
        }
        work();
    });
    outcomes.into_iter().filter_map(OnceLock::into_inner).collect()
}
