// SPDX-License-Identifier: GPL-2.0
#include "bench/crowd.hpp"

#include <poll.h>

namespace cmxx::bench {
namespace {

/// Ids share an ephemeral port only if their destinations differ, and there are 28,232 by default.
constexpr std::size_t ids_per_destination = 25'000;
constexpr std::size_t prime_stride = 1'000'003;

} // namespace

Crowd::Crowd(const ProbeOptions& options)
    : options_(options),
      peer_(options.server_address.empty() ? rdma::local_address(options.address)
                                           : rdma::Address::parse(options.server_address))
{
    settle(); // Fails early if the peer cannot be resolved.
    for (std::size_t index = 0; index < options.among; ++index)
        ids_.push_back(resolving_id(channel(), index));
    settle();
}

// Unread events can make every destroy slow, so read them first.
Crowd::~Crowd()
{
    if (!channel_)
        return;
    pollfd unread = {.fd = channel_->raw()->fd, .events = POLLIN, .revents = 0};
    rdma_cm_event* event = nullptr;
    while (poll(&unread, 1, 0) > 0 && rdma_get_cm_event(channel_->raw(), &event) == 0)
        rdma_ack_cm_event(event);
}

rdma::Id& Crowd::member(unsigned round)
{
    return ids_[index_of(round)];
}

void Crowd::renew(unsigned round)
{
    member(round) = resolving_id(channel(), index_of(round));
}

// Resolutions of one address complete in order, so one more shows that the rest are done.
void Crowd::settle()
{
    const rdma::Id last = resolving_id(side_channel_, 0);
    side_channel_.expect(RDMA_CM_EVENT_ADDR_RESOLVED,
                         std::chrono::seconds(options_.timeout_seconds));
}

void Crowd::read_events(rdma_cm_event_type type, std::size_t count)
{
    for (; count > 0; --count)
        channel().expect(type, std::chrono::seconds(options_.timeout_seconds));
}

void Crowd::resolve_routes()
{
    read_events(RDMA_CM_EVENT_ADDR_RESOLVED, ids_.size());
    for (rdma::Id& id : ids_)
        id.resolve_route();
    read_events(RDMA_CM_EVENT_ROUTE_RESOLVED, ids_.size());
}

void Crowd::close_channel()
{
    for (rdma::Id& id : ids_)
        id.abandon();
    channel_.reset();
}

std::size_t Crowd::index_of(unsigned round) const
{
    return round * prime_stride % ids_.size();
}

rdma::Id Crowd::resolving_id(rdma::Channel& channel, std::size_t index)
{
    rdma::Id id(channel, RDMA_PS_TCP);
    id.resolve_address(peer_.with_port(options_.port + (index / ids_per_destination)));
    return id;
}

} // namespace cmxx::bench
