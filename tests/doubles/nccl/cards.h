// Network cards, for a process whose NCCL may take no shortcut between its GPUs.
#pragma once

#include "core/gpu.h"

namespace doubles {

bool must_use_the_network();

// The time that sending takes. It counts the bytes, and any errors, in the card's files.
double send_through_card(const Gpu &gpu, u64 bytes);

} // namespace doubles
