//! The command line: parse arguments, call one function, print.

mod choice;
mod compare;
mod completions;
mod conformance;
pub mod destination;
mod devices;
mod energy;
mod fleet;
mod import;
mod inference;
mod man;
mod minimums;
mod model;
mod output;
mod plan;
mod progress;
mod recording;
mod report;
mod roofline;
mod run;
mod schema;
mod soak;
mod sources;
mod spec;
mod training;
mod values;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::domain::record::Verdict;

/// Measures an accelerator, holds it against its spec sheet and draws the roofline.
#[derive(Parser)]
#[command(version, max_term_width = 100, after_help = AFTER_HELP)]
struct Cli {
    /// Print one JSON document on standard output, and nothing else
    #[arg(long, global = true, display_order = 100)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

const AFTER_HELP: &str = "Examples:
  roofmark run
  roofmark run --expect 8xh100-sxm
  roofmark model llama-3.1-8b --spec h100-sxm

Each command's --help has more. Quantities take their units, as in 500ms, 48h, 1GiB, 700W and 400Gb/s. A bare \
number is in seconds, bytes or watts, and GB is 10^9 bytes.

Exit status: 0 pass or warn, 1 fail, 2 bad usage or input, 3 incomplete.";

#[derive(Subcommand)]
enum Command {
    /// Measure this machine, hold it against its spec sheet and draw the roofline
    Run(Box<run::Args>),
    /// Keep every device under full, checked load for hours or days, with a journal
    Soak(Box<soak::Args>),
    /// Show records and soaks, or write them up as one HTML page, Markdown, CSV, JUnit or metrics
    Report(report::Args),
    /// Set chips side by side, per dollar and per watt, or check two runs for a regression
    Compare(compare::Args),
    /// Find the slow and the broken among many hosts, and list them for Slurm
    Fleet(fleet::Args),
    /// Judge the output of nccl-tests, nvbandwidth, BabelStream and other tools, as one record
    Import(Box<import::Args>),
    /// Read training logs: tokens/s per chip and per dollar, MFU, goodput and the loss from scaling
    Training(Box<training::Args>),
    /// Find the most tokens per second that a server delivers within an SLA, and what they cost
    Inference(Box<inference::Args>),
    /// Plan a cluster from measurements: training, reliability, power and carbon
    #[command(subcommand, after_help = plan::EXAMPLES)]
    Plan(plan::Question),
    /// List the devices that can be measured
    Devices(devices::Args),
    /// List the chips that roofmark knows, or show one spec sheet
    Spec(spec::Args),
    /// Draw the rooflines of records and spec sheets on one plot
    Roofline(roofline::Args),
    /// Tell whether a model suits a chip: what binds each operator, the most tokens/s, whether it fits
    Model(model::Args),
    /// Measure idle power and joules per unit of work, and find the power limit worth setting
    Energy(Box<energy::Args>),
    /// Test roofmark's own kernels and checks on this machine's devices, without timing them
    Conformance(conformance::Args),
    /// Print the JSON Schema of a record
    #[command(after_help = "Example:\n  roofmark schema > record.schema.json")]
    Schema,
    /// Print the script that lets a shell complete roofmark's commands and flags
    Completions(completions::Args),
    /// Write a man page for each command
    Man(man::Args),
    #[command(hide = true)]
    Worker { role: String },
}

/// How a command that did its job ends. An `Err` in its place is bad usage or input: status 2.
#[derive(Clone, Copy)]
enum Exit {
    Done = 0,
    Fail = 1,
    NotSaved = BAD_INPUT as isize,
    Incomplete = 3,
}

impl Exit {
    fn for_verdict(verdict: Verdict, strict: bool) -> Self {
        match verdict {
            Verdict::Warn if strict => Self::Fail,
            Verdict::Pass | Verdict::Warn => Self::Done,
            Verdict::Incomplete => Self::Incomplete,
            Verdict::Fail => Self::Fail,
        }
    }
}

const BAD_INPUT: u8 = 2;

/// Every command and flag that is for users. Completions would offer hidden commands too.
pub fn definition() -> clap::Command {
    let whole = Cli::command();
    clap::Command::new(env!("CARGO_PKG_NAME"))
        .version(env!("CARGO_PKG_VERSION"))
        .about(whole.get_about().cloned().unwrap_or_default())
        .after_help(AFTER_HELP)
        .subcommand_required(true)
        .args(whole.get_arguments().cloned())
        .subcommands(whole.get_subcommands().filter(|command| !command.is_hide_set()).cloned())
}

pub fn main() -> ExitCode {
    let cli = Cli::try_parse().unwrap_or_else(|error| {
        run::leave_to_rank_0(if error.use_stderr() { BAD_INPUT } else { 0 });
        error.exit()
    });
    // Threads that parse records would queue for the one arena.
    if !matches!(cli.command, Command::Fleet(_)) {
        crate::base::os::keep_to_one_arena();
    }
    let output = output::Output { json: cli.json };
    let done = |()| Exit::Done;
    let result = match cli.command {
        Command::Run(args) => run::run(&args, output),
        Command::Soak(args) => soak::run(&args, output),
        Command::Report(args) => report::run(&args, output).map(done),
        Command::Compare(args) => compare::run(&args, output),
        Command::Fleet(args) => fleet::run(&args, output),
        Command::Import(args) => import::run(&args, output),
        Command::Training(args) => training::run(&args, output),
        Command::Inference(args) => inference::run(&args, output),
        Command::Plan(question) => plan::run(&question, output).map(done),
        Command::Devices(args) => devices::run(&args, output).map(done),
        Command::Worker { role } => crate::measure::serve(&role).map(done),
        Command::Spec(args) => spec::run(args, output).map(done),
        Command::Roofline(args) => roofline::run(&args, output).map(done),
        Command::Model(args) => model::run(&args, output).map(done),
        Command::Energy(args) => energy::run(&args, output),
        Command::Conformance(args) => conformance::run(&args, output),
        Command::Schema => schema::run(output).map(done),
        Command::Completions(args) => completions::run(&args, definition(), output).map(done),
        Command::Man(args) => man::run(&args, definition(), output).map(done),
    };
    ExitCode::from(result.map_or_else(refuse, |exit| exit as u8))
}

fn refuse(error: anyhow::Error) -> u8 {
    output::tell(&format!("error: {error:#}"));
    BAD_INPUT
}
