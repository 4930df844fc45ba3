//! `roofmark completions`: the script that lets a shell complete commands and flags.

use clap_complete::Shell;
use serde::Serialize;

use super::Exit;
use super::output::Output;

const EXAMPLE: &str = "Example:\n  roofmark completions bash > roofmark.bash";

#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub struct Args {
    /// The shell that is to load the script
    #[arg(ignore_case = true)]
    shell: Shell,
}

#[derive(Serialize)]
struct Answer {
    script: String,
}

pub fn run(args: &Args, mut interface: clap::Command, output: Output) -> anyhow::Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut interface, env!("CARGO_PKG_NAME"), &mut script);
    let answer = Answer { script: String::from_utf8(script)? };
    output.answer(&answer, || answer.script.clone())?;
    Ok(Exit::Done)
}
