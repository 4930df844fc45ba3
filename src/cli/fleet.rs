//! `roofmark fleet`: many hosts' records and soaks, compared with each other.

use std::path::PathBuf;

use anyhow::bail;

use super::Exit;
use super::output::{Output, tell};
use super::roll_call::{self, HostlistArgs};
use crate::analysis::fleet::{Digest, Fleet, RollCall};
use crate::domain::record::folders;
use crate::report::terminal;

const EXAMPLES: &str = "Examples:
  roofmark fleet results --hosts 64
  roofmark fleet accepted --hostlist 'gpu-[01-32]' --cordon-list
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
    #[arg(long, value_name = "N", conflicts_with = "hostlist", value_parser = clap::value_parser!(u32).range(1..))]
    hosts: Option<u32>,
    #[command(flatten)]
    hostlist: HostlistArgs,
    /// Print only the list for Slurm's --exclude, and the rest on standard error
    #[arg(long, conflicts_with = "json")]
    exclude_list: bool,
    /// Print only the nodes for `kubectl cordon`, one on each line, and the rest on standard error
    #[arg(long, conflicts_with_all = ["json", "exclude_list"])]
    cordon_list: bool,
}

pub fn run(args: &Args, output: Output) -> anyhow::Result<Exit> {
    let hostlist = args.hostlist.load()?;
    let search = folders::search(&args.sources)?;
    if !search.sources.iter().any(|source| source.path.exists()) {
        bail!(
            "there is no record and no soak at {}. Give files that `roofmark run` saved, or folders that contain them.",
            args.sources[0].display()
        );
    }
    let (digests, damaged) =
        roll_call::read(search, |record, path| Digest::of(&record, &path.display().to_string()));
    if digests.is_empty() && damaged.is_empty() {
        bail!(
            "none of the files is a record. Give files that `roofmark run` saved, or folders that contain them."
        );
    }
    let fleet =
        Fleet::of(&digests, &RollCall { hosts: args.hosts.map(|hosts| hosts as usize), hostlist, damaged });
    let list = match (args.exclude_list, args.cordon_list) {
        (true, _) => Some(format!("{}\n", fleet.exclude)),
        (_, true) => Some(fleet.cordon.iter().flat_map(|host| [host.as_str(), "\n"]).collect()),
        _ => None,
    };
    if list.is_some() {
        tell(&console::strip_ansi_codes(&terminal::fleet(&fleet)));
    }
    output.answer(&fleet, || list.unwrap_or_else(|| terminal::fleet(&fleet)))?;
    Ok(Exit::for_verdict(fleet.verdict, false))
}
