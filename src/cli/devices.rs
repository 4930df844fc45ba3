//! `roofmark devices`: what there is to measure.

use serde::Serialize;

use super::choice;
use super::output::Output;
use crate::device::host;
use crate::domain::record::{Device, Finding};
use crate::report::terminal;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  roofmark devices --json")]
pub struct Args {
    #[command(flatten)]
    choice: choice::Args,
}

#[derive(Serialize)]
struct Answer {
    devices: Vec<Device>,
    findings: Vec<Finding>,
}

pub fn run(args: &Args, output: Output) -> anyhow::Result<()> {
    let inventory = args.choice.load()?.listed(&host::describe())?;
    let answer = Answer { devices: choice::devices_of(&inventory.devices), findings: inventory.findings };
    output.answer(&answer, || terminal::devices(&answer.devices, &answer.findings))
}
