//! The portable back end: WGSL shaders on any GPU that has a Vulkan, Metal or DX12 driver.

mod adapters;
mod array;
mod gemm;
mod gpu;
mod inventory;
mod launch;
mod memory;
mod pattern;
mod reference;
mod session;
mod shader;
mod staged;
mod stream;
mod timer;
mod transfer;
mod unroll;
mod unwind;
#[cfg(target_os = "linux")]
mod vulkan;

use std::rc::Rc;

pub use gemm::Design;
pub use session::WgpuSession;

use super::{Address, Backend, Discovery, Entry, Error, Kernel, Result, Session, Setup};
use crate::device::host::pci;
use crate::device::telemetry::{Reporter, Watcher};
use crate::device::vendor::{hwmon, nvidia};
use adapters::Adapter;
use gpu::Gpu;

pub const NAME: &str = "wgpu";

pub const ENTRY: Entry = Entry {
    name: NAME,
    prepare_process: |_| Ok(()),
    create: |setup, reporter| Box::new(Wgpu::new(setup, reporter)),
};

type Kernels = Result<Vec<Box<dyn Kernel>>>;

struct Wgpu {
    /// In rank order.
    addresses: Vec<Address>,
    adapters: Vec<Adapter>,
    watcher: Option<Rc<Watcher>>,
}

impl Wgpu {
    fn new(setup: &Setup, reporter: Reporter) -> Self {
        let mut backend = Self { addresses: setup.devices.clone(), adapters: adapters::all(), watcher: None };
        let sensor = |address: &Address| match backend.find(address) {
            Ok(adapter) if !adapter.is_nvidia() => hwmon::sensor(&pci::folder(adapter.pci.as_deref()?)),
            // NVML can still tell what became of a GPU that is no longer listed.
            _ => nvidia::sensor(&address.id, address.uuid.as_deref()?),
        };
        let sensors: Vec<_> = setup.devices.iter().map(sensor).collect();
        backend.watcher =
            sensors.iter().any(Option::is_some).then(|| Rc::new(Watcher::start(sensors, reporter)));
        backend
    }

    /// By UUID, because the numbers of the others shift when an adapter goes away.
    fn find(&self, address: &Address) -> Result<&Adapter> {
        let found = self.adapters.iter().find(|adapter| Some(&adapter.uuid) == address.uuid.as_ref());
        found.ok_or_else(|| Error::Device(format!("the driver no longer lists {}", address.id)))
    }
}

impl Backend for Wgpu {
    fn discover(&self) -> Result<Discovery> {
        Ok(inventory::discover(&self.adapters))
    }

    fn open(&self) -> Result<Box<dyn Session>> {
        let chosen = self.addresses.iter().map(|address| self.find(address)).collect::<Result<Vec<_>>>()?;
        if let [Adapter { pci: Some(only), .. }] = &chosen[..] {
            pci::move_near(only);
        }
        let gpus = chosen.into_iter().map(Gpu::open).collect::<Result<_>>()?;
        Ok(Box::new(WgpuSession::new(gpus, self.watcher.clone())?))
    }

    fn report_faults(&self) {
        if let Some(watcher) = &self.watcher {
            watcher.poll();
        }
    }
}

/// The first adapter, opened in this process, for benches.
pub fn open_first() -> Result<WgpuSession> {
    WgpuSession::new(adapters::all().iter().take(1).map(Gpu::open).collect::<Result<_>>()?, None)
}
