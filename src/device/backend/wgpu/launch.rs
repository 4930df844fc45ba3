//! Launches shaders in slices, each far shorter than a desktop's watchdog allows.

use std::ops::Range;
use std::rc::Rc;

use wgpu::ComputePipeline;

use super::gpu::Gpu;
use super::shader::{GRID_WIDTH, PARAMETER_WORDS};
use super::timer::{END, START, Timer};
use crate::base::units::Seconds;
use crate::device::backend::in_place::Kernel;
use crate::device::backend::{KernelInfo, Result};
use crate::domain::record::ExecutionUnit;

const SUBMISSION_TIME: Seconds = Seconds(0.08);
/// A shorter time says more about the launch than about the work.
const TELLING_TIME: Seconds = Seconds(0.02);
const FEWEST_GROUPS: u32 = 4;

/// A line of workgroups with the same bindings and parameters.
pub struct Grid {
    pipeline: ComputePipeline,
    bindings: wgpu::BindGroup,
    parameters: [u32; PARAMETER_WORDS],
    groups: u32,
}

impl Grid {
    /// The output is the first of `buffers`. `given` are the fields of the shader's `Parameters` after `first_group`.
    pub fn new(
        gpu: &Gpu,
        shader: &ComputePipeline,
        buffers: &[&wgpu::Buffer],
        given: &[u32],
        groups: u64,
    ) -> Self {
        let mut parameters = [0; PARAMETER_WORDS];
        parameters[1..=given.len()].copy_from_slice(given);
        let entry = |(binding, buffer): (u32, _)| wgpu::BindGroupEntry {
            binding,
            resource: wgpu::Buffer::as_entire_binding(buffer),
        };
        let bindings = gpu.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &shader.get_bind_group_layout(0),
            entries: &Vec::from_iter((0..).zip(buffers.iter().copied()).map(entry)),
        });
        Self { pipeline: shader.clone(), bindings, parameters, groups: groups as u32 }
    }

    fn dispatch(&self, pass: &mut wgpu::ComputePass, groups: &Range<u32>) {
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &self.bindings, &[]);
        let (rows, rest) = (groups.len() as u32 / GRID_WIDTH, groups.len() as u32 % GRID_WIDTH);
        for (first_group, width, height) in [(groups.start, GRID_WIDTH, rows), (groups.end - rest, rest, 1)] {
            if width * height > 0 {
                let mut parameters = self.parameters;
                parameters[0] = first_group;
                pass.set_immediates(0, bytemuck::cast_slice(&parameters));
                pass.dispatch_workgroups(width, height, 1);
            }
        }
    }
}

/// Some workgroups of each of some grids.
type Submission<G> = Vec<(G, Range<u32>)>;

/// Packs grids of these sizes into submissions of at most `most` workgroups. A grid is cut only if it
/// must be, and then evenly, since the device idles at the end of every piece.
fn packed<G: Copy>(grids: impl Iterator<Item = (G, u32)>, most: u32) -> Vec<Submission<G>> {
    let (mut submissions, mut room) = (Vec::<Submission<G>>::new(), 0);
    for (grid, groups) in grids {
        let piece = groups.div_ceil(groups.div_ceil(most).max(1)).max(1);
        for first in (0..groups).step_by(piece as usize) {
            let count = piece.min(groups - first);
            if count > room {
                submissions.push(Vec::new());
                room = most;
            }
            room -= count;
            if let Some(open) = submissions.last_mut() {
                open.push((grid, first..first + count));
            }
        }
    }
    submissions
}

fn time(gpu: &Gpu, timer: &Timer, submissions: &[Submission<&Grid>]) -> Result<Seconds> {
    let encode = |(number, slices): (usize, &Submission<&Grid>)| {
        let (is_first, is_last) = (number == 0, number + 1 == submissions.len());
        let timestamp_writes = timer.queries().filter(|_| is_first || is_last).map(|query_set| {
            wgpu::ComputePassTimestampWrites {
                query_set,
                beginning_of_pass_write_index: is_first.then_some(START),
                end_of_pass_write_index: is_last.then_some(END),
            }
        });
        let mut encoder = gpu.encoder();
        let mut pass =
            encoder.begin_compute_pass(&wgpu::ComputePassDescriptor { label: None, timestamp_writes });
        slices.iter().for_each(|(grid, groups)| grid.dispatch(&mut pass, groups));
        drop(pass);
        encoder.finish()
    };
    timer.time(submissions.iter().enumerate().map(encode).collect())
}

