//! `roofmark report`: records and soaks, running or ended, on the terminal or as one file.

use std::path::{Path, PathBuf};

use anyhow::ensure;
use serde::Serialize;

use super::compare::ComparisonArgs;
use super::output::{Output, tell};
use super::recording::place;
use super::sources::{is_table, read};
use crate::analysis::compare::{self, Comparison, Entries, Source};
use crate::analysis::fleet::Fleet;
use crate::base::grouping::distinct;
use crate::cli::destination::{self, OutputFile};
use crate::device::host;
use crate::domain::record::Record;
use crate::domain::record::redact::redact;
use crate::report::{Format, terminal, text, title};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  roofmark report burn-in
  roofmark report results/*.json burn-in --out report.html
  roofmark report h100.json mi300x.json quotes.csv --baseline h100-sxm \\
      --out bake-off.html
  roofmark report results/node-7.json --redact --out ticket.md
  roofmark report results/node-7.json --price 2.50/h --out claim.md
  roofmark report burn-in --out timeline.svg")]
pub struct Args {
    /// Saved records, soak folders or journals, and tables of results or quotes
    #[arg(value_name = "RECORD|SOAK_DIR|TABLE.csv", required = true)]
    sources: Vec<PathBuf>,
    /// Write the report, in the format of the file's extension: html, md, csv, xml (JUnit), prom
    /// (Prometheus), or svg for the plot of one source
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Remove host and user names, addresses, paths, serials and UUIDs
    #[arg(long)]
    redact: bool,
    /// Print every column, sweep and pair of devices of one record, and what slows each benchmark
    #[arg(long)]
    full: bool,
    #[command(flatten)]
    comparison: ComparisonArgs,
}

/// What `--json` prints of several sources.
#[derive(Serialize)]
struct Several<'a> {
    records: &'a [Record],
    comparison: Option<&'a Comparison>,
}

pub fn run(args: &Args, output: Output) -> anyhow::Result<()> {
    let sources = distinct(args.sources.iter().map(PathBuf::as_path));
    let out = args.out.as_deref().map(|out| open(out, &sources)).transpose()?;
    let (mut records, mut tables) = (Vec::new(), Vec::new());
    for source in &sources {
        if is_table(source) {
            ensure!(
                out.as_ref().is_none_or(|(format, _)| matches!(format, Format::Html | Format::Markdown)),
                "{} is a table, which only a comparison shows. End --out in .html or .md.",
                source.display()
            );
            tables.push(args.comparison.table(source)?);
        } else {
            records.push(read(source)?);
        }
    }
    if args.redact {
        redact(&mut records)?;
    }
    let compared = args.comparison.set_rents(&mut records)?;
    let comparison = comparison(&records, &tables, &compared)?;
    let comparison = comparison.as_ref();
    let mut places = String::new();
    if let Some((format, file)) = out {
        file.save(&format.write(&records, comparison))?;
        places = place(if format == Format::Plot { "Plot:" } else { "Report:" }, file.path());
    }
    match &records[..] {
        [only] if sources.len() == 1 => {
            let screen = if args.full { terminal::full_screen } else { terminal::screen };
            output.answer(only, || screen(only) + &places + &terminal::closing_line(only))?;
        }
        records => {
            let compared = || comparison.map(terminal::comparison).unwrap_or_default();
            output.answer(&Several { records, comparison }, || summary(records, &(compared() + &places)))?;
        }
    }
    if output.json {
        tell(&places);
    }
    Ok(())
}

/// Records that cannot be compared still make a report, unless a comparison was asked for.
fn comparison(
    records: &[Record],
    tables: &[Entries],
    args: &ComparisonArgs,
) -> anyhow::Result<Option<Comparison>> {
    if tables.is_empty() && args.is_empty() {
        return Ok(compare::of_records(records));
    }
    let records = records.iter().map(|record| Source::Record { record, label: None });
    let sources: Vec<_> = records.chain(tables.iter().map(Source::Table)).collect();
    compare::compare(&sources, &args.options()?).map(Some)
}

fn open(out: &Path, sources: &[&Path]) -> anyhow::Result<(Format, OutputFile)> {
    let out = destination::with_host(out, &host::describe().name);
    destination::spare_inputs(&out, sources, "report.html")?;
    let format = Format::of(&out)?;
    ensure!(
        format != Format::Plot || sources.len() == 1,
        "a plot shows one source. Give --out report.html, or draw them together with `roofmark roofline`."
    );
    let kind = if format == Format::Plot { "plot" } else { "report" };
    Ok((format, OutputFile::named(&out, kind, |path| format.describes(path))?))
}

/// Each record's verdict, then `details`, then the verdict on all.
fn summary(records: &[Record], details: &str) -> String {
    let titles = title::distinct_titles(records);
    let titled: Vec<_> = titles.iter().map(String::as_str).zip(records).collect();
    let each = titled
        .iter()
        .map(|(title, record)| text::paragraph("", title) + &terminal::closing_line(record) + "\n");
    let on_all = terminal::verdict_on_all(&titled, Fleet::among(&titled).as_ref());
    let on_all = on_all.map(|(verdict, sentence)| terminal::verdict_line(verdict, &sentence));
    each.collect::<String>() + details + &on_all.unwrap_or_default()
}
