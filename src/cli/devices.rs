//! `roofmark devices`: what there is to measure.

use serde::Serialize;

use super::output::Output;
use super::{Exit, choice};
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

pub fn run(args: &Args, output: Output) -> anyhow::Result<Exit> {
    let inventory = args.choice.load()?.listed(&host::describe())?;
    let answer = Answer { devices: choice::devices_of(&inventory.found), findings: inventory.findings };
    output.answer(&answer, || terminal::devices(&answer.devices, &answer.findings))?;
    Ok(Exit::Done)
}
