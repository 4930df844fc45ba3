//! `roofmark completions`: the script that lets a shell complete commands and flags.

use clap_complete::Shell;
use serde_json::json;

use super::output::Output;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  roofmark completions bash > roofmark.bash")]
pub struct Args {
    /// The shell to generate completions for
    #[arg(ignore_case = true)]
    shell: Shell,
}

pub fn run(args: &Args, mut interface: clap::Command, output: Output) -> anyhow::Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut interface, env!("CARGO_PKG_NAME"), &mut script);
    let script = String::from_utf8(script)?;
    output.answer(&json!({ "script": script }), || script)
}
