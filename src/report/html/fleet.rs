//! Hosts of the same hardware beside each other.

use super::blocks::{self, Badge, Block, Cell, Paper};
use crate::analysis::fleet::{Diagnosis, Distribution, Fleet};
use crate::base::units::counted;
use crate::domain::record::Severity;
use crate::report::fleet::{self, Sources};
use crate::report::svg;

pub fn blocks(fleet: &Fleet) -> Vec<Block> {
    let mut blocks = vec![blocks::text(&fleet::conclusion(fleet))];
    let (nodes, more) = fleet::nodes(fleet);
    let line = |node: &Diagnosis| {
        vec![node.host.clone().into(), Cell::Badge(Badge(node.verdict.into())), node.cause.clone().into()]
    };
    blocks.extend(
        (!nodes.is_empty()).then(|| blocks::table(&["Node", "Verdict", "Cause"], nodes.iter().map(line))),
    );
    blocks.extend(more.map(|more| blocks::note(&more)));
    let remark =
        |(severity, sentence): (Severity, String)| vec![Cell::Badge(Badge(severity.into())), sentence.into()];
    let remarks = fleet::remarks(fleet, Sources::Omitted);
    blocks.extend(
        (!remarks.is_empty()).then(|| blocks::table(&["Verdict", "Why"], remarks.into_iter().map(remark))),
    );
    let groups: Vec<String> = fleet.groups.iter().map(fleet::group).collect();
    let exclusions = fleet::exclusions(fleet).into_iter().map(|(whom, what)| (whom, Some(what)));
    let hardware = ("Hardware", (!groups.is_empty()).then(|| groups.join("; ")));
    let differences =
        fleet.differences.iter().map(|difference| ("Differs", Some(fleet::difference(difference))));
    blocks.push(blocks::facts(exclusions.chain([hardware]).chain(differences)));
    for distributions in fleet::by_hardware(fleet) {
        let table =
            blocks::table(&fleet::DISTRIBUTION_HEADINGS, distributions.iter().map(fleet::distribution_row));
        blocks.extend([
            blocks::subheading(&distributions[0].hardware),
            blocks::plots(&plots(distributions)),
            blocks::folded(
                &format!("{} as a table", counted(distributions.len(), "test")),
                Paper::Printed,
                &[table],
            ),
        ]);
    }
    blocks
}

/// In two halves, which stand side by side where there is room.
fn plots(distributions: &[Distribution]) -> Vec<String> {
    let halves = distributions.chunks(distributions.len().div_ceil(2).max(4));
    halves.map(|half| svg::histograms(half, distributions)).collect()
}
