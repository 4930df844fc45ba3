//! The flags that say how the job saves, restarts and replaces its nodes.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use strum::VariantArray;

use super::chips;
use crate::analysis::compare::Price;
use crate::analysis::planning::assumptions::{Assumptions, Origin};
use crate::analysis::planning::reliability::scheme::Mode;
use crate::analysis::planning::reliability::spares::MOST_SPARES;
use crate::analysis::planning::reliability::{Failures, Policy, Transfers};
use crate::base::units::{ByteRate, Bytes, Seconds, in_currency};
use crate::cli::plan::checkpoints;
use crate::cli::plan::values::{hourly_price, share, time, time_or_zero};
use crate::cli::values;
use crate::domain::benchmark::{BenchmarkId, storage};
use crate::domain::record::{self, Record};
use crate::report::reliability::{long, many};

const DEFAULT_REPAIR: Seconds = Seconds::DAY;

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "The job")]
pub struct Args {
    /// Plan for this many chips, each as likely to fail as those that were observed
    #[arg(long, value_name = "N", value_parser = chips, allow_hyphen_values = true)]
    scale_to: Option<u64>,
    /// The share of each step spent waiting for the slowest chip [default: 0%]
    #[arg(long, value_name = "P%", value_parser = share, allow_hyphen_values = true)]
    stragglers: Option<f64>,
    /// Spare nodes; the job waits when they are used up [default: unlimited]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(..=MOST_SPARES), allow_hyphen_values = true)]
    spares: Option<u64>,
    /// The mean time to repair a failed node [default: the trace's, or with --spares 24h]
    #[arg(long, value_name = "TIME", value_parser = time_or_zero, allow_hyphen_values = true)]
    repair: Option<Seconds>,
    /// The hourly price of a chip, as in 2.50/h or 98/h/8chips
    #[arg(long, value_name = "AMOUNT", value_parser = hourly_price, allow_hyphen_values = true)]
    price: Option<Price>,
    /// The random seed of the simulation [default: 1]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    #[command(flatten)]
    checkpoints: checkpoints::Args,
    /// The time from the start of one checkpoint to the start of the next [default: the best interval]
    #[arg(long, value_name = "TIME", value_parser = time, allow_hyphen_values = true)]
    every: Option<Seconds>,
    /// Derive --checkpoint from a checkpoint's total size, as in 5TB, and add the time to read it to the default --restart
    #[arg(long, value_name = "SIZE", requires = "from", conflicts_with = "checkpoint", value_parser = size, allow_hyphen_values = true)]
    checkpoint_size: Option<Bytes>,
    /// A record of `roofmark run storage`, for the write and read rates
    #[arg(long, value_name = "RECORD", requires = "checkpoint_size", conflicts_with = "checkpoint")]
    pub from: Option<PathBuf>,
    /// How many nodes reach those rates at the same time [default: 1]
    #[arg(long, value_name = "N", requires = "from", value_parser = chips, allow_hyphen_values = true)]
    writers: Option<u64>,
}

fn size(text: &str) -> Result<Bytes, String> {
    values::within(text, Bytes(1_000_000)..=Bytes(100_000_000_000_000_000))
}

impl Args {
    pub fn has_nodes_to_repair(&self) -> bool {
        self.spares.is_some() || self.repair.is_some()
    }

    pub fn currency(&self) -> Option<&str> {
        self.price.as_ref()?.currency.as_deref()
    }

