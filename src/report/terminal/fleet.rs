//! A fleet on the screen: its hardware, its rates, what is amiss, and the hosts to keep jobs off.

use super::closing::verdict_line;
use crate::analysis::fleet::{Diagnosis, Fleet};
use crate::report::outcome::Outcome;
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
    sections.push(fleet_nodes(fleet) + &verdict_line(fleet.verdict, &fleet::conclusion(fleet)));
    text::separated(sections)
}

/// A line for each host that does not pass, and then what keeps jobs off them.
pub fn fleet_nodes(fleet: &Fleet) -> String {
    const WIDEST_NAME: usize = 24;
    let (nodes, more) = fleet::nodes(fleet);
    let widest = |of: fn(&Diagnosis) -> usize| nodes.iter().map(of).max().unwrap_or(0);
    let name_width = widest(|node| node.host.chars().count()).min(WIDEST_NAME);
    let verdict_width = widest(|node| text::word(&node.verdict).len());
    let line = |node: &Diagnosis| {
        let (host, outcome) = (text::sanitize(&node.host), Outcome::from(node.verdict));
        let verdict = outcome.style().apply_to(format!("{:verdict_width$}", outcome.to_string()));
        match host.chars().count() <= name_width {
            true => text::paragraph(&format!("{host:name_width$}  {verdict}  "), &node.cause),
            false => {
                format!("{host}\n")
                    + &text::paragraph(&format!("{:name_width$}  {verdict}  ", ""), &node.cause)
            }
        }
    };
    let lines: String = nodes.iter().map(line).chain(more.map(|more| text::paragraph("", &more))).collect();
    // Never wrapped, so that they can be copied.
    let exclusions = fleet::exclusions(fleet).into_iter().map(|(whom, what)| format!("{whom}: {what}\n"));
    text::spaced([lines]) + &exclusions.collect::<String>()
}
