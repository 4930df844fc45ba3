//! The collectives that other tools run, which are more than roofmark runs itself.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Collective {
    AllReduce,
    AllGather,
    ReduceScatter,
    AllToAll,
    SendReceive,
    Broadcast,
    Reduce,
    Gather,
    Scatter,
    Hypercube,
}

impl Collective {
    /// Each comes before those whose names are part of its own.
    pub const ALL: [Self; 10] = [
        Self::ReduceScatter,
        Self::AllReduce,
        Self::AllGather,
        Self::AllToAll,
        Self::SendReceive,
        Self::Broadcast,
        Self::Reduce,
        Self::Gather,
        Self::Scatter,
        Self::Hypercube,
    ];

    /// Its name in an id, and then its names in other tools.
    fn names(self) -> &'static [&'static str] {
        match self {
            Self::AllReduce => &["all-reduce", "allreduce", "psum"],
            Self::AllGather => &["all-gather", "allgather"],
            Self::ReduceScatter => &["reduce-scatter", "reducescatter", "psumscatter"],
            Self::AllToAll => &["all-to-all", "alltoall"],
            Self::SendReceive => &["send-receive", "sendreceive", "sendrecv", "ppermute"],
            Self::Broadcast => &["broadcast", "bcast"],
            Self::Reduce => &["reduce"],
            Self::Gather => &["gather"],
            Self::Scatter => &["scatter"],
            Self::Hypercube => &["hypercube"],
        }
    }

    pub fn name(self) -> &'static str {
        self.names()[0]
    }

    pub fn named_in(text: &str) -> Option<Self> {
        let letters: String = text.chars().filter(|c| !"_-".contains(*c)).collect::<String>().to_lowercase();
        Self::ALL.into_iter().find(|kind| kind.names().iter().any(|name| letters.contains(name)))
    }

    /// Whether its buffer is made of a block for each rank.
    pub fn has_blocks(self) -> bool {
        !matches!(self, Self::AllReduce | Self::SendReceive | Self::Broadcast | Self::Reduce)
    }

    /// Bus bandwidth over algorithm bandwidth.
    pub fn bus_factor(self, ranks: u32) -> f64 {
        let others = (f64::from(ranks) - 1.0) / f64::from(ranks);
        match self {
            Self::AllReduce => 2.0 * others,
            _ if self.has_blocks() => others,
            _ => 1.0,
        }
    }
}
