//! `roofmark energy`: idle power, joules per unit of work and, if asked for, a sweep of the limit.

use super::output::Output;
use super::recording::{self, Recording, warn_of};
use super::{Exit, choice, values};
use crate::analysis::energy::judge;
use crate::base::units::{Seconds, Watts};
use crate::device::host;
use crate::device::telemetry::SHORTEST_COUNTED;
use crate::domain::record::{Finding, Record};
use crate::measure::energy::{Meters, Recorder, Study, Work};
use crate::measure::runner::{Results, Schedule, Workers};
use crate::report::{svg, terminal};

const EXAMPLES: &str = "Examples:
  roofmark energy
  sudo roofmark energy --power-limits 300W,400W,500W,600W
  sudo roofmark energy --device cuda:0 --power-limits 450W,550W,650W \\
      --overhead 500W";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Measure idle power and each benchmark for this long, at least 2s
    #[arg(long, value_name = "S", default_value = "10s", value_parser = window, allow_hyphen_values = true)]
    seconds: Seconds,
    /// Test each GPU at these power limits, as in 400W,500W, recommend the best, and restore the original; needs root
    #[arg(long, value_name = "W,W,...", value_delimiter = ',', value_parser = limit, allow_hyphen_values = true)]
    power_limits: Vec<Watts>,
    /// Each GPU's share of the power of hosts, network and cooling, as in 350W [default: half its default limit]
    #[arg(long, value_name = "W", requires = "power_limits", value_parser = values::power, allow_hyphen_values = true)]
    overhead: Option<Watts>,
    #[command(flatten)]
    recording: recording::Args,
    #[command(flatten)]
    choice: choice::Args,
}

fn window(text: &str) -> Result<Seconds, String> {
    let too_short = || format!("an energy counter needs {SHORTEST_COUNTED} at least");
    Some(values::time(text)?).filter(|time| *time >= SHORTEST_COUNTED).ok_or_else(too_short)
}

/// In whole watts, which a driver gives back as they were set.
fn limit(text: &str) -> Result<Watts, String> {
    let watts = Watts(values::power(text)?.0.round());
    if watts.0 > 0.0 { Ok(watts) } else { Err("a limit is 1 W at least, as in 400W,500W".into()) }
}

pub fn run(args: &Args, output: Output) -> anyhow::Result<Exit> {
    let (choice, host) = (args.choice.load()?, host::describe());
    let recording = Recording::start(&args.recording, &host, "energy-", judge)?;
    let work = Work { window: args.seconds, timeout: args.choice.timeout, host_memory: host.memory };
    let chosen = choice.chosen(&host)?;
    let (meters, unmetered) = Meters::find(&chosen.devices, &choice.workers);
    let record = Record {
        findings: [chosen.findings, unmetered].concat(),
        ..Record::new(vec![host], choice::devices_of(&chosen.devices))
    };
    let mut study = Study { recorder: &recording, workers: &choice.workers, work, record };
    if !meters.devices().is_empty() {
        study.carry_out(meters, &args.power_limits, args.overhead)?;
    }
    let record = study.record;
    recording.finish_with(record, output, svg::energy, terminal::energy)
}

impl Recorder for Recording<'_> {
    fn warn_of(&self, findings: &[Finding]) {
        warn_of(findings);
    }

    fn measure(
        &self,
        plan: &Schedule,
        workers: &Workers,
        results: &mut Results,
        whole: &dyn Fn(&Results) -> Record,
    ) {
        Recording::measure(self, plan, workers, results, whole);
    }
}
