// Who is using a GPU, and how much of it.
#include <algorithm>
#include <utility>

#include "nvml/call.h"

using namespace doubles;

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t *memory) {
    return nvml_call(__func__, [&] {
        const Gpu &gpu = gpu_named(device);
        require(result(memory).version == nvmlMemory_v2, NVML_ERROR_ARGUMENT_VERSION_MISMATCH,
                "the version is not set");
        supported_if(!gpu.is_integrated());
        if (gpu.is_slice() && !device->is_slice) refuse(NVML_ERROR_NO_PERMISSION);
        memory->total = gpu.model.chip.memory_mib * MIB;
        memory->reserved = gpu.reserved_memory();
        memory->free = gpu.free_memory();
        memory->used = gpu.usable_memory() - memory->free;
    });
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t *rates) {
    return board_reading(__func__, device, rates, [](Gpu &gpu) {
        supported_if(!gpu.is_slice());
        const Load load = gpu.has(Fault::OTHER_PROCESS) ? Load::MATRIX : gpu.shown_load();
        if (load == Load::IDLE || load == Load::LINK) return nvmlUtilization_t{0, 0};
        return nvmlUtilization_t{100, load == Load::MEMORY ? 100u : 30u};
    });
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned *count,
                                                     nvmlProcessInfo_t *into) {
    return nvml_call(__func__, [&] {
        // Above the largest id that Linux gives out.
        constexpr u32 STRANGER = 4242424, NO_INSTANCE = ~0u;
        const Gpu &gpu = gpu_named(device);
        refused_in_containers(NVML_ERROR_NO_PERMISSION);
        if (gpu.is_slice() && !device->is_slice) refuse(NVML_ERROR_NO_PERMISSION);
        const u32 instance = gpu.is_slice() ? 0 : NO_INSTANCE;
        std::vector<nvmlProcessInfo_t> processes;
        if (const auto mib = gpu.has(Fault::OTHER_PROCESS))
            processes.push_back({STRANGER, u64(*mib) * MIB, instance, instance});
        for (int id : gpu.process_ids())
            processes.push_back({u32(id), u64(NVML_VALUE_NOT_AVAILABLE), instance, instance});
        if (std::exchange(result(count), unsigned(processes.size())) < processes.size())
            refuse(NVML_ERROR_INSUFFICIENT_SIZE);
        if (!processes.empty()) std::copy(processes.begin(), processes.end(), &result(into));
    });
}
