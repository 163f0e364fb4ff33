// SPDX-License-Identifier: GPL-2.0
#include "rdma/channel.hpp"

#include "error.hpp"
#include "rdma/reasons.hpp"

namespace cmxx::rdma {
namespace {

std::string explain_status(int status)
{
    return status < 0 ? std::generic_category().message(-status) : fmt::format("status {}", status);
}

} // namespace

std::string explain(const rdma_cm_event& event)
{
    const std::string status = explain_status(event.status);
    switch (event.event) {
    case RDMA_CM_EVENT_ADDR_ERROR:
        if (event.status == -ENODEV)
            return "no RDMA device is attached to the interface that leads there";
        return "cannot resolve the address: " + status;
    case RDMA_CM_EVENT_ROUTE_ERROR:
        return "cannot resolve a route: " + status;
    case RDMA_CM_EVENT_REJECTED:
        if (event.status == -ECONNREFUSED)
            return "rejected: " + reject_reason(reject_no_listener).words;
        return "rejected: " + (event.status > 0 ? reject_reason(event.status).words : status);
    case RDMA_CM_EVENT_UNREACHABLE:
        if (event.status > 0)
            return "rejected: " + look_up_status(event.status).words;
        return "the peer is unreachable: " + status;
    case RDMA_CM_EVENT_DISCONNECTED:
        return event.status ? "the connection ended badly: " + status : "the peer disconnected";
    case RDMA_CM_EVENT_DEVICE_REMOVAL:
        return "the RDMA device was removed";
    default:
        return fmt::format("{}: {}", rdma_event_str(event.event), status);
    }
}

Channel::Channel()
    : channel_(check(rdma_create_event_channel(),
                     "cannot open the connection manager (it needs the rdma_ucm module and a "
                     "device in 'rdma link')"))
{
}

Event Channel::next()
{
    rdma_cm_event* event = nullptr;
    const int result = rdma_get_cm_event(raw(), &event);
    if (result < 0 && errno == EINTR)
        return {};
    check(result, "cannot read an event");
    return Event(event);
}

Event Channel::next_within(std::chrono::seconds patience)
{
    // The first tick may come at once, so it does not count.
    for (auto ticks = patience.count(); ticks >= 0; --ticks) {
        if (Event event = next())
            return event;
    }
    fail("nothing happened for {} s", patience.count());
}

void Channel::expect(rdma_cm_event_type type, std::chrono::seconds patience)
{
    const Event event = next_within(patience);
    if (event->event != type)
        fail("{}", explain(*event));
}

} // namespace cmxx::rdma