    pub fn settle(&self, failures: &mut Failures, assumptions: &mut Assumptions) -> anyhow::Result<Policy> {
        for (flag, is_given) in [("--scale-to", self.scale_to.is_some()), ("--price", self.price.is_some())] {
            ensure!(
                !is_given || failures.chips.is_some(),
                "{flag} needs --chips or --nodes: the size of the cluster that had the failures"
            );
        }
        let checkpoints = self.checkpoints.given();
        let mode = checkpoints.mode(assumptions);
        if let Some(every) = self.every {
            assumptions.note("checkpoint every", Some(every.0), every, Origin::Given);
        }
        let transfers = match self.from.as_deref().zip(self.checkpoint_size) {
            Some((path, size)) => self.transfers(path, size, assumptions, &mut failures.notes)?,
            None => Transfers::default(),
        };
        Ok(Policy {
            scale_to: self.scale_to,
            mode,
            costs: checkpoints.costs(transfers, Mode::VARIANTS, assumptions),
            every: self.every,
            stragglers: assumptions.choose_share("stragglers", self.stragglers, 0.0),
            spares: self.spares,
            repair: self.repair(failures, assumptions),
            price_per_chip_hour: self.price_per_chip_hour(failures.chips_per_node, assumptions),
            seed: assumptions.choose("simulation seed", &[(self.seed, Origin::Given)], 1, |seed| seed as f64),
        })
    }

    fn transfers(
        &self,
        path: &Path,
        size: Bytes,
        assumptions: &mut Assumptions,
        notes: &mut Vec<String>,
    ) -> anyhow::Result<Transfers> {
        let record = record::file::read(path)?;
        assumptions.note("checkpoint size", Some(size.0 as f64), size, Origin::Given);
        let writers =
            assumptions.choose("writers", &[(self.writers, Origin::Given)], 1, |nodes| nodes as f64);
        notes
            .extend(record.findings.iter().map(|finding| format!("{}: {}", path.display(), finding.message)));
        if writers > 1 {
            notes.push(format!(
                "One node's rates were measured. The checkpoint time assumes that {writers} nodes each reach \
                 them at once."
            ));
        }
        let mut time = |name, id: storage::Kind| {
            let rate = slowest(&record, id)?;
            assumptions.note(name, Some(rate.0), rate, Origin::Measured);
            Some(Seconds(size.0 as f64 / (rate.0 * writers as f64)))
        };
        let write = time("storage/write", storage::Kind::Write).with_context(|| {
            format!(
                "{} has no valid result for storage/write. Make one with `roofmark run storage --path DIR`, or \
                 give --checkpoint.",
                path.display()
            )
        })?;
        Ok(Transfers { write: Some(write), read: time("storage/read", storage::Kind::Read) })
    }

    fn repair(&self, failures: &Failures, assumptions: &mut Assumptions) -> Option<Seconds> {
        match self.spares {
            Some(spares) => {
                assumptions.note("spares", Some(spares as f64), many(spares, "node"), Origin::Given)
            }
            None => assumptions.note("spares", None, "always at hand, unpaid", Origin::Default),
        }
        let logged = failures.history.as_ref().and_then(|history| history.repair.as_ref());
        let (repair, origin) = (self.repair.map(|time| (time, Origin::Given)))
            .or(logged.map(|repairs| (repairs.mean_seconds, Origin::Measured)))
            .or(self.spares.map(|_| (DEFAULT_REPAIR, Origin::Default)))?;
        assumptions.note("repair time", Some(repair.0), long(repair), origin);
        Some(repair)
    }

    fn price_per_chip_hour(&self, chips_per_node: u64, assumptions: &mut Assumptions) -> Option<f64> {
        let price = self.price.as_ref()?;
        let amount = price.per_chip().unwrap_or(price.amount / chips_per_node as f64);
        let text = format!("{} a chip-hour", in_currency(amount, self.currency()));
        assumptions.note("price", Some(amount), text, Origin::Given);
        Some(amount)
    }
}

/// A checkpoint is whole when its slowest writer has finished.
fn slowest(record: &Record, id: storage::Kind) -> Option<ByteRate> {
    const PLAUSIBLE: std::ops::Range<f64> = 1.0..1e15;
    let results = record.measurements.iter().filter(|result| result.id() == BenchmarkId::Storage(id));
    let has_headline = results.clone().any(|result| result.headline);
    let rates = results.filter(|result| result.headline || !has_headline).filter_map(|result| result.rate());
    rates.filter(|rate| PLAUSIBLE.contains(rate)).reduce(f64::min).map(ByteRate)
}
