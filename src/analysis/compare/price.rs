//! Prices, and the rule that all of one comparison are of one kind.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::{Context, bail, ensure};
use serde::Serialize;

use super::Caveat;
use super::entries::{Entries, find_chip};
use crate::base::grouping::distinct;

pub type Prices = BTreeMap<String, Price>;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Price {
    pub amount: f64,
    pub currency: Option<String>,
    pub term: Term,
    pub per: Scope,
    pub chips_per_node: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Term {
    Purchase,
    Hourly,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Scope {
    Chip,
    Node,
}

impl Price {
    pub fn per_chip(&self) -> Option<f64> {
        match self.per {
            Scope::Chip => Some(self.amount),
            Scope::Node => self.chips_per_node.map(|chips| self.amount / f64::from(chips)),
        }
    }

    /// What keeps it from being set against `other`, and the remedy.
    fn clash(&self, other: &Self) -> Option<&'static str> {
        let currencies = self.currency.as_ref().zip(other.currency.as_ref());
        if self.term != other.term {
            Some("Purchase and hourly prices are never mixed. Give one kind, as in 25000 or 2.50/h.")
        } else if self.per != other.per {
            Some("A node's price includes its host, so it is never set against a chip's. Give one kind.")
        } else if currencies.is_some_and(|(own, other)| own != other) {
            Some("Convert them to one currency.")
        } else {
            None
        }
    }
}

/// `2.5 USD an hour per chip`, `250000 per node of 8`.
impl fmt::Display for Price {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let currency = self.currency.as_ref().map(|code| format!(" {code}")).unwrap_or_default();
        let term = if self.term == Term::Hourly { " an hour" } else { "" };
        write!(formatter, "{}{currency}{term} per ", self.amount)?;
        match (self.per, self.chips_per_node) {
            (Scope::Chip, _) => write!(formatter, "chip"),
            (Scope::Node, None) => write!(formatter, "node"),
            (Scope::Node, Some(chips)) => write!(formatter, "node of {chips}"),
        }
    }
}

/// One price for each chip that has any.
pub fn settle(
    entries: &Entries,
    chips: &[String],
    typed: &[(String, Price)],
    caveats: &mut Vec<Caveat>,
) -> anyhow::Result<Prices> {
    let mut offers: Vec<(&String, &Price, &str)> = Vec::new();
    for (name, price) in typed {
        offers.push((find_chip(chips, name).context("--price")?, price, "--price"));
    }
    let overridden: Vec<_> = offers.iter().map(|(chip, ..)| *chip).collect();
    let mut strangers = Vec::new();
    for quote in entries.quotes.iter().filter(|quote| !overridden.contains(&&quote.chip)) {
        match &quote.price {
            Some(price) if chips.contains(&quote.chip) => offers.push((&quote.chip, price, &quote.place)),
            Some(_) => strangers.push(quote.chip.clone()),
            None => {}
        }
    }
    caveats
        .extend((!strangers.is_empty()).then(|| Caveat::PricedWithoutResults { chips: distinct(strangers) }));

    let mut kept: Vec<(&String, &Price, &str)> = Vec::new();
    for (chip, price, place) in offers {
        for (other_chip, other, other_place) in &kept {
            let differs = *other_chip == chip && other.amount != price.amount;
            let remedy = differs.then_some("Keep one, or give the two offers different names.");
            if let Some(remedy) = price.clash(other).or(remedy) {
                bail!(
                    "{place}: {chip} costs {price}, but {other_chip} costs {other} ({other_place}). {remedy}"
                );
            }
        }
        if kept.iter().all(|(known, ..)| *known != chip) {
            kept.push((chip, price, place));
        }
    }
    let sized = |(chip, price, place): (&String, &Price, &str)| {
        let mut price = price.clone();
        if price.per == Scope::Node && price.chips_per_node.is_none() {
            let own = entries.quotes.iter().filter(|quote| quote.chip == *chip);
            let counts = distinct(own.filter_map(|quote| quote.chips_per_node));
            ensure!(
                counts.len() == 1,
                "{place}: the price of {chip} is per node, but the sources do not settle how many chips a \
                 node has. Say so, as in 250000/8chips, or in a `chips per node` column."
            );
            price.chips_per_node = Some(counts[0]);
        }
        Ok((chip.clone(), price))
    };
    kept.into_iter().map(sized).collect()
}