/// For work that is not measured.
pub fn run(gpu: &Gpu, grids: &[Grid], groups_at_once: u32) -> Result<()> {
    let submissions = packed(grids.iter().map(|grid| (grid, grid.groups)), groups_at_once);
    time(gpu, &Timer::on_host(gpu), &submissions).map(drop)
}

struct Sliced {
    gpu: Rc<Gpu>,
    name: String,
    units: Option<ExecutionUnit>,
    rotation: Vec<Vec<Grid>>,
    /// Unknown until some have been timed.
    groups_at_once: Option<u32>,
}

/// Launch `n` of a batch runs the grids of `rotation[n % len]`.
pub fn kernel(
    gpu: &Rc<Gpu>,
    name: String,
    units: Option<ExecutionUnit>,
    rotation: Vec<Vec<Grid>>,
) -> Box<dyn Kernel> {
    Box::new(Sliced { gpu: gpu.clone(), name, units, rotation, groups_at_once: None })
}

fn groups_in_a_submission(groups: u64, taken: Seconds) -> u32 {
    ((groups as f64 * (SUBMISSION_TIME / taken)) as u32).max(FEWEST_GROUPS)
}

impl Sliced {
    /// Times ever more of the first grid, so that even the first dispatch on a slow device is short.
    fn find_pace(&self) -> Result<u32> {
        let Some(grid) = self.rotation.iter().flatten().next() else { return Ok(FEWEST_GROUPS) };
        let try_out = |groups| time(&self.gpu, &Timer::on_host(&self.gpu), &[vec![(grid, 0..groups)]]);
        // Some drivers compile at the first dispatch.
        try_out(1)?;
        let mut groups = FEWEST_GROUPS.min(grid.groups);
        loop {
            let taken = try_out(groups)?;
            if taken >= TELLING_TIME || groups == grid.groups {
                return Ok(groups_in_a_submission(groups.into(), taken));
            }
            groups = grid.groups.min(groups * 4);
        }
    }
}

impl Kernel for Sliced {
    fn describe(&self) -> KernelInfo {
        let timer = Timer::for_shaders(&self.gpu).name();
        KernelInfo { name: self.name.clone(), units: self.units, portable: true, timer }
    }

    fn time(&mut self, launches: u64) -> Result<Seconds> {
        let pace = self.groups_at_once.map_or_else(|| self.find_pace(), Ok)?;
        let grids = self.rotation.iter().cycle().take(launches as usize).flatten();
        let submissions = packed(grids.clone().map(|grid| (grid, grid.groups)), pace);
        let taken = time(&self.gpu, &Timer::for_shaders(&self.gpu), &submissions)?;
        let groups = grids.map(|grid| u64::from(grid.groups)).sum();
        self.groups_at_once =
            Some(if taken >= TELLING_TIME { groups_in_a_submission(groups, taken) } else { pace });
        Ok(taken)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_grids_share_a_submission_and_stay_whole() {
        let submissions = packed([('a', 4), ('b', 4), ('c', 4)].into_iter(), 10);
        assert_eq!(submissions, [vec![('a', 0..4), ('b', 0..4)], vec![('c', 0..4)]]);
    }

    #[test]
    fn a_large_grid_is_cut_evenly() {
        assert_eq!(packed([('a', 21)].into_iter(), 10), [[('a', 0..7)], [('a', 7..14)], [('a', 14..21)]]);
    }

    #[test]
    fn a_slower_device_gets_fewer_workgroups_at_once() {
        assert_eq!(groups_in_a_submission(1000, SUBMISSION_TIME * 4.0), 250);
        assert_eq!(groups_in_a_submission(1000, Seconds(1e6)), FEWEST_GROUPS);
    }
}
