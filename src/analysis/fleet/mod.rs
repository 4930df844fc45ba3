//! Many hosts held against each other: which are slow, broken or short of a GPU, and how they differ.

mod builds;
mod digest;
pub mod hostlist;
mod node;
mod rates;
mod software;

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

pub use builds::Group;
pub use digest::Digest;
pub use rates::{Distribution, Outlier};
pub use software::{Difference, Setting};

use crate::domain::finding::Code;
use crate::domain::record::{Record, Verdict};
use node::Node;

#[derive(Debug, Serialize)]
pub struct Fleet {
    pub verdict: Verdict,
    pub records: usize,
    /// How many different hosts the records are of.
    pub hosts: usize,
    pub expected_hosts: Option<usize>,
    pub groups: Vec<Group>,
    pub distributions: Vec<Distribution>,
    /// The slowest first.
    pub outliers: Vec<Outlier>,
    /// The gravest first.
    pub problems: Vec<Problem>,
    pub differences: Vec<Difference>,
    pub damaged: Vec<Damaged>,
    /// Hosts with more than one record.
    pub repeated: Vec<String>,
    /// Hosts that have no result in common with another.
    pub uncompared: Vec<String>,
    /// Hosts with a result far above the median, which may mean that most of the others are slow.
    pub ahead: Vec<String>,
    /// Every host that is an outlier, fails or is incomplete.
    pub suspects: Vec<String>,
    /// The suspects as Slurm's `--exclude` takes them.
    pub exclude: String,
    /// Suspects that `exclude` lacks, as they have no name that is safe in a shell.
    pub unlisted: Vec<String>,
}

/// What is wrong with a host, other than its rates beside the others'.
#[derive(Clone, Debug, Serialize)]
pub struct Problem {
    /// `null` where the record of a job puts it down to no host.
    pub host: Option<String>,
    pub verdict: Verdict,
    pub code: Code,
    pub message: String,
    pub source: String,
}

#[derive(Debug, Serialize)]
pub struct Damaged {
    pub source: String,
    pub message: String,
}

impl Fleet {
    pub fn of(digests: &[Digest], damaged: Vec<Damaged>, expected_hosts: Option<usize>) -> Self {
        let nodes: Vec<&Node> = digests.iter().flat_map(|digest| &digest.nodes).collect();
        let mut records_by_host = BTreeMap::<&str, usize>::new();
        nodes.iter().for_each(|node| *records_by_host.entry(&node.host).or_default() += 1);
        let rates = rates::compare(&nodes);
        let (groups, mut problems) = builds::census(&nodes);
        problems.extend(digests.iter().flat_map(|digest| digest.problems.iter().cloned()));
        problems.sort_by_key(|problem| std::cmp::Reverse(problem.verdict));

        let unsound = problems.iter().filter(|problem| problem.verdict >= Verdict::Incomplete);
        let suspects: BTreeSet<&str> = (unsound.filter_map(|problem| problem.host.as_deref()))
            .chain(rates.outliers.iter().map(|outlier| outlier.host.as_str()))
            .collect();
        let named = nodes.iter().filter(|node| node.is_named).map(|node| node.host.as_str()).collect();
        let (exclude, unlisted) = hostlist::for_slurm(&suspects, &named);
        let hosts_where = |holds: &dyn Fn(&str, usize) -> bool| {
            let chosen = records_by_host.iter().filter(|(host, records)| holds(host, **records));
            chosen.map(|(host, _)| host.to_string()).collect()
        };
        let mut fleet = Self {
            verdict: Verdict::Pass,
            records: digests.len(),
            hosts: records_by_host.len(),
            expected_hosts,
            groups,
            differences: software::differences(&nodes),
            damaged,
            repeated: hosts_where(&|_, records| records > 1),
            uncompared: hosts_where(&|host, _| !rates.compared.contains(host)),
            ahead: hosts_where(&|host, _| rates.ahead.contains(host)),
            suspects: suspects.into_iter().map(String::from).collect(),
            exclude,
            unlisted,
            problems,
            distributions: rates.distributions,
            outliers: rates.outliers,
        };
        fleet.verdict = fleet.judged();
        fleet
    }

    /// Of these titled records. `None` unless hosts have results in common.
    pub fn among(records: &[(&str, &Record)]) -> Option<Self> {
        let digests = Vec::from_iter(records.iter().map(|(title, record)| Digest::of(record, title)));
        Some(Self::of(&digests, Vec::new(), None)).filter(|fleet| !fleet.distributions.is_empty())
    }

    pub fn missing_hosts(&self) -> usize {
        self.expected_hosts.unwrap_or(0).saturating_sub(self.hosts)
    }

    fn judged(&self) -> Verdict {
        let reasons = [
            (!self.outliers.is_empty(), Verdict::Fail),
            (!self.damaged.is_empty() || self.missing_hosts() > 0, Verdict::Incomplete),
            (!self.uncompared.is_empty() || !self.ahead.is_empty(), Verdict::Warn),
        ];
        let own = reasons.into_iter().filter(|(holds, _)| *holds).map(|(_, verdict)| verdict);
        own.chain(self.problems.iter().map(|problem| problem.verdict)).max().unwrap_or(Verdict::Pass)
    }
}
