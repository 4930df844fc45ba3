//! The CUDA back end. Everything of NVIDIA's is loaded at run time, in a worker process.

mod audit;
mod blas;
mod driver;
mod gpu;
mod group;
mod inventory;
mod libraries;
mod memory;
mod nccl;
mod rank;
mod recipe;
mod reference;
mod search;
mod session;
mod stream;
mod timed;
mod transfer;

use std::rc::Rc;

use super::{Address, Backend, Discovery, Entry, Error, Result, Session, Setup};
use crate::device::host::pci;
use crate::device::telemetry::{Reporter, Watcher};
use crate::device::vendor::nvidia;
use gpu::Gpu;
use libraries::Libraries;
pub use rank::{open_rank, prepare_rank};
use session::CudaSession;

pub const NAME: &str = "cuda";

pub const ENTRY: Entry = Entry {
    name: NAME,
    prepare_process: libraries::restart_with_libraries,
    create: |setup, reporter| Box::new(Cuda::new(setup, reporter)),
};

struct Cuda {
    setup: Setup,
    libraries: std::result::Result<Libraries, String>,
    watcher: Option<Rc<Watcher>>,
}

impl Cuda {
    fn new(setup: &Setup, reporter: Reporter) -> Self {
        // Watching starts before CUDA does, so that a GPU which fails to open can say why.
        let sensors = || {
            setup.devices.iter().map(|device| nvidia::sensor(&device.id, device.uuid.as_deref()?)).collect()
        };
        let watcher = (!setup.devices.is_empty()).then(|| Rc::new(Watcher::start(sensors(), reporter)));
        Self { setup: setup.clone(), libraries: Libraries::load(), watcher }
    }

    fn session(&self) -> Result<CudaSession> {
        let libraries = self.libraries.clone().map_err(Error::Device)?;
        driver::start().map_err(|why| Error::Device(why.to_string()))?;
        let visible: Vec<_> = driver::devices()?.into_iter().flatten().collect();
        // By UUID, because the numbers of the others shift when a GPU drops off the bus.
        let find = |address: &Address| {
            let found = visible.iter().find(|properties| Some(&properties.uuid) == address.uuid.as_ref());
            found.cloned().ok_or_else(|| Error::Device(format!("the driver no longer lists {}", address.id)))
        };
        let chosen = self.setup.devices.iter().map(find).collect::<Result<Vec<_>>>()?;
        let placement = match &chosen[..] {
            [] => return Err(Error::Bug("no GPU to open".into())),
            [only] => pci::move_near(&only.pci).map(|node| format!("on NUMA node {node}")),
            _ => None,
        };
        Ok(CudaSession {
            gpus: chosen
                .into_iter()
                .map(|properties| Gpu::open(properties).map(Rc::new))
                .collect::<Result<_>>()?,
            libraries,
            watcher: self.watcher.clone(),
            placement: placement.unwrap_or_else(|| "not bound to a NUMA node".into()),
            timeout: self.setup.timeout,
            state: Default::default(),
        })
    }
}

impl Backend for Cuda {
    fn discover(&self) -> Result<Discovery> {
        Ok(inventory::discover(&self.libraries))
    }

    fn open(&self) -> Result<Box<dyn Session>> {
        Ok(Box::new(self.session()?))
    }

    fn report_faults(&self) {
        if let Some(watcher) = &self.watcher {
            watcher.poll();
        }
    }
}

/// cuBLASLt and NCCL both give 12.9.1 as 120901.
fn dotted(version: usize) -> String {
    format!("{}.{}.{}", version / 10_000, version / 100 % 100, version % 100)
}
