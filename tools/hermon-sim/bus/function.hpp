// SPDX-License-Identifier: GPL-2.0
/// A PCI function, and what the machine around it provides.
#pragma once

#include "bus/counters.hpp"
#include "bus/log.hpp"
#include "bus/memory.hpp"
#include "bus/timer.hpp"

#include <functional>
#include <random>

namespace cmxx::sim {

/// A guest chooses every offset and value. Sizes are 1, 2, 4 or, in a BAR, 8 bytes. Values are
/// little-endian, as on the bus: the byte at `offset` is the lowest.
class PciFunction : Pinned {
public:
    static constexpr unsigned bar_count = 6;

    virtual ~PciFunction() = default;

    virtual u32 read_config(u32 offset, unsigned size) = 0;
    virtual void write_config(u32 offset, unsigned size, u32 value) = 0;

    /// In bytes, or 0 if there is no such BAR. All are 32-bit memory BARs.
    virtual u64 bar_size(unsigned bar) const = 0;
    /// The access lies within the BAR.
    virtual u64 read_bar(unsigned bar, u64 offset, unsigned size) = 0;
    virtual void write_bar(unsigned bar, u64 offset, unsigned size, u64 value) = 0;

    /// The bus's reset line.
    virtual void reset() = 0;
};

/// A function's only way to the outside. It outlives the function, and is used from one thread.
struct Slot {
    GuestMemory& memory;
    /// Sends an MSI-X message, after all earlier writes to memory.
    std::function<void(u64 address, u32 data)> interrupt;
    Scheduler& scheduler;
    Log& log;
    Counters& counters;
    /// Seeded from the command line.
    std::mt19937_64& random;
};

} // namespace cmxx::sim
