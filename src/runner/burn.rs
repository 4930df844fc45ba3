//! A soak's load on one device: GEMM without end, checked all along.

use std::time::{Instant, SystemTime};

use serde::{Deserialize, Serialize};

use super::measure::{Failure, Phase, describe_method};
use super::plan::Target;
use super::process::{Link, News, Workers};
use super::protocol::{Reply, Request};
use super::sampling::{Sampler, Sampling};
use super::{pace, shapes};
use crate::backend::{Accumulated, Error, Found, Result, Session, Shape};
use crate::bench::{Case, GemmCase, Staged};
use crate::record::journal::{Load, Sample, Settings};
use crate::record::{DeviceKind, Finding, Severity};
use crate::units::{Bytes, Flops, Precision, Seconds, Watts};

/// The share of the time that checks may take from the load.
const CHECKING_SHARE: f64 = 0.02;
const MOST_COPIES: u64 = 8192;
const HEARTBEAT: Seconds = Seconds(0.25);
/// Only its tuning is used.
const TUNING: Sampling =
    Sampling { rest: None, warm_up: Seconds(0.0), at_least: Seconds(1.0), at_most: Seconds(1.0) };

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Burn {
    pub device: String,
    /// The first that the device has is used.
    pub precisions: Vec<Precision>,
    pub shape: Shape,
    /// What the operands' copies may add up to.
    pub memory: Bytes,
    /// The time that the soak has served already.
    pub from: Seconds,
    pub settings: Settings,
}

/// What a worker says during a soak.
#[derive(Debug, Serialize, Deserialize)]
pub enum BurnNews {
    Loaded(Box<Load>),
    Sampled(Box<Sample>),
}

impl Burn {
    pub fn new(found: &Found, settings: &Settings, from: Seconds) -> Self {
        let is_accelerator = found.device.kind == DeviceKind::Accelerator;
        let precisions = match found.device.kind {
            DeviceKind::Cpu => vec![Precision::Fp32],
            _ => vec![Precision::Bf16, Precision::Fp16, Precision::Fp32],
        };
        let usual =
            || Shape::cube(shapes::usual_side(found, found.profile.heats_with.unwrap_or(Precision::Fp32)));
        let capacity = found.profile.memory_capacity;
        let all_memory = match found.profile.heats_with {
            _ if !is_accelerator => Bytes(0),
            // A vendor's library loads its kernels late, and needs room for them.
            Some(_) => capacity / 100 * 96,
            None => capacity,
        };
        Self {
            device: found.device.id.clone(),
            precisions,
            shape: settings.shape.map_or_else(usual, |[m, n, k]| Shape { m, n, k }),
            memory: settings.memory.unwrap_or(all_memory),
            from,
            settings: settings.clone(),
        }
    }

    /// One launch in the widest of its precisions, for limits of time and memory.
    pub fn one_launch(&self) -> Case {
        Case::Gemm(GemmCase { precision: Precision::Fp32, shape: self.shape, copies: 1 })
    }

    /// With as many copies as the memory holds, and what they take.
    pub fn sized(&self, precision: Precision, output: Accumulated) -> (Case, Bytes) {
        let set =
            self.shape.operand_sizes(precision, output).into_iter().fold(Bytes(0), |sum, size| sum + size);
        let copies = (self.memory.0 / set.0).clamp(1, MOST_COPIES);
        (Case::Gemm(GemmCase { precision, shape: self.shape, copies }), set * copies)
    }

    fn case(&self, session: &mut dyn Session) -> Result<(Case, Bytes)> {
        for &precision in &self.precisions {
            match session.gemm_output(precision) {
                Err(Error::Unsupported(_)) => continue,
                output => return Ok(self.sized(precision, output?)),
            }
        }
        Err(Error::Unsupported("the device has no GEMM to soak with".into()))
    }
}

/// The supervisor's side of [`burn`].
pub fn keep_burning(
    found: &Found,
    burn: Burn,
    workers: &Workers,
    on_news: &mut dyn FnMut(News),
) -> std::result::Result<Option<String>, Failure> {
    let patience = pace::patience(workers.timeout, &burn.one_launch(), &found.profile);
    Link::new(&Target::of(&[found]), workers).ask(
        &Request::Burn(Box::new(burn)),
        patience,
        on_news,
        |reply| match reply {
            Reply::Burned(outcome) => Some(outcome),
            _ => None,
        },
    )
}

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

/// Every copy of the operands is the same, so every product must have the same bits.
struct Auditor<'a> {
    staged: &'a Staged,
    checksum: u32,
    next: usize,
    /// The products that the latest batch wrote and no check has seen.
    unchecked: usize,
    has_found_wrong: bool,
    spent: Seconds,
}

impl<'a> Auditor<'a> {
    /// The first product must just have been checked against the host.
    fn new(session: &mut dyn Session, staged: &'a Staged) -> Result<Self> {
        let first = &staged.outputs[0];
        Ok(Self {
            staged,
            checksum: session.checksum(first.buffer, first.size.0 / 4)?,
            next: 0,
            unchecked: 0,
            has_found_wrong: false,
            spent: Seconds(0.0),
        })
    }

    /// Checks the next product, and poisons it so that the next check needs new work to pass.
    fn check_next(&mut self, session: &mut dyn Session, sample: &mut Sample) -> Result<()> {
        let (started, output) = (Instant::now(), &self.staged.outputs[self.next]);
        sample.checked += 1;
        sample.wrong += u64::from(session.checksum(output.buffer, output.size.0 / 4)? != self.checksum);
        session.fill(output.buffer, &output.before)?;
        self.unchecked -= 1;
        self.next = (self.next + 1) % self.staged.outputs.len();
        self.spent = self.spent + started.elapsed().into();
        Ok(())
    }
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
