//! `roofmark run storage`: how fast a folder takes a checkpoint and gives it back.

use std::sync::Arc;

use anyhow::{Context, bail};

use super::Args;
use crate::analysis;
use crate::base::units::Bytes;
use crate::cli::Exit;
use crate::cli::output::{Output, tell};
use crate::cli::recording::{self, Recording};
use crate::domain::benchmark::BenchmarkId;
use crate::domain::record::{Failure, Record, Status};
use crate::measure::runner::Interrupt;
use crate::measure::storage::{self, FAMILY, IDS, Pass, SECTOR, Scratch, Stream, Volume, Watch};

const USUAL_SIZE: Bytes = Bytes::gib(4);
const QUICK_SIZE: Bytes = Bytes::gib(1);

pub fn is_asked_for(args: &Args) -> bool {
    args.path.is_some() || args.benchmarks.iter().any(|name| name.to_lowercase().starts_with(FAMILY))
}

fn ids(args: &Args) -> anyhow::Result<Vec<BenchmarkId>> {
    let names: Vec<_> =
        args.benchmarks.iter().map(|name| name.trim_end_matches('/').to_lowercase()).collect();
    match names.iter().find(|name| *name != FAMILY && !IDS.contains(&name.as_str().into())) {
        Some(name) if name.starts_with(FAMILY) => {
            bail!("unknown benchmark {name:?}. Storage has {}.", IDS.map(String::from).join(" and "))
        }
        Some(name) => {
            bail!("{name} takes no --path, and storage must be run separately: run storage --path DIR")
        }
        None if names.is_empty() => bail!("--path is for storage, as in: run storage --path DIR"),
        None => Ok(IDS
            .into_iter()
            .filter(|id| names.iter().any(|name| id.to_string().starts_with(name)))
            .collect()),
    }
}

pub fn run(args: &Args, output: Output) -> anyhow::Result<Exit> {
    let (ids, host) = (ids(args)?, args.host.describe());
    let minimums = args.minimums.among(&ids)?;
    let volume = Volume::of(
        args.path.as_deref().context("storage needs --path DIR: a folder on the storage to test")?,
    )?;
    let wanted = args.bytes.unwrap_or(if args.quick { QUICK_SIZE } else { USUAL_SIZE });
    let size = Bytes(wanted.0.next_multiple_of(SECTOR.0));
    volume.ensure_room(size, &host)?;
    let interrupt = Interrupt::listen().context("cannot listen for Ctrl-C")?;
    let mut scratch = Scratch::create(&volume.folder)
        .with_context(|| format!("--path: cannot make a file in {}", volume.folder.display()))?;
    scratch.bypass_the_cache_if_possible();
    let stream = Arc::new(Stream::new(scratch, size));

    let recording = Recording::start(&args.recording, &host, "storage-", analysis::judge)?.held_to(minimums);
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
        at_least: args.seconds.unwrap_or_default(),
        timeout: args.choice.timeout,
        interruption: &|| interrupt.failure(),
        on_pass: &on_pass,
    };
    recording.finish(record_of(storage::measure(&stream, &watch)), output)
}
