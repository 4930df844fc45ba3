//! The flags that say what a chip costs by the hour.

use anyhow::{Context, bail, ensure};

use crate::analysis::compare::{Price, Term};
use crate::base::units::{Seconds, Watts};
use crate::cli::values;
use crate::domain::record::inference::{HourlyPrice, Ownership};
use crate::domain::spec::Spec;

#[derive(clap::Args)]
#[group(id = "cost")]
#[command(next_help_heading = "Cost")]
pub struct Args {
    /// A chip's price: 2.50/h to rent or 25000 to buy; 98/h/8chips or 250000/node for a whole server
    #[arg(long, value_name = "AMOUNT", value_parser = price)]
    price: Option<Price>,
    /// The service life of a purchased chip, as in 5y or 48 months
    #[arg(long, value_name = "YEARS", requires = "price", value_parser = lifetime)]
    lifetime: Option<Seconds>,
    /// The price of a kWh, for a purchased chip
    #[arg(long, value_name = "AMOUNT", requires = "price", value_parser = values::electricity)]
    electricity: Option<Price>,
    /// The power of a purchased chip, with its share of host and cooling [default: from the spec]
    #[arg(long, value_name = "W", requires = "price", value_parser = values::power)]
    power: Option<Watts>,
}

fn price(text: &str) -> Result<Price, String> {
    values::price(text, None).map_err(|problem| format!("it {problem}"))
}

fn lifetime(text: &str) -> Result<Seconds, String> {
    let text = text.trim().to_lowercase().replace(',', ".");
    let (count, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let years = count.trim().parse::<f64>().ok().and_then(|count| match unit.trim_end_matches('s') {
        "" if unit.is_empty() => Some(count),
        "y" | "yr" | "year" => Some(count),
        "mo" | "month" => Some(count / 12.0),
        _ => None,
    });
    let years = years.filter(|years| (0.05..=30.0).contains(years));
    years
        .map(|years| Seconds::YEAR * years)
        .ok_or_else(|| "it must be from 1 month to 30 years, as in 5y".into())
}

impl Args {
    /// A node whose size is not given is the server's `chips`.
    pub fn of_a_chip(&self, chips: u32, sheet: Option<&Spec>) -> anyhow::Result<Option<HourlyPrice>> {
        let Some(price) = &self.price else { return Ok(None) };
        let sized = Price { chips_per_node: price.chips_per_node.or(Some(chips)), ..price.clone() };
        let (amount, currency) = (sized.per_chip().unwrap_or(price.amount), sized.currency);
        if price.term == Term::Hourly {
            ensure!(
                self.lifetime.is_none() && self.electricity.is_none() && self.power.is_none(),
                "an hourly --price includes everything. Leave out --lifetime, --electricity and --power."
            );
            return Ok(Some(HourlyPrice { currency, hourly: amount, ownership: None }));
        }
        let (Some(lifetime), Some(electricity)) = (self.lifetime, &self.electricity) else {
            bail!(
                "a purchase --price needs --lifetime and --electricity, as in --lifetime 5y --electricity 0.10. \
                 Write a rental price like 2.50/h."
            );
        };
        ensure!(
            currency.as_ref().zip(electricity.currency.as_ref()).is_none_or(|(own, other)| own == other),
            "--price and --electricity are in different currencies. Convert them to one."
        );
        let power = self.power.or_else(|| sheet?.power);
        let power = power
            .context("a purchase --price needs a chip's power. Give --power, or a --spec that has it.")?;
        let ownership = Ownership { purchase: amount, lifetime, power, electricity: electricity.amount };
        let currency = currency.or_else(|| electricity.currency.clone());
        Ok(Some(HourlyPrice { currency, hourly: ownership.hourly(), ownership: Some(ownership) }))
    }
}
