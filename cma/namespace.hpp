// SPDX-License-Identifier: GPL-2.0
/// Everything that rdma_cm has one of in each network namespace.
#pragma once

#include "cma/binding.hpp"
#include "cma/inspect/history.hpp"
#include "cma/inspect/journal.hpp"
#include "cma/inspect/traffic.hpp"

namespace cmxx::cma {

struct Namespace {
    ~Namespace();

    static Namespace& of(net& space);
    /// For the kernel, which provides the memory.
    static int open(net* space);
    static void close(net* space);

    std::array<Atomic<PortSpace*>, 4> spaces;
    const u64 opened_at = precise_now();
    Traffic traffic;
    Journal journal;
};

} // namespace cmxx::cma
