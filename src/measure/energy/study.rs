//! The order of an energy run: idling, every benchmark, and then each power limit in turn.

use anyhow::Context;

use super::limits::BorrowedLimits;
use super::{Meters, Work};
use crate::base::units::{Watts, counted};
use crate::device::backend::DeviceInfo;
use crate::domain::record::energy::{Energy, PowerSweep};
use crate::domain::record::{Finding, Record, Status};
use crate::measure::runner::{Observer, Results, RunOptions, Schedule, Workers};

/// Shows and saves a study as it goes.
pub trait Recorder: Observer {
    fn warn_of(&self, findings: &[Finding]);

    /// Carries out the schedule. `whole` makes the record to save out of the results so far.
    fn measure(
        &self,
        schedule: &Schedule,
        workers: &Workers,
        results: &mut Results,
        whole: &dyn Fn(&Results) -> Record,
    );
}

pub struct Study<'a> {
    pub recorder: &'a dyn Recorder,
    pub workers: &'a Workers,
    pub work: Work,
    /// All that is finished, not yet judged.
    pub record: Record,
}

impl Study<'_> {
    /// With no `limits`, there is no sweep.
    pub fn carry_out(
        &mut self,
        meters: Meters,
        limits: &[Watts],
        overhead: Option<Watts>,
    ) -> anyhow::Result<()> {
        let (devices, mut limits) = (meters.devices(), limits.to_vec());
        limits.sort_by(|left, right| right.0.total_cmp(&left.0));
        limits.dedup();
        let survey = self.work.survey(&devices)?;
        let borrowed =
            (!limits.is_empty()).then(|| BorrowedLimits::take(&devices, &limits, self.work.timeout));
        let borrowed = borrowed.transpose().context("--power-limits")?;
        let sweep = borrowed.as_ref().map(|_| PowerSweep {
            devices: devices.iter().map(|info| info.device.id.clone()).collect(),
            limits: limits.clone(),
            overhead,
            ..PowerSweep::default()
        });
        self.record.energy = Some(Energy { sweep, ..Energy::default() });
        self.recorder.warn_of(&self.record.findings);
        self.recorder.save(self.record.clone());

        self.recorder.tell(&format!("Measuring idle power for {}", self.work.window));
        let (idle, faults) = meters.idle(self.work.window, self.workers);
        self.record.energy.get_or_insert_default().idle = idle;
        self.record.findings.extend(faults);
        self.measure(survey, |_| None);

        let Some(mut borrowed) = borrowed else { return Ok(()) };
        let swept = self.sweep(devices, &limits, &borrowed);
        let failures = borrowed.restore();
        self.recorder.warn_of(&failures);
        if let Some(sweep) = &mut self.record.energy.get_or_insert_default().sweep {
            sweep.restored = failures.is_empty();
        }
        self.record.findings.extend(failures);
        swept
    }

    fn sweep(
        &mut self,
        mut devices: Vec<DeviceInfo>,
        limits: &[Watts],
        borrowed: &BorrowedLimits,
    ) -> anyhow::Result<()> {
        // The original limit comes again, so that the point which all are held against is as warm as they.
        for limit in std::iter::once(None).chain(limits.iter().copied().map(Some)) {
            if self.workers.interrupt.signal().is_some() {
                break;
            }
            devices.retain(|info| self.is_sound(&info.device.id));
            let mut ready = devices.clone();
            if let Some(limit) = limit {
                ready.retain(|DeviceInfo { device, .. }| {
                    let mut set =
                        || borrowed.set(&device.id, limit).map_err(|why| self.record.findings.push(why));
                    device.original_limit() != Some(limit) && set().is_ok()
                });
            }
            if !ready.is_empty() {
                let name = limit.map_or("the original limit".into(), |limit| limit.to_string());
                self.recorder.tell(&format!("Measuring {} at {name}", counted(ready.len(), "GPU")));
                let original =
                    |id: &str| ready.iter().find(|info| info.device.id == id)?.device.original_limit();
                self.measure(self.work.sweep_step(&ready)?, |id| limit.or_else(|| original(id)));
            }
        }
        Ok(())
    }

    /// A device that has hung or erred in the sweep is not pushed further.
    fn is_sound(&self, id: &String) -> bool {
        let swept =
            self.record.measurements.iter().filter(|result| result.case.conditions.power_limit.is_some());
        swept.filter(|result| result.devices.contains(id)).all(|result| result.status == Status::Ok)
    }

    fn measure(
        &mut self,
        (options, schedule): (RunOptions, Schedule),
        limit_of: impl Fn(&str) -> Option<Watts>,
    ) {
        let mut results =
            Results::new(Record::new(Vec::new(), self.record.devices.clone()), &options, &schedule);
        let whole = |results: &Results| Work::joined(&self.record, results.snapshot(), &limit_of);
        self.recorder.measure(&schedule, self.workers, &mut results, &whole);
        self.record = whole(&results);
    }
}
