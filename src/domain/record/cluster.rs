//! What a job of several processes adds to its record.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::units::{ByteRate, Bytes, Seconds};
use crate::domain::benchmark::BenchmarkId;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Cluster {
    /// What started the ranks, as in `Slurm`.
    pub launcher: Option<String>,
    /// The MPI library; `null` where the ranks met in a folder.
    pub mpi: Option<String>,
    /// In rank order.
    pub ranks: Vec<Rank>,
    /// One for each collective, worked out from the measurements that have `params.processes`.
    pub curves: Vec<Curve>,
    pub bisection: Option<Bisection>,
    pub search: Option<Search>,
}

impl Cluster {
    /// How many ranks took part in the collectives, and on how many nodes.
    pub fn players(&self) -> (usize, usize) {
        let hosts = || self.ranks.iter().filter(|rank| rank.device.is_some()).map(|rank| &rank.host);
        (hosts().count(), hosts().collect::<HashSet<_>>().len())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Rank {
    pub host: String,
    /// `null` for a rank that took no part in the collectives.
    pub device: Option<String>,
}

/// How one collective fares as its group grows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Curve {
    /// As in `collective/all-reduce`.
    pub benchmark: BenchmarkId,
    /// The size at which bandwidth is measured and projected.
    pub bytes: Bytes,
    /// From the smallest group to the largest.
    pub points: Vec<CurvePoint>,
    pub fit: Option<Fit>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CurvePoint {
    pub ranks: u32,
    /// 1 for a group inside a node.
    pub nodes: u32,
    /// Bus bandwidth, by the time of the slowest rank.
    pub bandwidth: Option<ByteRate>,
    /// The chip link inside a node, and the network's rate across nodes.
    pub spec: Option<ByteRate>,
    pub ratio: Option<f64>,
    /// The share of the smallest group's bandwidth that this group has lost. Negative for a gain.
    pub loss: Option<f64>,
    /// The time of the smallest message.
    pub latency: Option<Seconds>,
    pub tail: Option<Tail>,
}

/// The times of operations that were timed one by one, each by its slowest rank.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Tail {
    pub operations: u32,
    pub median: Seconds,
    pub p99: Seconds,
    pub worst: Seconds,
}

/// time = `step_latency` × steps(ranks) + bytes on the bus ÷ `bandwidth`
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Fit {
    pub step_latency: Seconds,
    pub steps: Steps,
    pub bandwidth: ByteRate,
    /// Whether it was fitted to groups across nodes. If not, it knows nothing of a network.
    pub across_nodes: bool,
    /// The root mean square of its relative errors in time; `null` if it has no point to spare.
    pub error: Option<f64>,
    /// Not measured: what the fit gives for groups larger than any in the job.
    pub projections: Vec<Projection>,
}

impl Fit {
    /// Whether it misses the measurements by a factor of over two, and so has nothing to project.
    pub fn is_poor(&self) -> bool {
        self.error > Some(1.0)
    }
}

/// How the steps of a collective grow with its ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Steps {
    /// One.
    Constant,
    /// log₂ of the ranks, as in a tree.
    Logarithmic,
    /// One less than the ranks, as in a ring.
    Linear,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Projection {
    pub chips: u32,
    pub bandwidth: ByteRate,
    pub latency: Seconds,
}

/// Each rank of one half of the job exchanging with one of the other half, all at once.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Bisection {
    pub pairs: u32,
    pub bytes: Bytes,
    pub across_nodes: bool,
    /// The sum over the pairs, in one direction.
    pub bandwidth: ByteRate,
    pub slowest_pair: ByteRate,
    /// The sum of the network rates of one half's nodes.
    pub spec: Option<ByteRate>,
}

/// The search for slow ranks and links, by exchanges in pairs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Search {
    pub rounds: u32,
    pub bytes: Bytes,
    /// What a sound pair reaches in one direction.
    pub typical: ByteRate,
    /// A pair is slow under this share of `typical`.
    pub threshold: f64,
    /// Whether ranks had to wait for a CPU, so that a slow one may be the work of other processes.
    pub disturbed: bool,
    pub culprits: Vec<Culprit>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Culprit {
    pub kind: CulpritKind,
    pub ranks: Vec<u32>,
    pub hosts: Vec<String>,
    /// The best that it reached, over `typical`; 0 if no exchange gave the right data.
    pub relative: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum CulpritKind {
    /// Every rank of the node is slow with every partner.
    Node,
    /// One rank is, and others of its node are not.
    Rank,
    /// Two ranks are slow with each other, and sound with others.
    Link,
    /// Never seen to be sound, and not tried with enough sound partners to be blamed.
    Unresolved,
}
