//! Other tools' output as a record. Each file is read once, a line at a time.

mod babelstream;
mod bandwidth_test;
mod builder;
mod collective;
mod context;
mod devices;
pub mod failures;
mod formats;
mod google;
mod gpu_burn;
mod json;
mod mamf;
mod nccl;
mod nvbandwidth;
mod osu;
mod stream;
pub mod training;
mod words;

use std::path::PathBuf;

use anyhow::{bail, ensure};

pub use collective::collective_in;
pub use formats::KNOWN_FORMATS;

use crate::base::text::log_lines::LogLines;
use crate::domain::benchmark::BenchmarkId;
use crate::domain::record::{Finding, Record, attributed};
use crate::domain::spec::Spec;
use context::Context;

/// What the user adds to what the logs say.
#[derive(Clone, Default)]
pub struct Given {
    pub spec: Option<Spec>,
    /// A collective or a GEMM, which a log may fail to name.
    pub benchmark: Option<BenchmarkId>,
    pub ranks: Option<u32>,
}

/// The results of all files, not yet judged.
pub fn import(files: &[PathBuf], given: &Given) -> anyhow::Result<Record> {
    let mut context = Context::new(given.clone());
    for file in files {
        formats::read(LogLines::open(file)?, &mut context)?;
    }
    context.check_flags()?;
    let mut findings = context.remarks();
    let machines = context.chips.resolve(given.spec.as_ref());
    let (measurements, unsteady) = context.builder.measurements(&machines.ids);
    if measurements.is_empty() {
        ensure!(!findings.is_empty(), "there is no result to import. Give the whole output of a run");
        let reasons: Vec<&str> = findings.iter().take(3).map(|finding| finding.message.as_str()).collect();
        bail!("there is no result to import. {}", reasons.join(" "));
    }
    let own = |(device, finding): (usize, Finding)| Finding {
        devices: vec![machines.ids[device].clone()],
        ..finding
    };
    findings.extend(attributed(&machines.devices, context.device_findings.into_iter().map(own)));
    findings.extend(unsteady);
    findings.extend(machines.findings);
    Ok(Record { measurements, findings, ..Record::new(machines.hosts, machines.devices) })
}
