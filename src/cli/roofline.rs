//! `roofmark roofline`: records and spec sheets on one plot.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail, ensure};
use serde::Serialize;

use super::model::{Load, warn};
use super::output::Output;
use super::sources::is_no_spec;
use super::values;
use crate::analysis::roofline::{self, Roofline, Subject};
use crate::analysis::suitability::place_operators;
use crate::base::grouping::distinct;
use crate::base::suggest;
use crate::cli::destination;
use crate::domain::{model, record, spec};
use crate::report::svg::{self, Precisions};
use crate::report::{terminal, text};

const EXAMPLES: &str = "Examples:
  roofmark roofline h100-sxm mi300x --precision bf16,fp8
  roofmark roofline results/node-7.json --model llama-3.1-70b --batch 64";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Saved records, catalog ids (see `roofmark spec list`) or spec files ending in .toml
    #[arg(required = true, value_name = "RECORD|SPEC")]
    sources: Vec<PathBuf>,
    /// Where to save the plot [default: roofline.svg, or the next free name]
    #[arg(long, value_name = "FILE.svg")]
    out: Option<PathBuf>,
    /// Only these precisions, as in bf16,fp8
    #[arg(long, value_name = "P,...", value_delimiter = ',')]
    precision: Vec<String>,
    /// Plot the operators of this model: a built-in id or a Hugging Face config.json
    #[arg(long)]
    model: Option<String>,
    #[command(flatten)]
    load: Load,
}

#[derive(Serialize)]
struct Answer<'a> {
    rooflines: Vec<Roofline>,
    subjects: &'a [Subject],
    plot: String,
}

pub fn run(args: &Args, output: Output) -> anyhow::Result<()> {
    let mut subjects = read_all(&args.sources)?;
    let precisions = narrow(&mut subjects, &args.precision)?;
    if let Some(name) = &args.model {
        let model = model::load(name)?;
        warn(&model.warnings);
        let asked = args.precision.first().map(|precision| values::precision(precision)).transpose();
        let asked =
            asked.map_err(|choices| anyhow!("a model runs in the first --precision, so {choices}"))?;
        place_operators(&mut subjects, &model, args.load.scenario(&model, asked), asked)?;
    }

    let plot = destination::for_plot(args.out.as_deref(), &args.sources)?;
    plot.save(&svg::rooflines(&subjects, precisions))?;

    let answer = Answer {
        rooflines: subjects.iter().flat_map(Subject::rooflines).collect(),
        subjects: &subjects,
        plot: plot.path().display().to_string(),
    };
    output.answer(&answer, || {
        format!("{}Plot: {}\n", terminal::roofline::tables(&subjects), text::sanitize(&answer.plot))
    })
}

/// Subjects that would share a name, such as two runs on one chip, are told apart by their sources.
fn read_all(sources: &[PathBuf]) -> anyhow::Result<Vec<Subject>> {
    let mut subjects = Vec::new();
    for source in distinct(sources) {
        subjects.extend(read(source)?.into_iter().map(|subject| (source, subject)));
    }
    let named = subjects.iter().map(|(source, subject)| {
        let is_ambiguous = subjects.iter().any(|(other, twin)| other != source && twin.name == subject.name);
        let origin = if is_ambiguous { format!(" ({})", source.display()) } else { String::new() };
        Subject { name: subject.name.clone() + &origin, ..subject.clone() }
    });
    Ok(named.collect())
}

fn read(source: &Path) -> anyhow::Result<Vec<Subject>> {
    if is_no_spec(source) {
        return Ok(roofline::of_record(&record::file::read(source)?));
    }
    let spec = source.to_str().with_context(|| format!("{} is not UTF-8; rename it", source.display()))?;
    Ok(vec![roofline::of_sheet(&spec::load(spec)?)])
}

/// Keeps the precisions that were asked for, if any were.
fn narrow(subjects: &mut [Subject], asked: &[String]) -> anyhow::Result<Precisions> {
    if asked.is_empty() {
        return Ok(Precisions::Main);
    }
    let asked: Vec<_> = asked.iter().map(|precision| precision.trim().to_lowercase()).collect();
    let known: BTreeSet<_> = subjects.iter().flat_map(Subject::precisions).collect();
    ensure!(!known.is_empty(), "no input has a peak or a kernel of any precision. Leave out --precision.");
    if let Some(unknown) = asked.iter().find(|precision| !known.contains(precision.as_str())) {
        bail!(
            "no input has the precision `{unknown}`.{} Choose from: {}.",
            suggest::did_you_mean(unknown, known.iter().copied()),
            Vec::from_iter(known.iter().copied()).join(", ")
        );
    }
    for subject in subjects {
        subject.retain_precisions(|precision| asked.iter().any(|kept| kept == precision));
    }
    Ok(Precisions::All)
}
