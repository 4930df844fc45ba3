// PCIe and NVLink.
#include "nvml/call.h"

using namespace doubles;

static void check_nvlink(const Gpu &gpu, unsigned link) {
    supported_if(gpu.model.nvlink.links > 0);
    if (link >= gpu.model.nvlink.links) refuse(NVML_ERROR_INVALID_ARGUMENT);
}

nvmlReturn_t nvmlDeviceGetCurrPcieLinkGeneration(nvmlDevice_t device, unsigned *generation) {
    return board_reading(__func__, device, generation,
                         [](Gpu &gpu) { return gpu.shown_load() == Load::IDLE ? 1 : gpu.pcie_generation(); });
}

// Of the card and its slot together, so an older host lowers it.
nvmlReturn_t nvmlDeviceGetMaxPcieLinkGeneration(nvmlDevice_t device, unsigned *generation) {
    return board_reading(__func__, device, generation, [](Gpu &gpu) { return gpu.pcie_generation(); });
}

nvmlReturn_t nvmlDeviceGetGpuMaxPcieLinkGeneration(nvmlDevice_t device, unsigned *generation) {
    return board_reading(__func__, device, generation, [](Gpu &gpu) { return gpu.model.pcie_generation; });
}

nvmlReturn_t nvmlDeviceGetCurrPcieLinkWidth(nvmlDevice_t device, unsigned *lanes) {
    return board_reading(__func__, device, lanes,
                         [](Gpu &gpu) { return gpu.is_integrated() ? 1 : gpu.pcie_width(); });
}

nvmlReturn_t nvmlDeviceGetMaxPcieLinkWidth(nvmlDevice_t device, unsigned *lanes) {
    return board_reading(__func__, device, lanes, [](Gpu &) { return 16; });
}

nvmlReturn_t nvmlDeviceGetNvLinkState(nvmlDevice_t device, unsigned link, nvmlEnableState_t *state) {
    return board_reading(__func__, device, state, [&](Gpu &gpu) {
        check_nvlink(gpu, link);
        return link < gpu.active_nvlinks() ? NVML_FEATURE_ENABLED : NVML_FEATURE_DISABLED;
    });
}

// Every link ends at one of four switches, never at another GPU.
nvmlReturn_t nvmlDeviceGetNvLinkRemotePciInfo_v2(nvmlDevice_t device, unsigned link, nvmlPciInfo_t *info) {
    return board_reading(__func__, device, info, [&](Gpu &gpu) {
        constexpr u32 FIRST_SWITCH_BUS = 0x05, NVSWITCH = 0x22A3;
        check_nvlink(gpu, link);
        supported_if(link < gpu.active_nvlinks());
        return pci_info(FIRST_SWITCH_BUS + link % 4, NVSWITCH);
    });
}
