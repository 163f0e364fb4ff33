// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "owned.hpp"

#include <rdma/rdma_cma.h>

#include <chrono>
#include <string>

namespace cmxx::rdma {

/// Acknowledged when released, which must happen before its id is destroyed or migrated.
using Event = Owned<rdma_cm_event, rdma_ack_cm_event>;

/// What an event that reports a failure means, in plain words.
std::string explain(const rdma_cm_event& event);

/// The queue on which a set of ids receive their events.
class Channel {
public:
    Channel();

    /// Blocks for the next event. Returns none if a signal arrives first.
    Event next();
    /// Fails if nothing arrives for that long. The process must be ticking.
    Event next_within(std::chrono::seconds patience);
    /// Fails unless the next event is of that type.
    void expect(rdma_cm_event_type type, std::chrono::seconds patience);

    [[nodiscard]] rdma_event_channel* raw() const { return channel_.get(); }

private:
    Owned<rdma_event_channel, rdma_destroy_event_channel> channel_;
};

} // namespace cmxx::rdma
