// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "bench/options.hpp"
#include "rdma/devices.hpp"

#include <memory>
#include <vector>

namespace cmxx::bench {

/// Many ids on one channel, each with a resolved address and so an ephemeral port.
/// They start with that event unread.
class Crowd {
public:
    explicit Crowd(const ProbeOptions& options);
    Crowd(const Crowd&) = delete;
    Crowd& operator=(const Crowd&) = delete;
    ~Crowd();

    /// Successive rounds pick members from all over the crowd.
    rdma::Id& member(unsigned round);
    /// Replaces that round's member with an id whose address is being resolved.
    void renew(unsigned round);
    /// Returns once every resolution under way has queued its event.
    void settle();
    /// Reads this many events, which must all be of that type.
    void read_events(rdma_cm_event_type type, std::size_t count);
    void resolve_routes();
    /// Closes the channel under its ids.
    void close_channel();

    rdma::Channel& channel() { return *channel_; }

private:
    [[nodiscard]] std::size_t index_of(unsigned round) const;
    rdma::Id resolving_id(rdma::Channel& channel, std::size_t index);

    const ProbeOptions& options_;
    rdma::Address peer_;
    std::unique_ptr<rdma::Channel> channel_ = std::make_unique<rdma::Channel>();
    rdma::Channel side_channel_;
    rdma::Devices devices_;
    std::vector<rdma::Id> ids_;
};

} // namespace cmxx::bench
