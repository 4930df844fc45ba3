//! `roofmark spec`: look into the catalog, or check a spec file.

use clap::Subcommand;

use super::output::Output;
use crate::domain::spec;
use crate::report;

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

const EXAMPLES: &str = "\
Examples:
  roofmark spec list
  roofmark spec show h100-sxm
  roofmark spec show my-chip.toml --json";

#[derive(Subcommand)]
enum Action {
    /// List the chips in the catalog
    #[command(after_help = "Example:\n  roofmark spec list")]
    List,
    /// Show a spec sheet: every figure with its source, and the healthy bands
    #[command(after_help = SPEC_FILE)]
    Show {
        /// A catalog id such as h100-sxm, or a TOML spec file
        spec: String,
    },
}

const SPEC_FILE: &str = r#"Example:
  roofmark spec show h100-sxm

A spec file, in which only the name is required:
  name = "Chip A"
  memory = "192 GB"
  memory_bandwidth = "8000 GB/s"
  host_link = "70 GB/s"     # one direction
  chip_link = "1000 GB/s"   # one direction
  power = "1000 W"

  [peak]                    # dense, without sparsity
  bf16 = "2500 TFLOP/s""#;

pub fn run(args: Args, output: Output) -> anyhow::Result<()> {
    match args.action {
        Action::List => {
            let sheets = spec::catalog();
            output.answer(&report::spec::list_json(sheets), || report::spec::list(sheets))
        }
        Action::Show { spec } => {
            let sheet = spec::load(&spec)?;
            output.answer(&report::spec::sheet_json(&sheet), || report::spec::sheet(&sheet))
        }
    }
}
