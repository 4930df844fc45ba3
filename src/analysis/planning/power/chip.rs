//! What one chip draws, from the best source for each figure: a flag, a measurement, the sheet, a default.

use anyhow::{Context, ensure};
use serde::Serialize;

use super::measured::sound;
use super::{Measured, Request, print_power};
use crate::analysis::energy::USUAL_OVERHEAD;
use crate::analysis::planning::assumptions::Assumptions;
use crate::analysis::planning::assumptions::Origin::{self, Given, Sheet};
use crate::base::units::Watts;

/// What a chip draws with nothing to do, as a share of its rating. An assumption.
const USUAL_IDLE: f64 = 0.15;

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Chip {
    /// What supplies must be sized for.
    pub peak: Watts,
    /// What energy is counted with.
    pub mean: Watts,
    pub idle: Watts,
    /// Its share of hosts, switches and fans, taken as constant.
    pub overhead: Watts,
}

fn first(assumptions: &mut Assumptions, name: &str, sources: &[(Option<Watts>, Origin)]) -> Option<Watts> {
    let (power, origin) = sources.iter().find_map(|(power, origin)| Some(((*power)?, *origin)))?;
    assumptions.note(name, Some(power.0), print_power(power), origin);
    Some(power)
}

impl Chip {
    /// `rack_chips` is how many chips a whole rack's power is for, if that is known.
    pub(super) fn settle(
        request: &Request,
        measured: &Measured,
        rack_chips: Option<u64>,
        assumptions: &mut Assumptions,
        notes: &mut Vec<String>,
    ) -> anyhow::Result<Self> {
        let sheet = request.sheet.as_ref().or(measured.sheet.as_ref());
        let rating = sheet.and_then(|sheet| sheet.power).and_then(sound);
        let share = |rack: Option<Watts>| Some(rack? * (rack_chips? as f64).recip());
        let (given_share, metered_share) = (share(request.rack_power), share(measured.rack));
        ensure!(
            request.rack_power.is_none() || rack_chips.is_some(),
            "--rack-power needs --chips-per-rack: how many chips draw it."
        );
        if measured.rack.is_some() && rack_chips.is_none() {
            notes.push("The soak's meter was a rack's. It is used only with --chips-per-rack.".into());
        }

        let sources = [
            (request.chip_power, Given),
            (measured.peak, Origin::Measured),
            (rating, Sheet),
            (given_share, Given),
            (metered_share, Origin::Measured),
        ];
        let peak = first(assumptions, "chip at its peak", &sources).context(
            "nothing tells the chip's power: no sheet states it and no record has measured it. Give --chip-power.",
        )?;
        let is_metered = request.chip_power.is_none() && measured.includes_host;
        if is_metered {
            notes.push("The soak has only the node's meter, so a chip's power includes its host.".into());
        } else if request.chip_power.or(measured.peak).or(rating).is_none() {
            notes.push(
                "Nothing tells the chip's own power, so it includes the rest of the rack, and the swing is \
                 overstated. Give --chip-power."
                    .into(),
            );
        }
        let rated = measured.default_limit.or(rating).unwrap_or(peak);
        if measured.name.is_some() && measured.peak.is_none() && measured.rack.is_none() {
            notes.push("No record has a reading of power under load; `soak` and `energy` take one.".into());
        } else if request.chip_power.is_none() && peak < rated * 0.95 {
            let rated = print_power(rated);
            notes.push(format!(
                "Other work may draw up to the chip's {rated}. Cap it, or give that as --chip-power."
            ));
        }

        let measured_mean =
            measured.mean.filter(|mean| *mean <= peak && is_metered == measured.includes_host);
        let sources =
            [(request.mean_power, Given), (measured_mean, Origin::Measured), (Some(peak), Origin::Default)];
        let mean = first(assumptions, "chip on average", &sources).unwrap_or(peak);
        ensure!(
            mean <= peak,
            "--mean-power {mean} is over the chip's peak of {peak}. Raise --chip-power too."
        );

        let usual_idle = Watts((rated.0 * USUAL_IDLE).min(mean.0));
        let measured_idle = measured.idle.filter(|idle| *idle <= mean);
        let sources = [
            (request.idle_power, Given),
            (measured_idle, Origin::Measured),
            (Some(usual_idle), Origin::Default),
        ];
        let idle = first(assumptions, "chip when idle", &sources).unwrap_or(usual_idle);
        ensure!(
            idle <= mean,
            "--idle-power {idle} is over the {mean} that the chip draws at work. Lower it."
        );

        let beyond_chip = |share: Option<Watts>| share.map(|share| Watts(share.0 - peak.0));
        let sources = [
            (request.overhead.or(beyond_chip(given_share)), Given),
            (
                beyond_chip(metered_share).or(is_metered.then_some(Watts(0.0))).or(measured.overhead),
                Origin::Measured,
            ),
            (Some(rated * USUAL_OVERHEAD), Origin::Default),
        ];
        let overhead = first(assumptions, "hosts and network, per chip", &sources).unwrap_or_default();
        ensure!(
            overhead.0 >= 0.0,
            "the rack's power is less than its chips' alone, at {peak} each. Check --chips-per-rack."
        );
        Ok(Self { peak, mean, idle, overhead })
    }
}
