//! The adapters that wgpu offers: each GPU once, under a name that another process can find it by.

use wgpu::{AdapterInfo, Backends, DeviceType};

use crate::base::grouping::grouped;
use crate::base::units::Bytes;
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

/// What wgpu does not pass on from the driver.
#[derive(Default)]
struct Native {
    pub uuid: Option<[u8; 16]>,
    pub memory: Option<Bytes>,
}

impl Adapter {
    fn new(handle: wgpu::Adapter) -> Self {
        #[cfg(target_os = "linux")]
        let native = super::vulkan::ask(&handle)
            .map(|(uuid, memory)| Native { uuid: Some(uuid), memory })
            .unwrap_or_default();
        #[cfg(not(target_os = "linux"))]
        let native = Native::default();
        let info = handle.get_info();
        // DX12 gives identical cards one address.
        let address =
            BusAddress::parse(&info.device_pci_bus_id).filter(|_| info.backend == wgpu::Backend::Vulkan);
        let pci = address.map(|address| address.to_string());
        let uuid = match native.uuid.filter(|uuid| *uuid != [0; 16]) {
            // As CUDA and NVML write it.
            Some(uuid) if info.vendor == u32::from(pci::NVIDIA) => format!("GPU-{}", hyphenated(uuid)),
            Some(uuid) => hyphenated(uuid),
            None => pci.clone().unwrap_or_else(|| format!("{:04x}:{:04x}", info.vendor, info.device)),
        };
        Self { handle, info, pci, uuid, memory: native.memory }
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

fn hyphenated(uuid: [u8; 16]) -> String {
    let hex = format!("{:032x}", u128::from_be_bytes(uuid));
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
}

/// Discrete GPUs in the order of the bus, then integrated ones, then software.
pub fn all() -> Vec<Adapter> {
    let backends = Backends::VULKAN | Backends::METAL | Backends::DX12;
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
