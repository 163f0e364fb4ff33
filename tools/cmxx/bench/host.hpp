// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "bench/timing.hpp"

#include <cstdint>

/// What the whole host is doing, read from /proc.
namespace cmxx::bench {

/// Summed over all CPUs since boot, in steps of 10 ms.
Duration idle_time();

/// Bytes in the kernel's slabs, vmalloc and per-CPU areas. Waits a second for deferred frees.
std::int64_t settled_kernel_memory();

} // namespace cmxx::bench
