//! `roofmark plan training`.

mod flags;
mod values;

use std::path::{Path, PathBuf};

use anyhow::Context;

use self::flags::{FabricFlags, LayoutFlags, RunFlags};
use super::plot::Plot;
use crate::analysis::planning::training::{self, Request, Source};
use crate::base::units::Precision;
use crate::cli::model::warn;
use crate::cli::output::Output;
use crate::cli::roofline::is_record;
use crate::cli::{Exit, values::batch, values::tokens};
use crate::domain::model;
use crate::domain::record;
use crate::domain::spec;
use crate::report::{svg, terminal};

const EXAMPLES: &str = "Examples:
  roofmark plan training --model llama-3.1-70b --spec h100-sxm --chips 512 \\
      --price 2.50/h
  roofmark plan training --model llama-3.1-405b --spec h100-sxm --chips 8192 \\
      --tp 8 --pp 16 --seq 8192 --batch 2048 --pod 3072 --oversubscription 7 \\
      --tokens 15.6T
  roofmark plan training --model deepseek-v3 --from results/node-7.json \\
      --chips 2048 --price 2.50/h --faster-network 800Gb/s \\
      --faster-network-price 0.20/h
  roofmark plan training --model ./config.json --spec tpu7x --chips 8192 \\
      --mode tiered --out plan.svg";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, allow_negative_numbers = true)]
pub struct Args {
    #[arg(long, help = crate::cli::model::model_help())]
    model: String,
    /// The chip: a catalog id (see `roofmark spec list`) or a spec file
    #[arg(long, required_unless_present = "from", conflicts_with = "from")]
    spec: Option<String>,
    /// Take the GEMM, memory and collective rates from this measured record instead
    #[arg(long, value_name = "RECORD")]
    from: Option<PathBuf>,
    /// How many chips the job has
    #[arg(long, value_name = "N", value_parser = values::count)]
    chips: u64,
    /// Tokens in a sequence [default: 4096, or the model's longest]
    #[arg(long, value_name = "N", value_parser = tokens)]
    seq: Option<u64>,
    /// Sequences in a global batch [default: about 4 million tokens, or 2,048 a chip if that is more]
    #[arg(long, value_name = "N", value_parser = batch)]
    batch: Option<u64>,
    /// The arithmetic: bf16, fp16, or fp8 for the layers' matrices [default: bf16, or else fp16]
    #[arg(long, value_name = "P", value_parser = values::arithmetic)]
    precision: Option<Precision>,
    /// How gradients are accumulated and exchanged: fp32, bf16 or fp16 [default: fp32]
    #[arg(long, value_name = "P", value_parser = values::gradients)]
    gradients: Option<Precision>,
    /// Draw the parts of a step and the curve over cluster sizes
    #[arg(long, value_name = "FILE.svg")]
    out: Option<PathBuf>,
    #[command(flatten)]
    layout: LayoutFlags,
    #[command(flatten)]
    fabric: FabricFlags,
    #[command(flatten)]
    run: RunFlags,
}

impl Args {
    fn source(&self) -> anyhow::Result<Source> {
        let of_record = |path: &Path| {
            Source::of_record(record::file::read(path)?, self.precision)
                .with_context(|| path.display().to_string())
        };
        match (&self.from, self.spec.as_deref().unwrap_or_default()) {
            (Some(path), _) => of_record(path),
            (None, name) if is_record(Path::new(name)) => of_record(Path::new(name)),
            (None, name) => Source::of_sheet(spec::load(name)?, self.precision),
        }
    }
}

pub(in crate::cli) fn run(args: &Args, output: Output) -> anyhow::Result<Exit> {
    let plot = Plot::open(args.out.as_deref(), args.from.as_deref().as_slice())?;
    let plan = training::plan(&Request {
        model: model::load(&args.model)?,
        source: args.source()?,
        chips: args.chips,
        seq: args.seq,
        batch: args.batch,
        gradients: args.gradients,
        fixed: args.layout.fixed(args.chips)?,
        network: args.fabric.network(),
        terms: args.run.terms()?,
    })?;
    plot.answer(output, &plan, || svg::training_plan(&plan), || terminal::plan::training(&plan))?;
    warn(&plan.warnings);
    Ok(Exit::Done)
}
