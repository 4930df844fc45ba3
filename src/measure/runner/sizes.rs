//! The points at which each benchmark is measured on a device.

use super::plan::{Effort, RunOptions};
use super::shapes;
use crate::base::units::{Bytes, Precision};
use crate::device::backend::{DeviceInfo, MemoryKernel};
use crate::domain::benchmark::collective::Collective;
use crate::domain::benchmark::gemm::Shape;
use crate::domain::benchmark::transfer::Direction;
use crate::domain::benchmark::transfer::HostMemory;
use crate::domain::benchmark::{BenchmarkId, transfer};
use crate::domain::model::Phase;
use crate::domain::record::{Device, DeviceKind};
use crate::measure::bench::{
    Case, CollectiveCase, GemmCase, IntensityCase, MemoryCase, PeerCase, TransferCase, WORD,
};

const SMALL_TRANSFER: Bytes = Bytes(64);
const SMALL_COLLECTIVE: Bytes = Bytes::kib(1);
const SMALLEST_ARRAY: Bytes = Bytes::kib(8);
/// What arrays must outgrow where the system does not tell the size of its caches.
const ASSUMED_CACHE: Bytes = Bytes::mib(128);

pub struct Point {
    pub case: Case,
    pub role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Its result may be the one that is quoted.
    Headline,
    /// A headline again, later in the run.
    Revisit,
    Sweep,
    /// A brief look at a GEMM shape.
    Scout,
    /// A headline on the shape of the fastest scout left.
    Finalist,
    /// Sampled at the same moment on this many devices.
    InStep(u32),
}

impl Role {
    pub fn may_headline(self) -> bool {
        matches!(self, Self::Headline | Self::Finalist)
    }

    fn headline_if(condition: bool) -> Self {
        if condition { Self::Headline } else { Self::Sweep }
    }
}

pub struct Sizes<'a> {
    pub order: &'a RunOptions,
    pub found: &'a DeviceInfo,
    /// How many devices the worker has open.
    pub devices: u32,
    pub budget: Bytes,
    /// One device's share of the host's memory.
    pub host_budget: Option<Bytes>,
}

/// What a case takes of one device's memory. A CPU holds every rank, and the host's side too.
pub fn memory_on(found: &DeviceInfo, case: &Case) -> Bytes {
    let footprint = case.footprint();
    match found.device.kind {
        DeviceKind::Cpu | DeviceKind::Software => {
            footprint.device * case.ranks().len() as u64 + footprint.host
        }
        DeviceKind::Accelerator | DeviceKind::Storage => footprint.device,
    }
}

