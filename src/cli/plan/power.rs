//! `roofmark plan power`: what racks and a site draw, and the energy of a run.

use std::path::PathBuf;

use super::plot::Plot;
use super::values::{time, tokens};
use crate::analysis::compare::Price;
use crate::analysis::planning::power::{self, Measured, Request};
use crate::base::text::table::number;
use crate::base::units::{Seconds, TokenRate, Watts};
use crate::cli::output::Output;
use crate::cli::{sources, values};
use crate::domain::spec;
use crate::report::{svg, terminal};

const EXAMPLES: &str = "Examples:
  roofmark plan power --spec h100-sxm --chips 16384 --rack-limit 40kW \\
      --duration 54d
  roofmark plan power --spec gb200 --rack-power 132kW --site-limit 100MW
  roofmark plan power --from burn-in --chips 1024 --tokens 2T \\
      --token-rate 1100 --electricity 0.08
  roofmark plan power --from results/energy.json --site-limit 10MW \\
      --out limits.svg";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, allow_negative_numbers = true)]
#[group(skip)]
#[command(group = clap::ArgGroup::new("source").args(["spec", "from", "chip_power", "rack_power"]).multiple(true).required(true))]
pub struct Args {
    /// The chip: a catalog id (see `roofmark spec list`) or a spec file
    #[arg(long)]
    spec: Option<String>,
    /// Measured power from a soak, `energy` or `run`, or a token rate from `training` or `inference`; may be repeated
    #[arg(long, value_name = "RECORD|SOAK_DIR")]
    from: Vec<PathBuf>,
    /// Plot the site's power or, after a sweep, its throughput at each power limit
    #[arg(long, value_name = "FILE.svg")]
    out: Option<PathBuf>,

    /// The peak power of one chip, as in 700W [default: as measured, or else from the spec]
    #[arg(long, value_name = "W", value_parser = values::supply, allow_hyphen_values = true, help_heading = "Chip")]
    chip_power: Option<Watts>,
    /// A chip's mean power in your job [default: as measured, or else its peak]
    #[arg(long, value_name = "W", value_parser = values::supply, allow_hyphen_values = true, help_heading = "Chip")]
    mean_power: Option<Watts>,
    /// A chip's idle power [default: as measured, or else 15% of its rating]
    #[arg(long, value_name = "W", value_parser = values::power, allow_hyphen_values = true, help_heading = "Chip")]
    idle_power: Option<Watts>,
    /// A chip's share of host and network power, without cooling [default: as metered, or else half its rating]
    #[arg(long, value_name = "W", value_parser = values::power, allow_hyphen_values = true, help_heading = "Chip")]
    overhead: Option<Watts>,

    /// The total number of chips [default: as many as --site-limit allows, or else one rack]
    #[arg(long, value_name = "N", value_parser = chips, help_heading = "Site")]
    chips: Option<u64>,
    /// Chips in a node; only whole nodes are fitted under a limit [default: 8, or --chips if fewer]
    #[arg(long, value_name = "N", value_parser = chips, help_heading = "Site")]
    chips_per_node: Option<u64>,
    /// Chips in a rack [default: an NVLink rack's, as many as --rack-limit allows, or else four nodes]
    #[arg(long, value_name = "N", value_parser = chips, help_heading = "Site")]
    chips_per_rack: Option<u64>,
    /// The peak power of a whole rack, as in 132kW, instead of --overhead
    #[arg(long, value_name = "W", conflicts_with = "overhead", value_parser = values::supply, allow_hyphen_values = true, help_heading = "Site")]
    rack_power: Option<Watts>,
    /// The power limit of a rack, as in 40kW [default: no limit]
    #[arg(long, value_name = "W", value_parser = values::supply, allow_hyphen_values = true, help_heading = "Site")]
    rack_limit: Option<Watts>,
    /// The power limit of the site, including cooling, as in 10MW [default: no limit]
    #[arg(long, value_name = "W", value_parser = values::supply, allow_hyphen_values = true, help_heading = "Site")]
    site_limit: Option<Watts>,
    /// Power usage effectiveness: site power divided by rack power [default: 1.2]
    #[arg(long, value_name = "RATIO", value_parser = pue, help_heading = "Site")]
    pue: Option<f64>,

    /// How long the run takes, as in 54d [default: what --tokens takes, or else 24h]
    #[arg(long, value_name = "TIME", value_parser = time, allow_hyphen_values = true, help_heading = "Run")]
    duration: Option<Seconds>,
    /// The tokens of the run, as in 300B or 15T
    #[arg(long, value_name = "N", value_parser = tokens, help_heading = "Run")]
    tokens: Option<f64>,
    /// Tokens/s per chip [default: as measured, or else --tokens over --duration]
    #[arg(long, value_name = "RATE", value_parser = token_rate, help_heading = "Run")]
    token_rate: Option<TokenRate>,
    /// The price of a kWh, as in 0.08 or 0.20EUR [default: 0.10]
    #[arg(long, value_name = "AMOUNT", value_parser = values::electricity, help_heading = "Run")]
    electricity: Option<Price>,
}

fn chips(text: &str) -> Result<u64, String> {
    values::whole(text, 100_000_000)
}

fn token_rate(text: &str) -> Result<TokenRate, String> {
    values::within(text, TokenRate(1e-3)..=TokenRate(1e9))
}

fn pue(text: &str) -> Result<f64, String> {
    let figure = number::parse(text, number::typed_mark(text)).ok().filter(|figure| figure.after.is_empty());
    let ratio = figure.map(|figure| figure.value).filter(|ratio| (1.0..=5.0).contains(ratio));
    ratio.ok_or_else(|| "it must be from 1 to 5, as in 1.2".into())
}

pub fn run(args: &Args, output: Output) -> anyhow::Result<()> {
    let request = Request {
        sheet: args.spec.as_deref().map(spec::load).transpose()?,
        chip_power: args.chip_power,
        mean_power: args.mean_power,
        idle_power: args.idle_power,
        overhead: args.overhead,
        rack_power: args.rack_power,
        pue: args.pue,
        chips: args.chips,
        chips_per_node: args.chips_per_node,
        chips_per_rack: args.chips_per_rack,
        rack_limit: args.rack_limit,
        site_limit: args.site_limit,
        duration: args.duration,
        tokens: args.tokens,
        token_rate: args.token_rate,
        price: args.electricity.as_ref().map(|price| price.amount),
        currency: args.electricity.as_ref().and_then(|price| price.currency.clone()),
    };
    let plot = Plot::open(args.out.as_deref(), &args.from)?;
    // So that a record of another chip than --spec is refused.
    let mut measured = Measured { sheet: request.sheet.clone(), ..Measured::default() };
    for source in &args.from {
        measured.add(&sources::read(source)?, &source.display().to_string())?;
    }
    let plan = power::plan(&request, &measured)?;
    plot.answer(output, &plan, || svg::power(&plan), || terminal::plan::power::screen(&plan))
}
