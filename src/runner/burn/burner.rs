//! The worker's side of a soak: GEMM without end, and a sample for each interval.

use std::time::{Instant, SystemTime};

use super::auditor::Auditor;
use super::{Burn, BurnNews};
use crate::backend::{Result, Session};
use crate::record::journal::{Load, Sample, Settings};
use crate::record::{Finding, Severity};
use crate::runner::measure::{Phase, describe_method};
use crate::runner::protocol::Reply;
use crate::runner::sampling::{Sampler, Sampling};
use crate::units::{Flops, Seconds, Watts};

/// The share of the time that checks may take from the load.
const CHECKING_SHARE: f64 = 0.02;
const HEARTBEAT: Seconds = Seconds(0.25);
/// Only its tuning is used.
const TUNING: Sampling =
    Sampling { rest: None, warm_up: Seconds(0.0), at_least: Seconds(1.0), at_most: Seconds(1.0) };

/// Runs until the soak's time is served. `wait_for_others` comes between setting up and the load.
/// `Ok` holds the reason for stopping early on purpose.
pub fn burn(
    session: &mut dyn Session,
    burn: &Burn,
    say: &dyn Fn(Reply),
    wait_for_others: &dyn Fn(),
) -> Result<Option<String>> {
    say(Reply::Progress(Phase::Filling));
    let (case, memory) = burn.case(session)?;
    let staged = case.stage(session)?;
    let kernels = session.prepare(&staged.operation)?;
    let (candidates, heartbeat) = (kernels.len(), || say(Reply::Progress(Phase::Tuning)));
    let mut sampler = Sampler::tune(kernels, staged.rotation, TUNING, &heartbeat)?;
    staged.reset_outputs(session)?;
    let (_, batch) = sampler.one_batch()?;
    say(Reply::Progress(Phase::Checking));
    staged.check.verify(session)?;
    let auditor = Auditor::new(session, &staged)?;

    let mut method = describe_method(sampler.kernel.as_ref(), candidates, &staged);
    method.check += "; then products in turn against the checksum of that one";
    let (id, unit) = (case.benchmark().id(), case.benchmark().unit().into());
    say(Reply::Burning(BurnNews::Loaded(Box::new(Load {
        id,
        unit,
        params: case.params(),
        memory,
        batch,
        method,
    }))));
    wait_for_others();
    Burner { session, burn, say, sampler, auditor, work: case.work().flops, batch, started: Instant::now() }
        .run()
}

struct Burner<'a> {
    session: &'a mut dyn Session,
    burn: &'a Burn,
    say: &'a dyn Fn(Reply),
    sampler: Sampler<'a>,
    auditor: Auditor<'a>,
    /// Of one launch.
    work: Flops,
    batch: Seconds,
    started: Instant,
}

impl Burner<'_> {
    fn now(&self) -> Seconds {
        self.burn.from + self.started.elapsed().into()
    }

    fn run(&mut self) -> Result<Option<String>> {
        let Settings { duration, interval, max_temperature, stop_on_error, .. } = self.burn.settings;
        let mut start = self.burn.from;
        while start < duration {
            // Ends stay on a grid, so that devices report together, and no interval is a sliver.
            let on_grid = Seconds(((start.0 / interval.0 + 0.25).floor() + 1.0) * interval.0);
            let sample = self.interval(start, if on_grid < duration { on_grid } else { duration })?;
            let (wrong, hottest) = (sample.wrong, sample.temperature);
            start = sample.time;
            (self.say)(Reply::Burning(BurnNews::Sampled(Box::new(sample))));
            if let Some((reached, limit)) =
                hottest.zip(max_temperature).filter(|(reached, limit)| reached > limit)
            {
                let message =
                    format!("It reached {reached}, past --max-temperature {limit}, so its load was stopped.");
                let devices = std::slice::from_ref(&self.burn.device);
                (self.say)(Reply::Fault(Finding::new("overheated", Severity::Fail, devices, message)));
                return Ok(Some("it passed --max-temperature".into()));
            }
            if wrong > 0 && stop_on_error {
                return Ok(Some("it gave a wrong result, and --stop-on-error was set".into()));
            }
        }
        Ok(None)
    }

    fn interval(&mut self, start: Seconds, end: Seconds) -> Result<Sample> {
        let mut sample = Sample { device: self.burn.device.clone(), ..Sample::default() };
        let (mut computing, mut last_heartbeat) = (Seconds(0.0), start);
        self.session.start_telemetry(&[0]);
        // One turn at least, so that an interval which a stall has used up still has checked work.
        loop {
            match self.rest() {
                Some(rest) => {
                    std::thread::sleep(Seconds(rest.0.min(end.0 - self.now().0).min(HEARTBEAT.0)).duration())
                }
                None => {
                    let (launches, taken) = self.sampler.one_batch()?;
                    sample.flops.0 += self.work.0 * launches as f64;
                    computing = computing + taken;
                    self.check(&mut sample)?;
                }
            }
            // The first wrong result goes to the journal at once, so that no interruption can lose it.
            let is_news = sample.wrong > 0 && !std::mem::replace(&mut self.auditor.has_found_wrong, true);
            if is_news || self.now() >= end {
                break;
            }
            if self.now() >= last_heartbeat + HEARTBEAT {
                last_heartbeat = self.now();
                (self.say)(Reply::Progress(Phase::Sampling));
            }
        }
        let telemetry = self.session.finish_telemetry();
        let time = self.now();
        let seconds = Seconds(time.0 - start.0);
        while time >= self.burn.settings.duration && self.auditor.unchecked > 0 {
            (self.say)(Reply::Progress(Phase::Checking));
            self.auditor.check_next(self.session, &mut sample)?;
        }
        Ok(Sample {
            time,
            seconds,
            rate: (computing.0 > 0.0).then(|| sample.flops / computing),
            power: telemetry.energy.map(|energy| Watts(energy.0 / seconds.0)),
            energy: telemetry.energy,
            temperature: telemetry.temperature,
            memory_temperature: telemetry.memory_temperature,
            clock: telemetry.clock,
            memory_clock: telemetry.memory_clock,
            throttles: telemetry.throttles,
            corrected_errors: telemetry.corrected_errors,
            uncorrected_errors: telemetry.uncorrected_errors,
            contention: telemetry.contention,
            ..sample
        })
    }

    /// After a batch: as many products as the time allows, and one in each interval at least.
    fn check(&mut self, sample: &mut Sample) -> Result<()> {
        self.auditor.unchecked = self.auditor.staged.outputs.len();
        let earned = Seconds::from(self.started.elapsed()) * CHECKING_SHARE;
        // Time saved up during a pause must not be spent all at once.
        let allowance = Seconds(earned.0.min((self.auditor.spent + HEARTBEAT).0));
        while self.auditor.unchecked > 0 && (self.auditor.spent < allowance || sample.checked == 0) {
            self.auditor.check_next(self.session, sample)?;
        }
        Ok(())
    }

    /// How long a pulsed load is yet to rest. The phase is the wall clock's, which keeps the devices
    /// of a whole rack in step; setting that clock only shifts it.
    fn rest(&self) -> Option<Seconds> {
        let period = self.burn.settings.pulse?.0;
        let phase = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64() % period;
        // A batch that would mostly fall into the rest is not begun.
        let last_start = period / 2.0 - self.batch.0.min(period / 4.0) / 2.0;
        (phase > last_start).then_some(Seconds(period - phase))
    }
}
