//! `roofmark soak`: start or resume a long burn, and sum it up.

mod live;
mod load;
mod watch;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, bail, ensure};

use super::Exit;
use super::choice::{self, Loaded};
use super::output::{Output, tell};
use super::sources::tally_of;
use crate::analysis::soak::Tally;
use crate::backend::Found;
use crate::destination::{self, Destination};
use crate::host;
use crate::record::journal::{self, Folder, Header, Writer};
use crate::record::{Finding, Host, Severity};
use crate::report::{prometheus, svg, terminal, text};
use crate::soak;
use crate::telemetry::meter;
use crate::units::Seconds;
use live::Live;
use load::Load;
use watch::Watch;

const EXAMPLES: &str = "Examples:
  roofmark soak --out burn-in
  roofmark soak --duration 2h --power-command 'ipmitool dcmi power reading' \\
      --out metered
  roofmark soak --resume-or-start --out /shared/soak/{host}
  roofmark soak --duration 10min --pulse 10s --metrics 9400 --out pulsed
  roofmark soak --resume burn-in";

const LONGEST_UNWATCHED: Seconds = Seconds(10.0);

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The folder for the journal and the results; {host} becomes the host's name
    #[arg(long, value_name = "DIR", required_unless_present = "resume")]
    out: Option<PathBuf>,
    /// Serve the rest of the soak in this folder, on the same devices and with the same settings
    #[arg(long, value_name = "DIR", conflicts_with_all = ["out", "resume_or_start", "name", "duration", "interval", "power_command", "max_temperature", "pulse", "throttle_tolerance", "stop_on_error", "shape", "memory", "backend", "devices", "spec", "expect"])]
    resume: Option<PathBuf>,
    /// Resume the soak in --out if there is one, so that a requeued job can use one command
    #[arg(long)]
    resume_or_start: bool,
    /// Serve Prometheus metrics, as in 9400 for loopback only, or 0.0.0.0:9400
    #[arg(long, value_name = "ADDR")]
    metrics: Option<String>,
    /// A name for this soak in plots and comparisons
    #[arg(long)]
    name: Option<String>,
    /// Exit with status 1 on `warn` too
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    load: Load,
    #[command(flatten)]
    choice: choice::Args,
}

/// A soak that is ready to go on.
struct Ready {
    tally: Tally,
    devices: Vec<Found>,
    /// About a resumed soak's devices.
    findings: Vec<Finding>,
}

pub fn run(args: &Args, output: Output) -> anyhow::Result<Exit> {
    let (host, mut choice) = (host::describe(), args.choice.load()?);
    choice.workers.interrupt.outlive_the_terminal();
    let path = destination::with_host(
        args.resume.as_deref().or(args.out.as_deref()).unwrap_or(Path::new("")),
        &host.name,
    );
    let shown = path.display();
    ensure!(
        args.resume.is_none() || path.join(journal::FILE_NAME).exists(),
        "there is no soak in {shown} to resume; start one with --out"
    );
    let folder = Folder::hold(&path)?;
    let is_new = !folder.has_journal();
    let Ready { tally, devices, findings } = match is_new {
        true => start(args, &choice, &host)?,
        false if args.resume.is_some() || args.resume_or_start => resume(&folder, &choice, &host)?,
        false => bail!(
            "{shown} holds a soak already. Carry on with `roofmark soak --resume {shown}`, or name another folder"
        ),
    };
    let settings = tally.header.settings.clone();
    let live = Arc::new(Live::new(tally));
    if let Some(address) = args.metrics.as_deref().filter(|_| !devices.is_empty()) {
        let live = live.clone();
        let address = soak::serve_metrics(address, move || prometheus::soak(&live.lock().view()))?;
        tell(&format!("Metrics: http://{address}/metrics"));
    }
    // With no device there is no soak, and nothing to keep a later attempt from starting one.
    if !devices.is_empty() {
        if is_new {
            folder.start_journal(&live.lock().header)?;
        }
        let watch = Watch::start(live.clone());
        let served = Writer::open(&folder).and_then(|mut journal| {
            soak::soak(&mut journal, settings, &*live, &devices, findings, &choice.workers)
        });
        drop(watch);
        if let Err(error) = served {
            tell(&format!(
                "error: the journal in {shown} cannot be written: {error}. Make room, and then resume the soak."
            ));
        }
    }
    let record = live.lock().record(false);
    let places = if folder.has_journal() { save(&folder, &record, &host) } else { Ok(String::new()) };
    // The journal has it all, so the verdict stands whatever becomes of these.
    let places = places.unwrap_or_else(|error| text::paragraph("not saved: ", &format!("{error:#}")));
    if let Err(error) =
        output.answer(&record, || terminal::screen(&record) + &places + &terminal::closing_line(&record))
    {
        tell(&format!("error: {error:#}"));
    }
    Ok(Exit::for_verdict(record.verdict, args.strict))
}

fn start(args: &Args, choice: &Loaded, host: &Host) -> anyhow::Result<Ready> {
    let settings = args.load.settings();
    ensure!(
        settings.max_temperature.is_none() || settings.interval <= LONGEST_UNWATCHED,
        "--max-temperature acts at the end of each interval; give an --interval of {LONGEST_UNWATCHED} or less"
    );
    if let Some(command) = &settings.power_command {
        let reading = meter::read(command, meter::TIMEOUT, &|| choice.workers.interrupt.signal().is_some());
        // A meter that is down now may be back later, and is no reason to lose two days.
        if let Err(problem) = reading {
            tell(&format!("warning: --power-command gives no reading: {problem}"));
        }
    }
    let chosen = choice.chosen(host)?;
    soak::ensure_room(&chosen.found, &settings)?;
    let header = Header {
        format: journal::FORMAT.into(),
        version: journal::VERSION,
        name: args.name.clone(),
        roofmark_version: env!("CARGO_PKG_VERSION").into(),
        command: super::recording::command_line(),
        host: host.clone(),
        devices: choice::devices_of(&chosen.found),
        settings,
        findings: chosen.findings,
    };
    Ok(Ready { tally: Tally::new(header), devices: chosen.found, findings: Vec::new() })
}

fn resume(folder: &Folder, choice: &Loaded, host: &Host) -> anyhow::Result<Ready> {
    let tally = tally_of(folder.path())?;
    if tally.is_served() {
        return Ok(Ready { tally, devices: Vec::new(), findings: Vec::new() });
    }
    tell(&format!(
        "Resuming after {} of {}, with the settings in the journal.",
        tally.served(),
        tally.header.settings.duration
    ));
    let present = choice.discover_anew(&soak::choice_of(&tally.header), host);
    let (devices, findings) = soak::same_devices(&tally.header, host, &present).with_context(|| {
        let troubles = present.findings.iter().filter(|finding| finding.severity >= Severity::Incomplete);
        troubles.fold("cannot resume".to_owned(), |text, finding| format!("{text} ({})", finding.message))
    })?;
    Ok(Ready { tally, devices, findings })
}

fn save(folder: &Folder, record: &crate::record::Record, host: &Host) -> anyhow::Result<String> {
    let destination = Destination::for_record(Some(&folder.path().join("soak.json")), &host.name, "")?;
    super::recording::save_all(&destination, record, &svg::plot_of(record))?;
    Ok(super::recording::places(&destination))
}
