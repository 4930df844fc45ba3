#include "nccl/cards.h"

#include <cstdlib>
#include <fstream>

#include "core/faults.h"

namespace doubles {
namespace {

constexpr int MOST_CARDS = 8;
constexpr double PAYLOAD_SHARE = 0.92, SOCKET_RATE = 2e9;

std::string port_file(int card, const std::string &name) {
    const char *sysfs = std::getenv("ROOFMARK_SYSFS");
    return std::string(sysfs ? sysfs : "") + "/class/infiniband/mlx5_" + std::to_string(card) + "/ports/1/" + name;
}

// Each of these files starts with a number.
u64 number_in(const std::string &file) {
    u64 number = 0;
    std::ifstream(file) >> number;
    return number;
}

void add(int card, const std::string &counter, u64 count) {
    const std::string file = port_file(card, "counters/" + counter);
    const u64 total = number_in(file) + count;
    std::ofstream(file) << total << "\n";
}

} // namespace

bool must_use_the_network() {
    return variable_is("NCCL_P2P_DISABLE", "1") && variable_is("NCCL_SHM_DISABLE", "1");
}

double send_through_card(const Gpu &gpu, u64 bytes) {
    constexpr u64 ACTIVE = 4;
    for (int step = 0; step < MOST_CARDS && !condition(Fault::SOCKETS); step++) {
        const int card = int(gpu.index) ^ step;
        if (number_in(port_file(card, "state")) != ACTIVE) continue;
        add(card, "port_xmit_data", bytes / 4);
        if (const auto errors = condition(Fault::PORT_ERRORS, card))
            add(card, "local_link_integrity_errors", u64(*errors));
        const double gigabits = condition(Fault::NETWORK, card).value_or(number_in(port_file(card, "rate")));
        return bytes / (gigabits * 1e9 / 8 * PAYLOAD_SHARE);
    }
    return bytes / SOCKET_RATE;
}

} // namespace doubles
