// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "rdma/id.hpp"
#include "transfer/endpoint.hpp"
#include "transfer/options.hpp"
#include "transfer/random.hpp"

namespace cmxx::transfer {

/// A transfer's established connections. Members go in reverse order, which the device needs.
struct Link {
    Owned<ibv_context, ibv_close_device> device; // null if librdmacm opened it
    std::unique_ptr<Endpoint> endpoint;

    // With the connection manager.
    std::unique_ptr<rdma::Channel> channel;
    std::vector<rdma::Id> ids;

    // With descriptor files.
    std::vector<QueuePair> queue_pairs;
    std::optional<Window> window;

    /// iWARP lets the side that accepted send only once it has received.
    bool speaks_first = true;
};

/// rxe takes seven to mean for ever.
inline constexpr std::uint8_t most_retries = 6;

inline Greeting new_greeting(const Options& options)
{
    return {.role = options.role(),
            .connections = static_cast<std::uint8_t>(options.connections.value_or(1)),
            .run = random_number()};
}

inline std::string silence_of(std::uint64_t seconds)
{
    return fmt::format("the peer was silent for {} s", seconds);
}

Link connect_to_server(const Options& options, GpuMemory* gpu);
Link accept_client(const Options& options, GpuMemory* gpu);
Link connect_by_descriptors(const Options& options, GpuMemory* gpu);

} // namespace cmxx::transfer
