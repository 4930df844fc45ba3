//! The energy of a run and of a token, and what the electricity costs.

use anyhow::ensure;
use serde::Serialize;

use super::Request;
use crate::analysis::planning::assumptions::{Assumptions, Origin};
use crate::base::units::{Joules, Seconds, TokenRate, Watts, grouped, in_currency};

/// For a kilowatt-hour, in any currency. An assumption.
const USUAL_PRICE: f64 = 0.10;

#[derive(Debug, Serialize)]
pub struct Run {
    pub seconds: Seconds,
    pub energy: Joules,
    pub cost: f64,
    /// Of both costs, where the user named one.
    pub currency: Option<String>,
    pub tokens: Option<f64>,
    pub energy_per_token: Option<Joules>,
    pub cost_per_million_tokens: Option<f64>,
}

impl Run {
    /// Any two of the duration, the tokens and their rate give the third.
    pub(super) fn of(
        request: &Request,
        measured_rate: Option<TokenRate>,
        chips: u64,
        site: Watts,
        assumptions: &mut Assumptions,
    ) -> anyhow::Result<Self> {
        let is_settled = request.tokens.is_some() && request.duration.is_some();
        ensure!(
            !(is_settled && request.token_rate.is_some()),
            "--duration, --tokens and --token-rate each follow from the other two. Leave one out."
        );
        let rate = request.token_rate.or(measured_rate).filter(|_| !is_settled);
        ensure!(
            request.tokens.is_none() || is_settled || rate.is_some(),
            "--tokens needs --duration or --token-rate, or a record of `training` or `inference` with --from."
        );
        if let Some(rate) = rate {
            let origin = if request.token_rate.is_some() { Origin::Given } else { Origin::Measured };
            assumptions.note("rate per chip", Some(rate.0), rate, origin);
        }
        if let Some(tokens) = request.tokens {
            assumptions.note("tokens", Some(tokens), grouped(tokens), Origin::Given);
        }
        let site_rate = rate.map(|rate| rate * chips as f64);
        let seconds = match request.tokens.zip(site_rate) {
            Some((tokens, rate)) => Seconds(tokens / rate.0),
            None => {
                assumptions
                    .choose("duration", &[(request.duration, Origin::Given)], Seconds::DAY, |time| time.0)
            }
        };
        let tokens = request.tokens.or(site_rate.map(|rate| rate.0 * seconds.0));
        let (price, origin) = Origin::given_or(request.price, USUAL_PRICE);
        let text = in_currency(price, request.currency.as_deref());
        assumptions.note("price of a kWh", Some(price), text, origin);
        let energy = site * seconds;
        let cost = energy.kilowatt_hours() * price;
        Ok(Self {
            seconds,
            energy,
            cost,
            currency: request.currency.clone(),
            tokens,
            energy_per_token: tokens.map(|tokens| Joules(energy.0 / tokens)),
            cost_per_million_tokens: tokens.map(|tokens| 1e6 * cost / tokens),
        })
    }
}
