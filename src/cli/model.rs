//! `roofmark model`: whether a model suits a chip.

use super::output::{self, Output};
use super::sources::ChipArgs;
use super::values;
use crate::analysis::suitability::{self, Chip};
use crate::base::units::Precision;
use crate::domain::model::{self, Formats, Model, Scenario};
use crate::report::{terminal, text};

const EXAMPLES: &str = "Examples:
  roofmark model llama-3.1-8b --spec h100-sxm
  roofmark model gpt-oss-120b --spec tpu-v6e --chips 8 --weights fp4
  roofmark model deepseek-v3 --spec h200-sxm --chips 8 --precision fp8 \\
      --batch 256
  roofmark model ./Qwen3-32B/config.json --from results/node-7.json --seq 32768";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[arg(help = model_help())]
    model: String,
    #[command(flatten)]
    chip: ChipArgs,
    /// How many chips share one copy of the model
    #[arg(long, value_name = "N", default_value = "1", value_parser = values::batch, allow_hyphen_values = true)]
    chips: u64,
    /// The compute precision, which selects the peak [default: bf16, or else fp16 or fp32]
    #[arg(long, value_name = "P", value_parser = values::precision)]
    precision: Option<Precision>,
    #[command(flatten)]
    load: Load,
}

/// What a model is given to do.
#[derive(clap::Args)]
pub struct Load {
    /// The sequence length in tokens [default: 4096, or the model's maximum if less]
    #[arg(long, value_name = "N", requires = "model", value_parser = values::tokens, allow_hyphen_values = true)]
    seq: Option<u64>,
    /// The batch size in sequences [default: 1]
    #[arg(long, value_name = "N", requires = "model", value_parser = values::batch, allow_hyphen_values = true)]
    batch: Option<u64>,
    /// The precision of the weights for serving [default: as --precision, or else bf16]
    #[arg(long, value_name = "P", requires = "model", value_parser = values::storage)]
    weights: Option<Precision>,
    /// The precision of the KV cache [default: bf16]
    #[arg(long, value_name = "P", requires = "model", value_parser = values::storage)]
    kv_cache: Option<Precision>,
}

impl Load {
    pub fn scenario(&self, model: &Model, arithmetic: Option<Precision>) -> Scenario {
        let usual = Formats::default();
        Scenario {
            batch: self.batch.unwrap_or(1),
            seq: self.seq.unwrap_or(model.usual_seq()),
            formats: Formats {
                weights: self.weights.or(arithmetic).unwrap_or(usual.weights),
                cache: self.kv_cache.unwrap_or(usual.cache),
            },
        }
    }
}

pub fn model_help() -> String {
    let ids: Vec<String> = model::built_ins().into_iter().map(|model| model.id).collect();
    format!("A Hugging Face config.json, its folder, or one of: {}", ids.join(", "))
}

pub fn warn(warnings: &[String]) {
    warnings.iter().for_each(|warning| output::tell(&text::paragraph("warning: ", warning)));
}

pub fn run(args: &Args, output: Output) -> anyhow::Result<()> {
    let model = model::load(&args.model)?;
    let chip = args.chip.load(
        |sheet| Chip::of_sheet(&sheet, args.precision),
        |record| Chip::of_record(&record, args.precision),
    )?;
    let answer = suitability::assess(&model, chip, args.chips, args.load.scenario(&model, args.precision));
    output.answer(&answer, || terminal::model::suitability(&model, &answer))?;
    warn(&answer.warnings);
    Ok(())
}
