//! `roofmark run storage`: how fast a folder takes a checkpoint and gives it back.

use crate::domain::benchmark::BenchmarkId;
use crate::domain::record::Failure;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, bail};

use super::output::{Output, tell};
use super::recording::{self, Recording};
use super::{Exit, minimums};
use crate::analysis;
use crate::base::units::{Bytes, Seconds};
use crate::device::host;
use crate::domain::record::{Record, Status};
use crate::measure::runner::Interrupt;
use crate::measure::storage::{self, FAMILY, IDS, Pass, SECTOR, Scratch, Stream, Volume, Watch};
use crate::report::{svg, terminal};

const USUAL_SIZE: Bytes = Bytes::gib(4);
const QUICK_SIZE: Bytes = Bytes::gib(1);

/// The flags of `run` that bear on storage.
pub struct Run<'a> {
    pub names: &'a [String],
    pub path: Option<&'a Path>,
    pub bytes: Option<Bytes>,
    pub seconds: Option<Seconds>,
    pub quick: bool,
    pub timeout: Seconds,
    pub minimums: &'a minimums::Args,
    pub recording: &'a recording::Args,
}

impl Run<'_> {
    pub fn is_asked_for(&self) -> bool {
        self.path.is_some() || self.names.iter().any(|name| name.to_lowercase().starts_with(FAMILY))
    }

    fn ids(&self) -> anyhow::Result<Vec<BenchmarkId>> {
        let names: Vec<_> = self.names.iter().map(|name| name.trim_end_matches('/').to_lowercase()).collect();
        match names.iter().find(|name| *name != FAMILY && !IDS.contains(&name.as_str().into())) {
            Some(name) if name.starts_with(FAMILY) => {
                bail!("unknown benchmark {name:?}. Storage has {}.", IDS.map(String::from).join(" and "))
            }
            Some(name) => {
                bail!("{name} takes no --path, and storage has a run of its own: run storage --path DIR")
            }
            None if names.is_empty() => bail!("--path is for storage, as in: run storage --path DIR"),
            None => Ok(IDS
                .into_iter()
                .filter(|id| names.iter().any(|name| id.to_string().starts_with(name)))
                .collect()),
        }
    }

    pub(super) fn run(&self, output: Output) -> anyhow::Result<Exit> {
        let (ids, host) = (self.ids()?, host::describe());
        let minimums = self.minimums.among(&ids)?;
        let volume =
            Volume::of(self.path.context("storage needs --path DIR: a folder on the storage to test")?)?;
        let wanted = self.bytes.unwrap_or(if self.quick { QUICK_SIZE } else { USUAL_SIZE });
        let size = Bytes(wanted.0.next_multiple_of(SECTOR.0));
        volume.ensure_room(size, &host)?;
        let interrupt = Interrupt::listen().context("cannot listen for Ctrl-C")?;
        let mut scratch = Scratch::create(&volume.folder)
            .with_context(|| format!("--path: cannot make a file in {}", volume.folder.display()))?;
        scratch.bypass_the_cache_if_possible();
        let stream = Arc::new(Stream::new(scratch, size));

        let recording =
            Recording::start(self.recording, &host, "storage-", analysis::judge)?.held_to(minimums);
        let device = volume.device(&host);
        let findings = storage::caveats(&volume, &stream, &device.id);
        recording::warn_of(&findings);
        let record_of = |outcome| {
            let mut measurements = Vec::from(storage::measurements(&stream, &device.id, &outcome));
            measurements.retain(|measurement| ids.contains(&measurement.id()));
            let blank = Record::new(vec![host.clone()], vec![device.clone()]);
            Record { measurements, findings: findings.clone(), ..blank }
        };
        let reason = "the run ended before this was finished";
        recording.save(record_of(Err(Failure::new(Status::Skipped, reason))));

        tell(&format!("Writing {size} in {} and reading it back.", volume.folder.display()));
        let on_pass = |count: usize, [write, read]: Pass| {
            // A small file makes thousands of passes.
            if count < 10 || count.is_power_of_two() {
                tell(&format!("[pass {count}] write {}, read {}", size / write, size / read));
            }
        };
        let watch = Watch {
            at_least: self.seconds.unwrap_or_default(),
            timeout: self.timeout,
            interruption: &|| interrupt.failure(),
            on_pass: &on_pass,
        };
        recording.finish(
            record_of(storage::measure(&stream, &watch)),
            output,
            svg::roofline_of,
            terminal::screen,
        )
    }
}