impl Sizes<'_> {
    pub fn points(&self, benchmark: BenchmarkId) -> Vec<Point> {
        match benchmark {
            BenchmarkId::Gemm(precision) => self.gemm(precision),
            BenchmarkId::Memory(kind) => MemoryKernel::ALL
                .into_iter()
                .filter(|kernel| kernel.kind() == kind)
                .flat_map(|kernel| self.memory(kernel))
                .collect(),
            BenchmarkId::Intensity(_) => self.intensity(),
            BenchmarkId::Transfer(transfer::Kind::H2d) => self.host_transfer(Direction::H2d, false),
            BenchmarkId::Transfer(transfer::Kind::D2h) => self.host_transfer(Direction::D2h, false),
            BenchmarkId::Transfer(transfer::Kind::Bidirectional) => [Direction::H2d, Direction::D2h]
                .into_iter()
                .flat_map(|way| self.host_transfer(way, true))
                .collect(),
            BenchmarkId::Transfer(transfer::Kind::P2p) => self.peers(),
            BenchmarkId::Collective(kind) => self.collective(kind),
            _ => Vec::new(),
        }
    }

    fn is_full(&self) -> bool {
        self.order.effort == Effort::Full
    }

    fn is_within_budget(&self, case: &Case) -> bool {
        memory_on(self.found, case) <= self.budget
            && self.host_budget.is_none_or(|budget| case.footprint().host <= budget)
    }

    /// The size that the user named, or else the largest up to `wanted` that the budget allows.
    fn large(&self, wanted: Bytes, case: impl Fn(Bytes) -> Case) -> Bytes {
        let steps = std::iter::successors(Some(wanted), |size| Some(Bytes(size.0 / 8 * 7 / 4096 * 4096)));
        let mut fitting = steps
            .take_while(|size| *size > SMALLEST_ARRAY)
            .filter(|size| self.is_within_budget(&case(*size)));
        self.order.bytes.or_else(|| fitting.next()).unwrap_or(SMALLEST_ARRAY)
    }

    /// Sizes from `small` in steps of `factor` with `--full`, or else `small` alone if `always`;
    /// then `large`, which may headline.
    fn sweep(
        &self,
        small: Bytes,
        factor: u64,
        always: bool,
        large: Bytes,
        case: impl Fn(Bytes) -> Case,
    ) -> Vec<Point> {
        let count = match self.order.bytes {
            Some(_) => 0,
            None if self.is_full() => usize::MAX,
            None => usize::from(always),
        };
        let lesser =
            std::iter::successors(Some(small), |size| Some(*size * factor)).take_while(|size| *size < large);
        let point = |size| Point { case: case(size), role: Role::headline_if(size == large) };
        lesser.take(count).chain([large]).map(point).collect()
    }

    fn gemm(&self, precision: Precision) -> Vec<Point> {
        const FINALISTS: usize = 3;
        let gemm = |shape| GemmCase::rotating_through(precision, shape, self.found.limits.gemm_rotation);
        let case = |shape| Case::Gemm(gemm(shape));
        let point = |shape, role| {
            let spare = if role == Role::Sweep { Bytes(0) } else { self.spare_beside(&case(shape)) };
            Point { case: Case::Gemm(GemmCase { spare, ..gemm(shape) }), role }
        };
        if let Some(shape) = self.order.shape {
            return vec![point(shape, Role::Headline)];
        }
        if let Some(model) = &self.order.model {
            let points = model
                .gemms
                .iter()
                .map(|gemm| point(gemm.shape, Role::headline_if(gemm.phase == Phase::Prefill)));
            let (mut fitting, too_large): (Vec<_>, Vec<_>) =
                points.partition(|point| self.is_within_budget(&point.case));
            // A headline there must be, or else the error that says why there is none.
            if !fitting.iter().any(|point| point.role.may_headline()) {
                let prefill = too_large.into_iter().filter(|point| point.role.may_headline());
                fitting.splice(..0, prefill.min_by_key(|point| point.case.footprint().device));
            }
            return fitting;
        }
        let mut side = shapes::usual_side(self.found, precision);
        while side > 128 && !self.is_within_budget(&case(Shape::cube(side))) {
            side /= 2;
        }
        let mut points = vec![point(Shape::cube(side), Role::Headline)];
        if self.is_full() {
            let fitting = |mut shapes: Vec<Shape>| {
                shapes.retain(|shape| self.is_within_budget(&case(*shape)));
                shapes.into_iter()
            };
            let contenders = fitting(shapes::contenders(self.found, side));
            if contenders.len() > FINALISTS {
                points.extend(contenders.map(|shape| point(shape, Role::Scout)));
                points.extend([(); FINALISTS].map(|()| point(Shape::cube(side), Role::Finalist)));
            } else {
                points.extend(contenders.map(|shape| point(shape, Role::Headline)));
            }
            points.extend(fitting(shapes::lesser(side)).map(|shape| point(shape, Role::Sweep)));
        }
        points
    }

    /// The room for a GEMM's further outputs. An accelerator reads a sixteenth of its memory in about 2 ms,
    /// which is all that a check may take from a batch if the chip is to stay hot.
    fn spare_beside(&self, case: &Case) -> Bytes {
        match self.found.device.kind {
            DeviceKind::Accelerator => {
                Bytes(self.budget.0.saturating_sub(case.footprint().device.0)).min(self.budget / 12)
            }
            _ => Bytes(0),
        }
    }

    /// STREAM's rule: four times the last-level cache. Where it is cheap, twice that.
    fn beyond_cache(&self) -> Bytes {
        let cache = self.found.device.caches.last().copied().unwrap_or(ASSUMED_CACHE);
        let least = cache * Device::CACHES_PER_ARRAY;
        let ample = if self.order.effort == Effort::Quick { least } else { (least * 2).min(Bytes::gib(1)) };
        least.max(ample).max(self.found.limits.large_array)
    }

    fn memory(&self, kernel: MemoryKernel) -> Vec<Point> {
        let case = |size: Bytes| Case::Memory(MemoryCase { kernel, words: size.0 / WORD.0 });
        self.sweep(SMALLEST_ARRAY, 2, false, self.large(self.beyond_cache(), case), case)
    }

    fn intensity(&self) -> Vec<Point> {
        let flops: &[u32] = match self.order.effort {
            Effort::Quick => &[1, 16, 64, 256, 4096],
            Effort::Standard => &[1, 4, 16, 32, 64, 128, 256, 1024, 4096],
            Effort::Full => &[1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096],
        };
        let most_work = (self.found.limits.gemm_side as f64).powi(3);
        let point = |&per_word: &u32| {
            let case =
                |size: Bytes| Case::Intensity(IntensityCase { flops: per_word, words: size.0 / WORD.0 });
            // Where arithmetic is the limit, a smaller array gives the same rate in less time.
            let affordable = WORD * ((most_work / f64::from(per_word)) as u64);
            let wanted =
                if per_word >= 256 { affordable.min(self.beyond_cache()) } else { self.beyond_cache() };
            Point {
                case: case(self.large(wanted, case)),
                role: Role::headline_if(Some(&per_word) == flops.last()),
            }
        };
        flops.iter().map(point).collect()
    }

    fn transfer_size(&self) -> Bytes {
        let large = self.found.limits.large_transfer;
        if self.order.effort == Effort::Quick { large.min(Bytes::mib(64)) } else { large }
    }

    fn host_transfer(&self, direction: Direction, two_way: bool) -> Vec<Point> {
        let case = |host_memory, size: Bytes| {
            Case::Transfer(TransferCase { direction, two_way, host_memory, words: size.0 / WORD.0 })
        };
        let pinned = |size| case(HostMemory::Pinned, size);
        let large = self.large(self.transfer_size(), pinned);
        let mut points = self.sweep(SMALL_TRANSFER, 4, !two_way, large, pinned);
        if !two_way && self.found.device.kind != DeviceKind::Cpu {
            points.push(Point { case: case(HostMemory::Pageable, large), role: Role::Sweep });
        }
        points
    }

    /// Every ordered pair; or, with one device, the one case that says why there is none.
    fn peers(&self) -> Vec<Point> {
        let case = |from, to, size: Bytes| Case::Peer(PeerCase { from, to, words: size.0 / WORD.0 });
        let size = self.large(self.found.limits.large_transfer, |size| case(0, 0, size));
        let pairs = (0..self.devices).flat_map(|from| (0..self.devices).map(move |to| (from, to)));
        let pairs = pairs.filter(|(from, to)| from != to || self.devices == 1);
        pairs.map(|(from, to)| Point { case: case(from, to, size), role: Role::Headline }).collect()
    }

    fn collective(&self, kind: Collective) -> Vec<Point> {
        let most = self.devices * self.found.limits.ranks;
        let case = |ranks, size| Case::Collective(CollectiveCase::sized(kind, ranks, size));
        let large = self.large(self.found.limits.large_collective, |size| case(most, size));
        if most < 2 {
            return vec![Point { case: case(most, large), role: Role::Headline }];
        }
        let fewer = (1..).map(|power| 1 << power).take_while(|ranks| *ranks < most);
        let counts = fewer.filter(|_| self.order.effort != Effort::Quick).chain([most]);
        counts
            .flat_map(|ranks| self.sweep(SMALL_COLLECTIVE, 4, true, large, move |size| case(ranks, size)))
            .collect()
    }
}
