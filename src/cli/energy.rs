//! `roofmark energy`: idle power, joules per unit of work and, if asked for, a sweep of the limit.

use anyhow::Context;

use super::output::{Output, tell};
use super::recording::{self, Recording, warn_of};
use super::{Exit, choice, values};
use crate::analysis::energy::judge;
use crate::backend::Found;
use crate::energy::{BorrowedLimits, Meters, Work};
use crate::host;
use crate::record::energy::{Energy, PowerSweep};
use crate::record::{Record, Status};
use crate::report::{svg, terminal};
use crate::runner::{Order, Plan, Results, Workers};
use crate::telemetry::SHORTEST_COUNTED;
use crate::units::{Seconds, Watts, counted};

const EXAMPLES: &str = "Examples:
  roofmark energy
  sudo roofmark energy --power-limits 300W,400W,500W,600W
  sudo roofmark energy --device cuda:0 --power-limits 450W,550W,650W \\
      --overhead 500W";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Measure idling and each benchmark for this long, 2s at least
    #[arg(long, value_name = "S", default_value = "10s", value_parser = window, allow_hyphen_values = true)]
    seconds: Seconds,
    /// Set each GPU to these limits in turn, as in 400W,500W, recommend some, and restore the original; needs root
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
    let (meters, unmetered) = Meters::find(&chosen.found, &choice.workers);
    let record = Record {
        findings: [chosen.findings, unmetered].concat(),
        ..Record::new(vec![host], choice::devices_of(&chosen.found))
    };
    let mut study = Study { recording: &recording, workers: &choice.workers, work, record };
    if !meters.devices().is_empty() {
        study.carry_out(args, meters)?;
    }
    let record = study.record;
    recording.finish(record, output, svg::energy, terminal::energy)
}

struct Study<'a> {
    recording: &'a Recording<'a>,
    workers: &'a Workers,
    work: Work,
    /// All that is finished, not yet judged.
    record: Record,
}

impl Study<'_> {
    fn carry_out(&mut self, args: &Args, meters: Meters) -> anyhow::Result<()> {
        let (devices, mut limits) = (meters.devices(), args.power_limits.clone());
        limits.sort_by(|left, right| right.0.total_cmp(&left.0));
        limits.dedup();
        let survey = self.work.survey(&devices)?;
        let borrowed =
            (!limits.is_empty()).then(|| BorrowedLimits::take(&devices, &limits, self.work.timeout));
        let borrowed = borrowed.transpose().context("--power-limits")?;
        let sweep = borrowed.as_ref().map(|_| PowerSweep {
            devices: devices.iter().map(|found| found.device.id.clone()).collect(),
            limits: limits.clone(),
            overhead: args.overhead,
            ..PowerSweep::default()
        });
        self.record.energy = Some(Energy { sweep, ..Energy::default() });
        warn_of(&self.record.findings);
        self.recording.save(self.record.clone());

        tell(&format!("Measuring idle power for {}", args.seconds));
        let (idle, faults) = meters.idle(args.seconds, self.workers);
        self.record.energy.get_or_insert_default().idle = idle;
        self.record.findings.extend(faults);
        self.measure(survey, |_| None);

        let Some(mut borrowed) = borrowed else { return Ok(()) };
        let swept = self.sweep(devices, &limits, &borrowed);
        let failures = borrowed.restore();
        warn_of(&failures);
        if let Some(sweep) = &mut self.record.energy.get_or_insert_default().sweep {
            sweep.restored = failures.is_empty();
        }
        self.record.findings.extend(failures);
        swept
    }

    fn sweep(
        &mut self,
        mut devices: Vec<Found>,
        limits: &[Watts],
        borrowed: &BorrowedLimits,
    ) -> anyhow::Result<()> {
        // The original limit comes again, so that the point which all are held against is as warm as they.
        for limit in std::iter::once(None).chain(limits.iter().copied().map(Some)) {
            if self.workers.interrupt.signal().is_some() {
                break;
            }
            devices.retain(|found| self.is_sound(&found.device.id));
            let mut ready = devices.clone();
            if let Some(limit) = limit {
                ready.retain(|Found { device, .. }| {
                    let mut set =
                        || borrowed.set(&device.id, limit).map_err(|why| self.record.findings.push(why));
                    device.original_limit() != Some(limit) && set().is_ok()
                });
            }
            if !ready.is_empty() {
                let name = limit.map_or("the original limit".into(), |limit| limit.to_string());
                tell(&format!("Measuring {} at {name}", counted(ready.len(), "GPU")));
                let original =
                    |id: &str| ready.iter().find(|found| found.device.id == id)?.device.original_limit();
                self.measure(self.work.sweep_step(&ready)?, |id| limit.or_else(|| original(id)));
            }
        }
        Ok(())
    }

    /// A device that has hung or erred in the sweep is not pushed further.
    fn is_sound(&self, id: &String) -> bool {
        let swept = self.record.measurements.iter().filter(|result| result.params.power_limit.is_some());
        swept.filter(|result| result.devices.contains(id)).all(|result| result.status == Status::Ok)
    }

    fn measure(&mut self, (order, plan): (Order, Plan), limit_of: impl Fn(&str) -> Option<Watts>) {
        let mut results = Results::new(Record::new(Vec::new(), self.record.devices.clone()), &order, &plan);
        let whole = |results: &Results| Work::joined(&self.record, results.snapshot(), &limit_of);
        self.recording.measure(&plan, self.workers, &mut results, whole);
        self.record = whole(&results);
    }
}
