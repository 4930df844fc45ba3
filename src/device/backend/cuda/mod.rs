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
use crate::device::backend::in_place;
use crate::device::host::pci;
use gpu::Gpu;
use libraries::Libraries;
use session::CudaSession;

pub const NAME: &str = "cuda";

pub const ENTRY: Entry = Entry {
    name: NAME,
    prepare_process: libraries::restart_with_libraries,
    create: |setup| Box::new(Cuda { setup: setup.clone(), libraries: Libraries::load() }),
};

struct Cuda {
    setup: Setup,
    libraries: std::result::Result<Libraries, String>,
}

impl Cuda {
    fn session(&self, devices: &[Address]) -> Result<CudaSession> {
        let libraries = self.libraries.clone().map_err(Error::Device)?;
        driver::start().map_err(|why| Error::Device(why.to_string()))?;
        let visible: Vec<_> = driver::devices()?.into_iter().flatten().collect();
        // By UUID, because the numbers of the others shift when a GPU drops off the bus.
        let find = |address: &Address| {
            let found = visible.iter().find(|properties| Some(&properties.uuid) == address.uuid.as_ref());
            found.cloned().ok_or_else(|| Error::Device(format!("the driver no longer lists {}", address.id)))
        };
        let chosen = devices.iter().map(find).collect::<Result<Vec<_>>>()?;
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

    fn open(&self, devices: &[Address]) -> Result<Box<dyn Session>> {
        Ok(in_place::session(self.session(devices)?))
    }
}

/// cuBLASLt and NCCL both give 12.9.1 as 120901.
fn dotted(version: usize) -> String {
    format!("{}.{}.{}", version / 10_000, version / 100 % 100, version % 100)
}
