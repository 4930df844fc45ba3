//! The adapters that wgpu offers: each GPU once, under a name that another process can find it by.

use wgpu::{AdapterInfo, Backends, DeviceType};

use crate::base::grouping::grouped;
use crate::base::units::Bytes;
use crate::device::address::hyphenated;
use crate::device::host::pci::{self, BusAddress};

pub struct Adapter {
    pub handle: wgpu::Adapter,
    pub info: AdapterInfo,
    /// As sysfs writes it.
    pub pci: Option<String>,
    /// No two adapters share it.
    pub uuid: String,
    pub memory: Option<Bytes>,
}

impl Adapter {
    fn new(handle: wgpu::Adapter) -> Self {
        #[cfg(target_os = "linux")]
        let (uuid, memory) = super::vulkan::ask(&handle).unwrap_or_default();
        #[cfg(not(target_os = "linux"))]
        let (uuid, memory) = ([0; 16], None);
        let info = handle.get_info();
        let pci = BusAddress::parse(&info.device_pci_bus_id).map(|address| address.to_string());
        let uuid = match Some(uuid).filter(|uuid| *uuid != [0; 16]) {
            // As CUDA and NVML write it.
            Some(uuid) if info.vendor == u32::from(pci::NVIDIA) => format!("GPU-{}", hyphenated(uuid)),
            Some(uuid) => hyphenated(uuid),
            None => pci.clone().unwrap_or_else(|| format!("{:04x}:{:04x}", info.vendor, info.device)),
        };
        Self { handle, info, pci, uuid, memory }
    }

    pub fn is_software(&self) -> bool {
        self.info.device_type == DeviceType::Cpu
    }

    pub fn is_integrated(&self) -> bool {
        self.info.device_type == DeviceType::IntegratedGpu
    }

    pub fn is_nvidia(&self) -> bool {
        self.info.vendor == u32::from(pci::NVIDIA)
    }
}

/// Discrete GPUs in the order of the bus, then integrated ones, then software.
pub fn all() -> Vec<Adapter> {
    let backends = Backends::VULKAN | Backends::METAL;
    // Without validation layers, even in a debug build, since they slow every launch.
    let flags = wgpu::InstanceFlags::empty();
    let defaults = wgpu::InstanceDescriptor::new_without_display_handle();
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor { backends, flags, ..defaults });
    let mut adapters: Vec<_> =
        pollster::block_on(instance.enumerate_adapters(backends)).into_iter().map(Adapter::new).collect();
    adapters.sort_by_key(|adapter| (adapter.is_software(), adapter.is_integrated(), adapter.pci.clone()));
    // A card shows once for each API, and once for each of its drivers that is installed.
    let api = adapters.first().map(|adapter| adapter.info.backend);
    adapters.retain(|adapter| Some(adapter.info.backend) == api);
    adapters.dedup_by(|later, earlier| later.pci.is_some() && later.pci == earlier.pci);
    for twins in grouped(&mut adapters, |adapter| adapter.uuid.clone()) {
        for (number, twin) in twins.into_iter().enumerate().skip(1) {
            twin.uuid += &format!("#{number}");
        }
    }
    adapters
}
