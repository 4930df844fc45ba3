//! The benchmark ids, and choosing among them by name.

use anyhow::bail;
use serde::{Deserialize, Serialize};

use crate::base::suggest::did_you_mean;
use crate::base::units::Precision;
use crate::device::backend::{Collective, Stream};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Benchmark {
    Gemm(Precision),
    Memory(Stream),
    Intensity,
    Transfer(TransferKind),
    Collective(Collective),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TransferKind {
    H2d,
    D2h,
    Bidirectional,
    P2p,
}

impl Benchmark {
    pub fn all() -> impl Iterator<Item = Self> {
        let transfers =
            [TransferKind::H2d, TransferKind::D2h, TransferKind::Bidirectional, TransferKind::P2p];
        (Precision::ALL.map(Self::Gemm).into_iter())
            .chain(Stream::ALL.map(Self::Memory))
            .chain([Self::Intensity])
            .chain(transfers.map(Self::Transfer))
            .chain(Collective::ALL.map(Self::Collective))
    }

    fn parts(self) -> (&'static str, &'static str) {
        match self {
            Self::Gemm(precision) => ("gemm", precision.name()),
            Self::Memory(kernel) => ("memory", kernel.name()),
            Self::Intensity => ("intensity", "fp32"),
            Self::Transfer(TransferKind::H2d) => ("transfer", "h2d"),
            Self::Transfer(TransferKind::D2h) => ("transfer", "d2h"),
            Self::Transfer(TransferKind::Bidirectional) => ("transfer", "bidirectional"),
            Self::Transfer(TransferKind::P2p) => ("transfer", "p2p"),
            Self::Collective(kind) => ("collective", kind.name()),
        }
    }

    pub fn family(self) -> &'static str {
        self.parts().0
    }

    pub fn id(self) -> String {
        let (family, variant) = self.parts();
        format!("{family}/{variant}")
    }

    pub fn unit(self) -> &'static str {
        match self {
            Self::Gemm(Precision::Int8) => "OP/s",
            Self::Gemm(_) | Self::Intensity => "FLOP/s",
            Self::Memory(_) | Self::Transfer(_) | Self::Collective(_) => "B/s",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Chosen {
    pub benchmark: Benchmark,
    /// Whether it was asked for by its full id, and so has to run.
    pub required: bool,
}

/// The benchmarks that these ids and families name, each once; all of them if there are no names.
pub fn choose(names: &[String]) -> anyhow::Result<Vec<Chosen>> {
    let names: Vec<String> = names.iter().map(|name| name.trim_end_matches('/').to_lowercase()).collect();
    let ids: Vec<String> = Benchmark::all().map(Benchmark::id).collect();
    let mut families: Vec<&str> = Benchmark::all().map(Benchmark::family).collect();
    families.dedup();
    let known = || families.iter().copied().chain(ids.iter().map(String::as_str));
    if let Some(unknown) = names.iter().find(|name| !known().any(|known| known == *name)) {
        bail!(
            "unknown benchmark {unknown:?}.{} The families are {}; `roofmark run --help` lists every id",
            did_you_mean(unknown, known()),
            families.join(", ")
        );
    }
    let chosen = Benchmark::all().filter_map(|benchmark| {
        let required = names.contains(&benchmark.id());
        let wanted = required || names.is_empty() || names.iter().any(|name| name == benchmark.family());
        wanted.then_some(Chosen { benchmark, required })
    });
    Ok(chosen.collect())
}
