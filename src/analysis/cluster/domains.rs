//! NVLink domains that span hosts, as in an NVL72 rack, and the standard that traffic inside one is held to.

use std::collections::HashSet;

use itertools::Itertools;

use crate::analysis::assessment::{Assessment, FAILING_SHARE, HIGHEST_PLAUSIBLE};
use crate::analysis::causes::{causes, explain_shortfall};
use crate::base::units::counted;
use crate::domain::benchmark::{BenchmarkId, Span, collective::Collective};
use crate::domain::finding::Code;
use crate::domain::record::MeasurementVerdict::{Fail, Pass, Unjudged, Warn};
use crate::domain::record::{Device, Finding, Host, Index, Measurement, Severity};

/// Racks of GB200 and GB300 are published at 0.93 to 1.04 for all-reduce and 0.69 to 0.74 for all-to-all, from
/// 8 GiB on, and one tray at 0.72 for 1 GiB. Their network cards carry 0.22 or 0.44.
const ALL_REDUCE_FLOOR: f64 = 0.6;
const OTHER_FLOOR: f64 = 0.45;
/// No one board has more.
const LARGEST_BOARD: u32 = 16;

/// What the nodes of a group reach each other through.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    Network,
    OneDomain,
    /// Nothing says where the chips are, but they are sold in racks that have room for all of them.
    PresumedDomain,
    /// NVLink between some nodes, and the network between others.
    SeveralDomains,
}

/// How many chips a domain joins, if that is more than a board's.
fn rack_size(device: &Device) -> Option<u32> {
    device.sheet.as_ref()?.max_domain_chips.filter(|chips| *chips > LARGEST_BOARD)
}

/// The hosts of each clique that has more than one.
fn spanning<'a>(devices: impl IntoIterator<Item = &'a Device>) -> Vec<HashSet<&'a str>> {
    let members = devices.into_iter().filter_map(|device| device.clique().zip(device.host.as_deref()));
    let hosts = members.into_grouping_map().collect::<HashSet<_>>();
    hosts.into_values().filter(|hosts| hosts.len() > 1).collect()
}

/// MPI's benchmarks and a TPU's may go through the hosts, whatever joins the chips.
pub fn is_nccl(measurement: &Measurement) -> bool {
    matches!(measurement.tool.as_deref(), None | Some("roofmark" | "nccl-tests"))
}

pub fn reach(record: &Index, measurement: &Measurement) -> Reach {
    let devices: Vec<&Device> = measurement.devices.iter().filter_map(|id| record.device(id)).collect();
    let Some(first) = devices.first().filter(|_| is_nccl(measurement)) else { return Reach::Network };
    if devices.iter().all(|device| device.state.is_none()) {
        return match rack_size(first) {
            Some(chips) if measurement.case.ranks().unwrap_or(0).max(devices.len() as u32) > chips => {
                Reach::SeveralDomains
            }
            Some(_) => Reach::PresumedDomain,
            None => Reach::Network,
        };
    }
    match spanning(devices.iter().copied()).is_empty() {
        true => Reach::Network,
        false if devices.iter().all(|device| device.clique() == first.clique()) => Reach::OneDomain,
        false => Reach::SeveralDomains,
    }
}

/// `ratio` is to the chip link, and `cards` is the rate that the network cards would allow.
pub fn assess(record: &Index, measurement: &Measurement, ratio: f64, cards: Option<f64>) -> Assessment {
    let is_all_reduce = measurement.id() == BenchmarkId::Collective(Collective::AllReduce);
    let floor = if is_all_reduce { ALL_REDUCE_FLOOR } else { OTHER_FLOOR };
    // The switches reduce, so a GPU sends its data once where bus bandwidth counts it twice.
    let highest = HIGHEST_PLAUSIBLE * if is_all_reduce { 2.0 } else { 1.0 };
    let under = format!("under the floor of {floor:.2} for an NVLink domain");
    let (verdict, note) = if ratio > highest {
        let why = "the spec sheet is for another chip, or the timing is wrong";
        (Warn, format!("more than NVLink can carry: {why}"))
    } else if !measurement.headline {
        (Unjudged, "a point of a sweep".into())
    } else if ratio > 1.0 {
        (Pass, "above spec: the data is reduced in the NVLink switches".into())
    } else if ratio >= floor {
        (Pass, "over NVLink between the nodes".into())
    } else if !measurement.case.is_full_size(measurement.spec) {
        (Warn, format!("{under}, at a size that may be too small to fill it"))
    } else {
        let is_on_cards = cards.is_some_and(|cards| measurement.rate() <= Some(HIGHEST_PLAUSIBLE * cards));
        let is_presumed = reach(record, measurement) == Reach::PresumedDomain;
        // Two sound racks keep most of an all-reduce's rate, but not of the others'.
        let fails = (is_all_reduce || !is_presumed) && (is_on_cards || ratio < FAILING_SHARE * floor);
        let device = measurement.devices.first().and_then(|id| record.device(id));
        let causes = device.map(|device| causes(record, device, measurement)).unwrap_or_default();
        let why = match is_on_cards {
            true => "it is no faster than the network cards, as when NCCL falls back to them".into(),
            false => explain_shortfall(&causes, ratio, false).unwrap_or_default(),
        };
        let doubt = if is_presumed { PRESUMPTION } else { "" };
        (if fails { Fail } else { Warn }, format!("{under}: {why}{doubt}"))
    };
    (verdict, Some(note))
}

const PRESUMPTION: &str =
    ". The nodes are taken to be of one rack; a log made with NCCL_DEBUG=INFO says whether they are";

/// Says how a job is split into domains, and names the nodes of a rack's kind that are in none.
pub fn findings(record: &Index) -> Vec<Finding> {
    if !record.measurements.iter().any(|measurement| measurement.case.conditions.span == Some(Span::Nodes)) {
        return Vec::new();
    }
    let mut domains = spanning(&record.devices);
    let joined: HashSet<&str> = domains.iter().flatten().copied().collect();
    let is_of_a_rack = |device: &&Device| device.state.is_some() && rack_size(device).is_some();
    let is_apart = |host: &&Host| {
        !joined.contains(host.name.as_str()) && record.on_host(Some(&host.name)).iter().any(is_of_a_rack)
    };
    let apart: Vec<&Host> = record.hosts.iter().filter(is_apart).collect();
    let mut findings = Vec::new();
    if !apart.is_empty() {
        let message = format!(
            "No NVLink leads from {} to another node of the job. In one rack that is a fault: compare ClusterUUID and \
             CliqueId in `nvidia-smi -q`.",
            super::some_of(&apart)
        );
        let ids = super::devices_of(record, &apart);
        let finding = Finding::new(Code::OutsideDomain, Severity::Warn, &ids, message);
        findings.push(finding.summed_up("has no NVLink to the other nodes"));
    }
    if domains.len() > 1 {
        domains.sort_by_key(HashSet::len);
        let (least, most) = (domains[0].len(), domains[domains.len() - 1].len());
        let from = if least < most { format!("{least} to ") } else { String::new() };
        let message = format!(
            "The job spans {} NVLink domains of {from}{}. A group over several of them has no spec.",
            domains.len(),
            counted(most, "node")
        );
        findings.push(Finding::new(Code::NvlinkDomains, Severity::Info, &[], message));
    }
    findings
}
