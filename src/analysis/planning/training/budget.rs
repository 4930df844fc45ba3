//! The days and the cost of a token budget, and whether a faster network is worth its price.

use anyhow::ensure;
use serde::Serialize;

use super::network::NETWORK_SHARE;
use super::search::best_again;
use super::{Estimate, Fabric, Fixed, Job};
use crate::analysis::planning::assumptions::{Assumptions, Origin};
use crate::analysis::planning::reliability::goodput::{DEFAULT_CHIP_HOURS_PER_FAILURE, chip_hours, job_mtbf};
use crate::analysis::planning::reliability::scheme::{Costs, Mode, Scheme};
use crate::analysis::planning::reliability::{Checkpoints, Transfers};
use crate::base::units::{ByteRate, Seconds, TokenRate, grouped, in_currency, significant};

const USUAL_TOKENS: f64 = 1e12;
/// Below this a job makes no progress worth a figure.
const LEAST_GOODPUT: f64 = 1e-4;

/// What a user says of the run. Prices are for one chip and one hour, in any one currency.
#[derive(Clone, Debug, Default)]
pub struct Terms {
    pub tokens: Option<f64>,
    pub price: Option<f64>,
    pub currency: Option<String>,
    /// Of the whole job, at the size that was asked for.
    pub mtbf: Option<Seconds>,
    pub checkpoints: Checkpoints,
    pub faster_network: Option<ByteRate>,
    /// What the faster network adds to `price`.
    pub faster_network_price: Option<f64>,
}

pub struct Budget {
    tokens: f64,
    price: Option<f64>,
    chip_hours_per_failure: f64,
    mode: Mode,
    costs: Costs,
}

/// Times include what failures and checkpoints lose. They are `None` where the job never gets anywhere.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Run {
    pub tokens: f64,
    pub goodput: f64,
    pub run_seconds: Option<Seconds>,
    pub days: Option<f64>,
    pub chip_hours: Option<f64>,
    pub cost: Option<f64>,
}

impl Terms {
    pub fn budget(&self, chips: u64, assumptions: &mut Assumptions) -> Budget {
        let (tokens, origin) = Origin::given_or(self.tokens, USUAL_TOKENS);
        assumptions.note("token budget", Some(tokens), grouped(tokens), origin);
        let usual = job_mtbf(DEFAULT_CHIP_HOURS_PER_FAILURE, chips);
        let mtbf = assumptions.choose("job MTBF", &[(self.mtbf, Origin::Given)], usual, |time| time.0);
        let mode = self.checkpoints.mode(assumptions);
        let costs = self.checkpoints.costs(Transfers::default(), &[mode], assumptions);
        for (name, price) in [("price", self.price), ("faster network's price", self.faster_network_price)] {
            if let Some(price) = price {
                let text =
                    format!("{} a chip-hour", in_currency(significant(price), self.currency.as_deref()));
                assumptions.note(name, Some(price), text, Origin::Given);
            }
        }
        Budget { tokens, price: self.price, chip_hours_per_failure: chip_hours(mtbf, chips), mode, costs }
    }
}

impl Budget {
    pub fn run(&self, chips: u64, rate_per_chip: TokenRate) -> Run {
        let mtbf = job_mtbf(self.chip_hours_per_failure, chips);
        let goodput = Scheme::best(self.mode, &self.costs, mtbf).running(mtbf).kept;
        let kept_rate = rate_per_chip.0 * chips as f64 * goodput;
        let time = (goodput >= LEAST_GOODPUT).then(|| Seconds(self.tokens / kept_rate));
        let chip_hours = time.map(|time| chip_hours(time, chips));
        Run {
            tokens: self.tokens,
            goodput,
            run_seconds: time,
            days: time.map(|time| time / Seconds::DAY),
            chip_hours,
            cost: chip_hours.zip(self.price).map(|(hours, price)| hours * price),
        }
    }
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct FasterNetwork {
    pub rate: ByteRate,
    pub speedup: f64,
    /// The most that it may add to a chip-hour's price and still make a token no dearer.
    pub break_even_price: Option<f64>,
    /// Of the whole run, with the faster network's price.
    pub cost: Option<f64>,
    pub pays: Option<bool>,
}

impl FasterNetwork {
    /// Whatever of the layout is open is searched again, as a faster network may favour another.
    pub fn new(
        job: &Job,
        fixed: &Fixed,
        now: &Estimate,
        terms: &Terms,
        run: &Run,
    ) -> anyhow::Result<Option<Self>> {
        let Some(rate) = terms.faster_network else { return Ok(None) };
        let fabric = Fabric { network: rate * NETWORK_SHARE, ..job.fabric };
        ensure!(
            fabric.network > job.fabric.network,
            "--faster-network {} is no faster than the plan's {}. Give a higher rate, or a lower --network.",
            rate.in_bits(),
            ByteRate(job.fabric.network.0 / NETWORK_SHARE).in_bits()
        );
        let faster = Job { fabric, ..job.clone() };
        let speedup = now.step.total() / best_again(&faster, fixed, now.layout)?.step.total();
        let break_even_price = terms.price.map(|price| price * (speedup - 1.0));
        let price = terms.price.zip(terms.faster_network_price).map(|(price, extra)| price + extra);
        Ok(Some(Self {
            rate,
            speedup,
            break_even_price,
            cost: run.chip_hours.zip(price).map(|(hours, price)| hours / speedup * price),
            pays: break_even_price.zip(terms.faster_network_price).map(|(most, extra)| extra < most),
        }))
    }
}
