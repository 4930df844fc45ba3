//! Asks Vulkan for an adapter's UUID and the size of its memory.

use ash::vk;

use crate::base::units::Bytes;

pub fn ask(adapter: &wgpu::Adapter) -> Option<([u8; 16], Option<Bytes>)> {
    // SAFETY: the handles are only queried, and not kept beyond the guard.
    let adapter = unsafe { adapter.as_hal::<wgpu::hal::api::Vulkan>() }?;
    let (instance, device) = (adapter.shared_instance(), adapter.raw_physical_device());
    let device_version = adapter.physical_device_capabilities().properties().api_version;
    if instance.instance_api_version().min(device_version) < vk::API_VERSION_1_1 {
        return None;
    }
    let mut ids = vk::PhysicalDeviceIDProperties::default();
    let mut properties = vk::PhysicalDeviceProperties2::default().push_next(&mut ids);
    // SAFETY: the device is this instance's, and both have Vulkan 1.1, which these queries are part of.
    let memory = unsafe {
        instance.raw_instance().get_physical_device_properties2(device, &mut properties);
        instance.raw_instance().get_physical_device_memory_properties(device)
    };
    let heaps = memory.memory_heaps_as_slice().iter();
    let own = heaps.filter(|heap| heap.flags.contains(vk::MemoryHeapFlags::DEVICE_LOCAL));
    Some((ids.device_uuid, own.map(|heap| Bytes(heap.size)).max()))
}
