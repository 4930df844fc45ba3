#include "core/rates.h"

#include <algorithm>

namespace doubles {
namespace {

constexpr double GIGA = 1e9, TERA = 1e12, MICRO = 1e-6;
constexpr double LAUNCH_LATENCY = 2 * MICRO;

double pinned_rate(const Gpu &gpu) {
    constexpr double GIGABITS_A_LANE[] = {0, 2, 4, 7.877, 15.754, 31.508}, PAYLOAD_SHARE = 0.83;
    if (gpu.is_on_grace()) return gpu.model.c2c_gb_s * GIGA;
    return GIGABITS_A_LANE[gpu.pcie_generation()] * GIGA / 8 * gpu.pcie_width() * PAYLOAD_SHARE;
}

// Without an NVLink, traffic between GPUs falls back to PCIe.
double fabric_rate(const Gpu &gpu, double gb_s_on_all_links, double share_of_pcie) {
    if (gpu.active_nvlinks() == 0) return share_of_pcie * pinned_rate(gpu);
    return gb_s_on_all_links * GIGA * gpu.active_nvlinks() / gpu.model.nvlink.links;
}

} // namespace

double shape_efficiency(const Gpu &gpu, Grid grid, u32 vectors) {
    const auto &chip = gpu.model.chip;
    const double busy_multiprocessors = std::min(1.0, double(grid.blocks) / chip.multiprocessors);
    const double in_flight = 2.0 * grid.threads() * vectors / (chip.multiprocessors * chip.threads_each);
    const double busy_lanes = double(grid.block_size) / round_up(grid.block_size, 32);
    return std::min(busy_multiprocessors, in_flight) * busy_lanes * (grid.block_size < 256 ? 0.96 : 1) *
           (vectors == 1 ? 0.97 : 1);
}

Cost kernel_cost(const Gpu &gpu, u64 bytes, double flops, double efficiency) {
    const double cache_gain = bytes <= gpu.model.chip.cache_mib * MIB ? 1.8 : 1;
    const double moving = bytes / (gpu.model.memory_gb_s * GIGA * cache_gain);
    const double computing = flops / (gpu.model.vector_tflop_s * TERA * gpu.under(Load::VECTOR).clock_share);
    return {LAUNCH_LATENCY + std::max(moving, computing) / efficiency,
            computing > moving ? Load::VECTOR : Load::MEMORY};
}

Cost chase_cost(u32 hops) {
    constexpr double LOAD_LATENCY = 0.5 * MICRO;
    return {LAUNCH_LATENCY + hops * LOAD_LATENCY, Load::MEMORY};
}

Cost gemm_cost(const Gpu &gpu, Precision precision, u64 m, u64 n, u64 k, double efficiency) {
    constexpr u64 TILE = 128, USUAL_DEPTH = 8192;
    const auto depth_share = [](double depth) { return depth / (depth + 128); };
    const double tiles = double(round_up(m, TILE) / TILE * (round_up(n, TILE) / TILE));
    const double tile_flops = 2.0 * TILE * TILE * k * depth_share(USUAL_DEPTH) / depth_share(k);
    const Load load = precision == FP32 ? Load::VECTOR : Load::MATRIX;
    const double rate = gpu.model.gemm_tflop_s[precision] * TERA * gpu.under(load).clock_share * efficiency;
    return {LAUNCH_LATENCY + std::max<double>(tiles, gpu.model.chip.multiprocessors) * tile_flops / rate,
            load};
}

Cost transfer_cost(const Gpu &gpu, u64 bytes, bool is_pinned, bool is_two_way) {
    const double rate = is_pinned ? pinned_rate(gpu) : std::min(14 * GIGA, 0.7 * pinned_rate(gpu));
    return {(is_pinned ? 3 : 8) * MICRO + bytes / (rate * (is_two_way ? 0.9 : 1)), Load::LINK};
}

Cost peer_cost(const Gpu &from, const Gpu &to, u64 bytes, bool is_direct) {
    const auto rate = [&](const Gpu &gpu) {
        return is_direct ? fabric_rate(gpu, gpu.model.nvlink.copy_gb_s, 0.9) : 0.6 * pinned_rate(gpu);
    };
    return {(is_direct ? 3 : 15) * MICRO + bytes / std::min(rate(from), rate(to)), Load::LINK};
}

double collective_seconds(const Gpu &gpu, const Traffic &traffic) {
    constexpr double PORT_GIGABITS = 400, PAYLOAD_SHARE = 0.92, LATENCY_A_NODE = 8 * MICRO;
    const auto &nvlink = gpu.model.nvlink;
    const bool is_switched = traffic.is_all_reduce && traffic.ranks >= 8 && traffic.other_nodes.empty();
    double seconds =
        traffic.fabric_bytes / fabric_rate(gpu, is_switched ? nvlink.switched_gb_s : nvlink.ring_gb_s, 0.5);
    if (variable_is("NCCL_P2P_DISABLE", "1")) seconds = traffic.fabric_bytes / (0.5 * pinned_rate(gpu));
    for (const std::string &node : traffic.other_nodes) {
        const double gigabits = condition(Fault::NETWORK, gpu.index, node).value_or(PORT_GIGABITS);
        seconds = std::max(seconds, traffic.port_bytes / (gigabits * GIGA / 8 * PAYLOAD_SHARE));
    }
    return (6 + 1.5 * traffic.ranks) * MICRO + LATENCY_A_NODE * traffic.other_nodes.size() + seconds;
}

bool can_be_peers(const Gpu &one, const Gpu &other) {
    return &one != &other && one.model.kind == Kind::DATA_CENTRE && other.model.kind == Kind::DATA_CENTRE &&
           one.model.chip.capability == other.model.chip.capability;
}

} // namespace doubles
