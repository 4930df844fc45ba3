//! `roofmark inspect`: check a node, or a copy of its files, without loading it.

use std::path::PathBuf;

use anyhow::ensure;

use super::output::Output;
use super::recording::{self, Recording};
use super::{Exit, choice, node, values};
use crate::analysis::inspection;
use crate::base::units::Seconds;
use crate::device::host::kernel_log::KernelLog;
use crate::device::host::{NodeFiles, pci};
use crate::device::vendor;
use crate::domain::record::{Finding, Host, Record, Verdict, attributed};
use crate::measure::inspect::{Inspection, Purpose, Subject};
use crate::measure::runner::{self, Interrupt, Workers};
use crate::report::health_check;

const EXAMPLES: &str = "Examples:
  roofmark inspect
  roofmark inspect --expect 8xh100-sxm --expect-nics 8x400Gb/s
  roofmark inspect --kernel-log dmesg.txt
  roofmark inspect --health-check";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Check this copy of a node's sys, proc and var/log, and not this machine
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,
    /// Check this output of dmesg or journalctl, gzipped or not, and not this machine; may be repeated
    #[arg(long, value_name = "FILE", num_args = 1..)]
    kernel_log: Vec<PathBuf>,
    /// Fail unless the machine has these chips, unpartitioned and at full power, as in 8xh100-sxm
    #[arg(long, value_name = "[Nx]SPEC")]
    expect: Option<String>,
    #[command(flatten)]
    node: node::Args,
    #[command(flatten)]
    host: choice::HostArgs,
    /// Print one short line, save nothing, and exit with status 1 on `fail` and otherwise 0
    #[arg(long, conflicts_with_all = ["json", "out", "strict"])]
    health_check: bool,
    /// How long to wait for a driver
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = values::time, allow_hyphen_values = true)]
    timeout: Seconds,
    #[command(flatten)]
    recording: recording::Args,
}

pub fn run(args: &Args, output: Output) -> anyhow::Result<Exit> {
    let expectation = args.expect.as_deref().map(choice::expectation).transpose()?;
    let is_live = args.root.is_none() && args.kernel_log.is_empty();
    let files = if is_live { Some(NodeFiles::here()) } else { args.root.as_deref().map(NodeFiles::copy) };
    if let Some(root) = &args.root {
        ensure!(
            root.is_dir(),
            "--root: {} is not a folder. Unpack the copy, and name the folder that has sys",
            root.display()
        );
    }
    let logs = Some(&args.kernel_log).filter(|logs| !logs.is_empty());
    let log = logs.map(|logs| KernelLog::from_files(logs, vendor::parse_log)).transpose()?;
    let name = files.as_ref().and_then(|files| files.read("proc/sys/kernel/hostname"));
    let host = if is_live {
        args.host.describe()
    } else {
        Host { name: args.host.host.clone().or(name).unwrap_or("copy".into()), ..Host::default() }
    };
    args.recording.spare(&args.kernel_log, &host)?;
    let recording =
        (!args.health_check).then(|| Recording::start(&args.recording, &host, "inspect-", inspection::judge));
    let recording = recording.transpose()?;

    let (devices, findings) = match is_live {
        true => runner::list(
            &host.name,
            &Workers { interrupt: Interrupt::listen()?, libraries: Vec::new(), timeout: args.timeout },
        ),
        false => Default::default(),
    };
    let mut findings = attributed(&devices, findings);
    match expectation {
        Some(expectation) if is_live && !findings_hide_devices(&findings) => {
            findings.extend(expectation.findings(&devices))
        }
        Some(expectation) => {
            let bus = files.iter().flat_map(pci::tree).filter_map(|folder| pci::PciDevice::read(&folder));
            findings.push(expectation.on_bus(&Vec::from_iter(bus.map(|device| device.id()))));
        }
        None => {}
    }
    let (expected_nics, purpose, timeout) = (args.node.expect_nics, Purpose::Inspection, args.timeout);
    let inspected =
        Inspection::of(Subject { files, log, devices: devices.clone(), expected_nics, purpose, timeout });
    let raw = inspected.add_to(Record { passive: true, findings, ..Record::new(vec![host], devices) });
    let Some(recording) = recording else {
        let record = inspection::judge(raw);
        output.answer(&record, || health_check::line(&record))?;
        return Ok(if record.verdict == Verdict::Fail { Exit::Fail } else { Exit::Done });
    };
    recording.finish(raw, output)
}

/// A driver that cannot be asked lists no GPU, which does not show that there is none.
fn findings_hide_devices(findings: &[Finding]) -> bool {
    findings
        .iter()
        .any(|finding| finding.devices.is_empty() && finding.severity.verdict() == Verdict::Incomplete)
}
