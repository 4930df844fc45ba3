//! The words for a training plan that its screen and its plot share.

use crate::analysis::planning::training::{Layout, Plan};
use crate::base::units::grouped;

pub fn title(plan: &Plan) -> String {
    let sheet = if plan.preliminary { " (preliminary sheet)" } else { "" };
    format!("Training {} on {} x {}{sheet}", plan.model, grouped(plan.chips as f64), plan.chip)
}

/// `TP 8, PP 16, DP 64`, without the kinds that are not used.
pub fn sizes(layout: &Layout) -> String {
    let all = [("TP", layout.tp), ("CP", layout.cp), ("PP", layout.pp), ("DP", layout.dp), ("EP", layout.ep)];
    let used = all.into_iter().filter(|(name, size)| *size > 1 || *name == "DP");
    used.map(|(name, size)| format!("{name} {size}")).collect::<Vec<_>>().join(", ")
}

pub fn layout(layout: &Layout) -> String {
    let Layout { virtual_stages, micro_batch, micro_batches, zero, recompute, .. } = layout;
    let chunks =
        if *virtual_stages > 1 { format!("{virtual_stages} virtual stages; ") } else { String::new() };
    let plural = if *micro_batches == 1 { "" } else { "es" };
    format!(
        "{}; {chunks}{micro_batches} micro batch{plural} of {micro_batch}; ZeRO {zero}; recompute {}",
        sizes(layout),
        recompute.name()
    )
}

/// What a reader must know before relying on the figures.
pub fn cautions(plan: &Plan) -> Vec<String> {
    let unvalidated = (!plan.unvalidated.is_empty())
        .then(|| format!("Not validated by any published run: {}.", plan.unvalidated.join("; ")));
    let preliminary =
        plan.preliminary.then(|| "The chip's sheet is preliminary, and may still change.".into());
    let too_large =
        (plan.fits == Some(false)).then(|| "It does not fit: the speeds are as if it did.".into());
    [too_large, preliminary, unvalidated].into_iter().flatten().collect()
}
