//! Runs the levels that a plan calls for, and keeps the record of them.

use std::sync::Arc;

use super::load::{self, Load, Outcome};
use super::search::{Plan, Step};
use super::{Address, Bound, Failure, Meter, Session};
use crate::base::units::{Joules, Seconds};
use crate::domain::finding::Code;
use crate::domain::record::inference::{Inference, Level};
use crate::domain::record::{Device, Finding, Host, Record, Severity};
use crate::domain::spec::Spec;
use crate::measure::runner::Interrupt;

/// The record of a server that has not been measured yet. `here` is the machine that sends the load.
pub fn empty_record(address: &Address, here: &Host, chips: u32, spec: Option<&Spec>) -> Record {
    let elsewhere = || Host { name: address.host().into(), ..Host::default() };
    let host = if address.is_this_machine() { here.clone() } else { elsewhere() };
    let chip = |number| {
        let mut device = Device {
            id: format!("server:{number}"),
            host: Some(host.name.clone()),
            name: spec.map_or_else(|| format!("{}:{}", host.name, address.port()), |spec| spec.name.clone()),
            ..Device::default()
        };
        if spec.is_some() {
            device.attach_sheet(spec);
        }
        device
    };
    let devices = (0..chips).map(chip).collect();
    Record::new(vec![host], devices)
}

pub struct LoadTest<'a> {
    pub inference: Inference,
    pub findings: Vec<Finding>,
    pub window: Seconds,
    pub meter: Option<Meter>,
    pub bound: Option<Bound>,
    pub interrupt: &'a Interrupt,
}

impl LoadTest<'_> {
    /// Calls `on_level` after each level, so that it can be shown and saved.
    pub fn run(&mut self, session: Session, plan: &Plan, mut on_level: impl FnMut(&Self, &Level)) {
        let inference = &mut self.inference;
        inference.url = session.server.address.url(session.template.api.path()).into();
        inference.served_model.clone_from(&session.template.model);
        if inference.model.is_empty() {
            inference.model.clone_from(&session.template.model);
        }
        (inference.prompt_words, inference.power_source) =
            (session.words, self.meter.as_ref().map(Meter::source));
        let session = Arc::new(session);
        while let Some(step) = plan.next(&self.inference.levels) {
            let outcome =
                match load::run(&session, self.load(step, &session), self.meter.as_ref(), self.interrupt) {
                    Ok(Some(outcome)) => outcome,
                    Ok(None) => return,
                    Err(failure) => return self.give_up(&failure),
                };
            let level = self.level(step, outcome);
            self.inference.levels.push(level.clone());
            on_level(self, &level);
            if level.sla_ttft.is_none()
                && let Err(failure) = session.check(self.interrupt)
            {
                return self.give_up(&failure);
            }
        }
        self.inference.finished = true;
    }

    pub fn give_up(&mut self, failure: &Failure) {
        let message = match self.inference.levels.last() {
            Some(level) => {
                format!("After the level of {}, even a lone request fails: {failure}.", level.concurrency)
            }
            None => format!("Nothing could be measured: {failure}."),
        };
        self.findings.push(Finding::new(Code::ServerFailed, Severity::Incomplete, &[], message));
    }

    fn load(&self, step: Step, session: &Session) -> Load {
        let lighter = self.inference.curve().into_iter().rfind(|level| level.concurrency <= step.users);
        let ramp = lighter.and_then(|level| level.end_to_end).map_or(session.lone_answer, |times| times.p50);
        let window = self.window * Level::stretch(step.is_confirming);
        Load { users: step.users, ramp, window }
    }

    fn level(&mut self, step: Step, Outcome { stats, window, client, power }: Outcome) -> Level {
        let Inference { sla, chips, ref price, .. } = self.inference;
        let mut level = stats.level(sla, window, chips);
        (level.concurrency, level.confirming, level.client) = (step.users, step.is_confirming, client);
        let rate = level.output_rate;
        level.bound = self.bound.as_ref().and_then(|bound| bound.on(&level));
        level.share_of_bound = level.bound.map(|bound| rate / bound);
        level.cost_per_million_tokens = price.as_ref().and_then(|price| price.per_million_tokens(rate));
        match power {
            Some(Ok(power)) => {
                level.power = Some(power);
                level.joules_per_token =
                    (rate.0 > 0.0).then(|| Joules(power.0 / (rate.0 * f64::from(chips))));
            }
            Some(Err(why)) if self.findings.iter().all(|finding| finding.code != Code::MeterFailed) => {
                let message = format!("The power at the level of {} is unknown: {why}.", step.users);
                self.findings.push(Finding::new(Code::MeterFailed, Severity::Warn, &[], message));
            }
            _ => {}
        }
        level
    }
}
