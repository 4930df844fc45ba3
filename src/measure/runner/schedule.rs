//! Decides what runs on which devices, in what order, and side by side with what.

use anyhow::bail;

use super::pace;
use super::repetitions::LATER_REPETITIONS;
use super::sampler::Sampling;
use crate::base::grouping::grouped;
use crate::base::units::{Bytes, Seconds};
use crate::device::backend::ProcessModel;
use crate::device::backend::{Address, DeviceInfo};
use crate::domain::benchmark::BenchmarkId;
use crate::domain::record::DeviceKind;
use crate::measure::bench::{self, Case, Point, Role, RunOptions, Sizes, Stage, memory_on};

/// Stages run one after another, and the lanes of a stage at the same time.
#[derive(Debug)]
pub struct Schedule {
    pub stages: Vec<Vec<Lane>>,
}

#[derive(Debug)]
pub struct Lane {
    pub target: Target,
    /// Those of the target's that the jobs run on.
    pub devices: Vec<Address>,
    pub jobs: Vec<Job>,
}

/// The devices that one worker process opens.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    pub backend: String,
    pub devices: Vec<Address>,
}

#[derive(Debug)]
pub struct Job {
    pub case: Case,
    pub role: Role,
    pub devices: Vec<String>,
    pub sampling: Sampling,
    /// How long one step may take before it counts as a hang.
    pub step_timeout: Seconds,
}

impl Schedule {
    /// Fails if a size that the user named does not fit in `host_memory` or on a device.
    pub fn new(
        order: &RunOptions,
        devices: &[DeviceInfo],
        host_memory: Option<Bytes>,
    ) -> anyhow::Result<Self> {
        let mut stages = Vec::new();
        for group in &by_backend(devices) {
            let planner = Planner { order, host_memory, group };
            let each = |part| {
                group.iter().map(|found| planner.lane(&[found], part)).collect::<anyhow::Result<Vec<_>>>()
            };
            let in_turn = |lanes: Vec<Lane>| lanes.into_iter().map(|lane| vec![lane]);
            match planner.has_one_worker() {
                true => stages.extend(in_turn(each(Part::OnChip)?)),
                false => stages.push(each(Part::OnChip)?),
            }
            stages.extend(in_turn(each(Part::HostLink)?));
            if group.len() > 1 && !planner.has_one_worker() {
                stages.push(each(Part::AllHostLinks)?);
            }
            stages.push(vec![planner.lane(group, Part::BetweenDevices)?]);
        }
        stages.iter_mut().for_each(|stage| stage.retain(|lane| !lane.jobs.is_empty()));
        stages.retain(|stage| !stage.is_empty());
        Ok(Self { stages })
    }

    pub fn jobs(&self) -> impl Iterator<Item = &Job> {
        self.stages.iter().flatten().flat_map(|lane| &lane.jobs)
    }

    /// The time that sampling takes at most, without allocating and checking.
    pub fn sampling_time(&self) -> Seconds {
        self.add_up(|lane| lane.jobs.iter().map(|job| job.sampling.longest().0).sum())
    }

    fn add_up(&self, lane_time: impl Fn(&Lane) -> f64) -> Seconds {
        Seconds(self.stages.iter().map(|stage| stage.iter().map(&lane_time).fold(0.0, f64::max)).sum())
    }
}

impl Target {
    /// `group` is one or more devices of one back end.
    pub(super) fn of(group: &[&DeviceInfo]) -> Self {
        let address = |found: &&DeviceInfo| Address::of(&found.device);
        Self {
            backend: group[0].device.backend.clone().unwrap_or_default(),
            devices: group.iter().map(address).collect(),
        }
    }
}

pub(super) fn by_backend(devices: &[DeviceInfo]) -> Vec<Vec<&DeviceInfo>> {
    grouped(devices, |found| &found.device.backend)
}

/// A device that holds several ranks, as a CPU does, is named once.
pub(super) fn ids_taking_part(group: &[&DeviceInfo], case: &Case) -> Vec<String> {
    case.ranks().into_iter().filter_map(|rank| Some(group.get(rank as usize)?.device.id.clone())).collect()
}

