//! A fleet on the screen: its hardware, its rates, what is amiss, and the hosts to keep jobs off.

use super::closing::verdict_line;
use crate::analysis::fleet::Fleet;
use crate::report::{fleet, text};

pub fn fleet(fleet: &Fleet) -> String {
    let mut sections: Vec<String> =
        vec![fleet.groups.iter().map(|group| text::paragraph("", &fleet::group(group))).collect()];
    let headings = fleet::DISTRIBUTION_HEADINGS.map(|heading| heading.to_lowercase().replace(">on", "on"));
    for distributions in fleet::by_hardware(fleet) {
        let title = text::title(&distributions[0].hardware);
        let rows = distributions.iter().map(fleet::distribution_row);
        sections.push(format!("{title}{}", text::table(&headings, rows)));
    }
    let differs = |difference| text::paragraph("differs: ", &fleet::difference(difference));
    sections.push(fleet.differences.iter().map(differs).collect());
    let remark = |(severity, message): (_, String)| super::remark(severity, &message);
    sections.push(fleet::remarks(fleet, fleet::Sources::Named).into_iter().map(remark).collect());
    // Never wrapped, so that it can be copied.
    let exclude = (!fleet.exclude.is_empty()).then(|| format!("For Slurm: --exclude={}\n", fleet.exclude));
    sections.push(exclude.unwrap_or_default() + &verdict_line(fleet.verdict, &fleet::conclusion(fleet)));
    text::separated(sections)
}
