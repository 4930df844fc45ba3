//! `roofmark plan reliability`: how often a cluster fails, and the goodput that is left.

mod failures;
mod policy;

use std::path::PathBuf;

use super::plot::Plot;
use crate::analysis::planning::assumptions::Assumptions;
use crate::analysis::planning::reliability;
use crate::cli::output::Output;
use crate::cli::values;
use crate::report::{svg, terminal};

const EXAMPLES: &str = "Examples:
  roofmark plan reliability --chips 16384 --failures 419 --over 54d
  roofmark plan reliability --chips 16384 --mtbf 1.8h --scale-to 131072 \\
      --mode tiered --price 2.50
  roofmark plan reliability --chips 4000 --mtbf 12h --checkpoint 3m \\
      --every 30m --out goodput.svg
  roofmark plan reliability fault_trace.json --nodes 400 --spares 16
  sacct -aXDP -S 2025-01-01 \\
      -o JobID,State,Submit,Start,End,ElapsedRaw,NNodes,AllocTRES > jobs.txt
  roofmark plan reliability jobs.txt --chips 1024 --checkpoint-size 1TB \\
      --from storage.json";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Save a plot of goodput against the checkpoint interval, and of a log's failures over time
    #[arg(long, value_name = "FILE.svg")]
    out: Option<PathBuf>,
    #[command(flatten)]
    failures: failures::Args,
    #[command(flatten)]
    policy: policy::Args,
}

pub fn run(args: &Args, output: Output) -> anyhow::Result<()> {
    let inputs: Vec<_> = args.failures.log.iter().chain(&args.policy.from).collect();
    let plot = Plot::open(args.out.as_deref(), &inputs)?;

    let mut assumptions = Assumptions::default();
    let mut failures = args.failures.settle(args.policy.has_nodes_to_repair(), &mut assumptions)?;
    let policy = args.policy.settle(&mut failures, &mut assumptions)?;
    let plan = reliability::plan(failures, &policy, assumptions)?;
    let screen = || terminal::plan::reliability::screen(&plan, args.policy.currency());
    plot.answer(output, &plan, || svg::reliability(&plan), screen)
}

fn chips(text: &str) -> Result<u64, String> {
    values::whole(text, 1 << 24)
}