#[derive(Clone, Copy, PartialEq)]
enum Part {
    OnChip,
    HostLink,
    AllHostLinks,
    BetweenDevices,
}

impl Part {
    fn includes(self, stage: Stage) -> bool {
        match stage {
            Stage::OnChip => self == Self::OnChip,
            Stage::HostLink { then_together } => {
                self == Self::HostLink || (then_together && self == Self::AllHostLinks)
            }
            Stage::BetweenDevices => self == Self::BetweenDevices,
        }
    }
}

struct Planner<'a> {
    order: &'a RunOptions,
    host_memory: Option<Bytes>,
    /// All chosen devices of one back end.
    group: &'a [&'a DeviceInfo],
}

impl Planner<'_> {
    /// A worker does one job at a time.
    fn has_one_worker(&self) -> bool {
        self.group[0].limits.process_model == ProcessModel::PerNode
    }

    fn lane(&self, devices: &[&DeviceInfo], part: Part) -> anyhow::Result<Lane> {
        // Sizes suit the device with the least memory, so that siblings do the same work.
        let budget = self.group.iter().map(|found| found.limits.memory_budget).min().unwrap_or_default();
        let (order, found) = (self.order, devices[0]);
        let host_budget = self.host_memory.map(|memory| memory / 4 / self.group.len() as u64);
        let sizes = Sizes { order, found, devices: devices.len() as u32, budget, host_budget };
        let mut benchmarks: Vec<_> = order.benchmarks.iter().map(|chosen| chosen.benchmark.clone()).collect();
        benchmarks.sort_by_key(|benchmark| {
            Some(benchmark.clone()) != found.limits.heats_with.map(BenchmarkId::Gemm)
        });

        let mut points: Vec<Point> =
            benchmarks.into_iter().flat_map(|benchmark| bench::points(&benchmark, &sizes)).collect();
        points.retain(|point| part.includes(point.case.stage()));
        if part == Part::AllHostLinks {
            points.retain(|point| point.role == Role::Headline);
            points.iter_mut().for_each(|point| point.role = Role::Synchronized(self.group.len() as u32));
        }
        let repeated = points.iter().filter(|point| pace::is_repeated(order, found, point));
        let cases = repeated.map(|point| point.case).collect::<Vec<_>>().repeat(LATER_REPETITIONS);
        points.extend(cases.into_iter().map(|case| Point { case, role: Role::Repetition }));
        let job = |(position, point): (usize, Point)| {
            devices.iter().try_for_each(|found| self.ensure_fits(&point, found))?;
            Ok(Job {
                devices: ids_taking_part(devices, &point.case),
                sampling: pace::sampling(order, found, &point, position == 0),
                step_timeout: pace::step_timeout(order.timeout, &point.case, &found.limits),
                case: point.case,
                role: point.role,
            })
        };
        Ok(Lane {
            target: Target::of(if self.has_one_worker() { self.group } else { devices }),
            devices: Target::of(devices).devices,
            jobs: points.into_iter().enumerate().map(job).collect::<anyhow::Result<_>>()?,
        })
    }

    fn ensure_fits(&self, Point { case, role }: &Point, found: &DeviceInfo) -> anyhow::Result<()> {
        let (flag, is_users) = match case {
            Case::Gemm(_) if self.order.model.is_some() => ("--model", true),
            Case::Gemm(_) => ("--shape", self.order.shape.is_some()),
            _ => ("--bytes", self.order.bytes.is_some()),
        };
        let at_once = if let Role::Synchronized(devices) = role { u64::from(*devices) } else { 1 };
        let host_memory = self.host_memory.filter(|_| found.device.kind != DeviceKind::Cpu);
        let needs = [
            (memory_on(found, case), Some(found.limits.memory_capacity), found.device.id.as_str()),
            (case.footprint().host * at_once, host_memory, "the host"),
        ];
        for (needed, free, owner) in needs {
            if let Some(free) = free.filter(|free| is_users && needed > *free) {
                let id = case.benchmark();
                bail!(
                    "{id} needs {needed} of memory, and {owner} has {free} to spare; give a smaller {flag}"
                );
            }
        }
        Ok(())
    }
}
