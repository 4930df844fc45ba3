//! Times submissions: with the device's timestamps where it has them, or else on the host.

use std::time::Instant;

use wgpu::{CommandBuffer, Features};

use super::gpu::{Gpu, Timestamps};
use crate::base::units::Seconds;
use crate::device::backend::Result;

pub const HOST_TIMER: &str = "the host's clock, from submission to the fence";
const DEVICE_TIMER: &str = "timestamp queries on the device";
/// The indices of the two queries.
pub const START: u32 = 0;
pub const END: u32 = 1;

impl Timestamps {
    fn elapsed(&self, gpu: &Gpu) -> Result<Seconds> {
        let mut ticks = [0u64; 2];
        gpu.submit(|encoder| encoder.resolve_query_set(&self.queries, START..END + 1, &self.resolved, 0));
        gpu.read(&self.resolved, 0, bytemuck::cast_slice_mut(&mut ticks))?;
        let nanoseconds =
            ticks[1].saturating_sub(ticks[0]) as f64 * f64::from(gpu.queue.get_timestamp_period());
        Ok(Seconds(nanoseconds * 1e-9))
    }
}

pub struct Timer<'a> {
    gpu: &'a Gpu,
    timestamps: Option<&'a Timestamps>,
}

impl<'a> Timer<'a> {
    pub fn on_host(gpu: &'a Gpu) -> Self {
        Self { gpu, timestamps: None }
    }

    pub fn for_shaders(gpu: &'a Gpu) -> Self {
        Self { gpu, timestamps: gpu.timestamps.as_ref().filter(|timestamps| !timestamps.have_erred.get()) }
    }

    pub fn for_copies(gpu: &'a Gpu) -> Self {
        if gpu.has(Features::TIMESTAMP_QUERY_INSIDE_ENCODERS) {
            Self::for_shaders(gpu)
        } else {
            Self::on_host(gpu)
        }
    }

    pub fn name(&self) -> &'static str {
        if self.timestamps.is_some() { DEVICE_TIMER } else { HOST_TIMER }
    }

    /// Where the commands are to write [`START`] and [`END`].
    pub fn queries(&self) -> Option<&wgpu::QuerySet> {
        self.timestamps.map(|timestamps| &timestamps.queries)
    }

    /// Each is a submission of its own, which is what a watchdog times. They queue up without a wait.
    pub fn time(&self, submissions: Vec<CommandBuffer>) -> Result<Seconds> {
        self.gpu.check()?;
        let started = Instant::now();
        for commands in submissions {
            self.gpu.queue.submit([commands]);
        }
        self.gpu.wait()?;
        let on_host = Seconds::from(started.elapsed());
        let Some(timestamps) = self.timestamps else { return Ok(on_host) };
        let on_device = timestamps.elapsed(self.gpu)?;
        timestamps.have_erred.set(!is_plausible(on_device, on_host));
        Ok(if timestamps.have_erred.get() { on_host } else { on_device })
    }
}

/// The device's interval lies within the host's. Counters wrap, and some drivers misstate their period.
fn is_plausible(on_device: Seconds, on_host: Seconds) -> bool {
    const CLOCKS_DIFFER: f64 = 1.05;
    on_device.0 > 0.0 && on_device <= on_host * CLOCKS_DIFFER
}
