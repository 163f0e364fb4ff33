// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "bench/options.hpp"

#include <rdma/rdma_cma.h>

#include <cstdint>
#include <random>

/// What the benchmark's client and server agree on.
namespace cmxx::bench {

/// The private data of a request: one byte that tells the server what to do.
enum class Request : std::uint8_t { without_qp = 1, with_qp = 2 };

inline rdma_port_space port_space(const LifeOptions& options)
{
    return options.datagram ? RDMA_PS_UDP : RDMA_PS_TCP;
}

/// Numbers for connections that have no queue pair. A peer takes a number that it already knows
/// for a stale connection, so each side has its own range, far above where devices start, and
/// each run begins at a random place in it.
class QpNumbers {
public:
    enum class Side : std::uint8_t { client = 2, server = 3 };

    explicit QpNumbers(Side side) : first_(static_cast<std::uint32_t>(side) << 22U) {}

    std::uint32_t next() { return first_ + (counter_++ % range); }

private:
    static constexpr std::uint32_t range = 1U << 21U;

    std::uint32_t first_;
    std::uint32_t counter_ = std::random_device()();
};

} // namespace cmxx::bench
