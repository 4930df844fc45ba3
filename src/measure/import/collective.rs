//! What other tools call the collectives.

use crate::domain::benchmark::collective::Collective::{self, *};

/// Each comes before those whose names are part of its own.
const NAMES: [(Collective, &[&str]); 10] = [
    (ReduceScatter, &["reducescatter", "psumscatter"]),
    (AllReduce, &["allreduce", "psum"]),
    (AllGather, &["allgather"]),
    (AllToAll, &["alltoall"]),
    (SendReceive, &["sendreceive", "sendrecv", "ppermute"]),
    (Broadcast, &["broadcast", "bcast"]),
    (Reduce, &["reduce"]),
    (Gather, &["gather"]),
    (Scatter, &["scatter"]),
    (Hypercube, &["hypercube"]),
];

pub fn collective_in(text: &str) -> Option<Collective> {
    let letters = text.replace(['_', '-'], "").to_lowercase();
    NAMES.into_iter().find(|(_, names)| names.iter().any(|name| letters.contains(name))).map(|(kind, _)| kind)
}
