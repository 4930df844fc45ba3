//! The links between chips, and how long a collective takes on them.

use crate::base::units::{ByteRate, Seconds};

/// One step of a collective, or one message between stages.
const LATENCY: Seconds = Seconds(5e-6);

/// How the chips of a scale-up domain are joined.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wiring {
    Switch,
    /// Each of a chip's `ports` leads to one other chip.
    Mesh {
        ports: f64,
    },
    /// Each chip has a link each way on each axis.
    Torus {
        axes: f64,
    },
}

/// Rates are what one chip reaches in one direction.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fabric {
    pub domain: u64,
    pub wiring: Wiring,
    pub link: ByteRate,
    pub network: ByteRate,
    /// The chips with full bisection between them; `None` for all.
    pub pod: Option<u64>,
    /// How many times less bandwidth there is between pods.
    pub oversubscription: f64,
}

/// `size` chips, each `stride` places after the last.
#[derive(Clone, Copy, Debug)]
pub struct Axis {
    pub size: u64,
    pub stride: u64,
}

impl Axis {
    /// How many are in one block of neighbours, when they are spread evenly over the fewest blocks.
    fn within(self, block: u64) -> f64 {
        self.size as f64 / self.size.div_ceil((block / self.stride).max(1)) as f64
    }
}

/// The time of an operation, as a function of its size.
#[derive(Clone, Copy, Debug, Default)]
pub struct Route {
    latency: Seconds,
    per_byte: Seconds,
}

impl Route {
    pub fn time(self, bytes: f64) -> Seconds {
        self.latency + self.per_byte * bytes
    }

    /// The tiers work at the same time, so the slowest sets the pace. Each has its share of the bytes.
    fn over(members: f64, tiers: [(f64, ByteRate); 3]) -> Self {
        let used = tiers.into_iter().filter(|(share, _)| *share > 0.0);
        let per_byte = used.map(|(share, rate)| share / rate.0).fold(0.0, f64::max);
        Self { latency: LATENCY * members.log2(), per_byte: Seconds(per_byte) }
    }
}

impl Fabric {
    /// An all-gather or a reduce-scatter, by the size of the whole array, in a job of `chips`.
    ///
    /// It is hierarchical: the members inside a domain or a pod share what must come from outside.
    pub fn ring(&self, group: &[Axis], chips: u64) -> Route {
        let [in_domain, in_pod, all] = self.members(group);
        let tiers = [
            (1.0 - 1.0 / in_domain, self.link_among(in_domain, chips)),
            (1.0 / in_domain - 1.0 / all, self.network),
            (1.0 / in_pod - 1.0 / all, self.between_pods()),
        ];
        Route::over(all, tiers)
    }

    /// By the bytes that one chip deals out.
    pub fn all_to_all(&self, group: Axis, chips: u64) -> Route {
        let [in_domain, in_pod, all] = self.members(&[group]);
        let inside = match self.wiring {
            // A message takes a quarter of the side in hops on each axis, and each hop occupies a link.
            Wiring::Torus { axes } => self.link * (4.0 / (axes * in_domain.powf(1.0 / axes))).min(1.0),
            _ => self.link_among(in_domain, chips),
        };
        let tiers = [
            ((in_domain - 1.0) / all, inside),
            (1.0 - in_domain / all, self.network),
            (1.0 - in_pod / all, self.between_pods()),
        ];
        Route::over(all, tiers)
    }

    /// A message to the next stage of a pipeline, over the slowest hop.
    pub fn neighbour(&self, stages: Axis) -> Route {
        let span = stages.size * stages.stride;
        let rate = match (self.wiring, self.pod.filter(|pod| span > *pod)) {
            _ if stages.size == 1 => return Route::default(),
            (Wiring::Switch, _) if span <= self.domain => self.link,
            (Wiring::Mesh { ports }, _) if span <= self.domain => self.link * (1.0 / ports),
            (Wiring::Torus { axes }, _) if span <= self.domain => self.link * (0.5 / axes),
            (_, None) => self.network,
            (_, Some(pod)) => {
                let leaving = (stages.stride as f64 / pod as f64).min(1.0);
                self.network * (1.0 / (leaving * self.oversubscription).max(1.0))
            }
        };
        Route { latency: LATENCY, per_byte: Seconds(1.0 / rate.0) }
    }

    /// In one domain, in one pod, and in all.
    fn members(&self, group: &[Axis]) -> [f64; 3] {
        [self.domain, self.pod.unwrap_or(u64::MAX), u64::MAX]
            .map(|block| group.iter().map(|axis| axis.within(block)).product())
    }

    fn between_pods(&self) -> ByteRate {
        self.network * (1.0 / self.oversubscription)
    }

    /// Without a switch, only the links that lead to other members carry their traffic.
    fn link_among(&self, members: f64, chips: u64) -> ByteRate {
        let share = match self.wiring {
            Wiring::Switch => 1.0,
            Wiring::Mesh { ports } => (members - 1.0) / ports,
            Wiring::Torus { axes } => {
                let slice = self.domain.min(chips).max(2) as f64;
                (axes * members.log2() / slice.log2() - 1e-9).ceil().max(1.0) / axes
            }
        };
        self.link * share.min(1.0)
    }
}
