// The driver's state in this process, which cuBLASLt and NCCL work on too. All of it is under one lock.
#pragma once

#include <cuda.h>

#include <deque>
#include <map>
#include <set>

#include "core/content.h"
#include "core/gpu.h"
#include "core/refusal.h"

namespace doubles {

struct Context;
struct Work;

struct Stream {
    Context &context;
    std::deque<std::shared_ptr<Work>> queue = {};
    double clock = 0;
};

// Work on one engine of a GPU takes turns, whatever its stream.
enum Engine { COMPUTE, TO_DEVICE, TO_HOST, NO_ENGINE };

// The primary context of a visible GPU.
struct Context {
    Gpu &gpu;
    int retained = 0;
    std::set<const Context *> peers = {};
    // The first is the null stream.
    std::vector<Stream *> streams = {new Stream{*this}};
    double engine_free_at[NO_ENGINE] = {};
    u64 launches = 0, errors_reported_at_wait = ~u64(0);
};

struct Allocation {
    Context &owner;
    u64 address, size;
    Content content;
    // Its place in the GPU's memory: after all that was allocated at the time.
    u64 position = owner.gpu.allocated;
};

struct Driver {
    std::mutex lock;
    // Zero until cuInit has succeeded.
    int version = 0;
    // After a fault on a device, every call that needs a context returns this.
    int sticky_error = 0;
    // How often the host has waited for a device.
    u64 waits = 0;
    std::vector<Context *> devices;
    Handles<Stream> streams;
    std::map<u64, Allocation> allocations;
};

Driver &driver();

template <class Status, class Body> Status answer_locked(const char *name, Body body) {
    const std::lock_guard<std::mutex> lock(driver().lock);
    return answer<Status>(name, body);
}

// Lets other threads in for a moment.
void yield_lock();
[[noreturn]] void hang();
[[noreturn]] void crash();

Context *&bound_context();
Stream &stream_named(CUstream handle, Context &current, int status);

// Null unless the whole range lies in one allocation.
Allocation *allocation_holding(u64 address, u64 size);

// Both are for queued work. They fault as a device does where `accessor` cannot reach the range.
Content load(const Context &accessor, u64 address, u64 size);
void store(const Context &accessor, u64 address, Content content);

} // namespace doubles
