// SPDX-License-Identifier: GPL-2.0
#include "kunit/cma/trial.hpp"

namespace cmxx::test {
namespace {

/// Only the end of timewait may follow.
void expect_no_more(End& end)
{
    msleep(1);
    if (end.has_event())
        EXPECT(end.sees(RDMA_CM_EVENT_TIMEWAIT_EXIT));
}

void expect_final(End& end, rdma_cm_event_type type)
{
    if (const rdma_cm_event* event = end.next_event())
        EXPECT_EQ(rdma_event_msg(event->event), rdma_event_msg(type));
    expect_no_more(end);
}

} // namespace

bool Trial::went_well(bool well) const
{
    EXPECT(well || faults_.has_done_harm());
    return well;
}

bool Trial::gets(End& end, rdma_cm_event_type good, rdma_cm_event_type bad) const
{
    const rdma_cm_event* event = end.next_event();
    if (!event)
        return false;
    if (went_well(event->event == good))
        return EXPECT_EQ(event->status, 0);
    EXPECT_EQ(rdma_event_msg(event->event), rdma_event_msg(bad));
    EXPECT(event->status != 0);
    expect_no_more(end);
    return false;
}

rdma_cm_event_type Trial::refusal() const
{
    return is_look_up() ? RDMA_CM_EVENT_UNREACHABLE : RDMA_CM_EVENT_REJECTED;
}

/// Returns whether the server has the request.
bool Trial::ask()
{
    if (!succeeds(listener_.listen(setting_.listen_on)))
        return false;
    Address to = setting_.to;
    if (to.is_ip())
        to.ip_port = listener_.port();
    if (!succeeds(client_.resolve(to)) ||
        !gets(client_, RDMA_CM_EVENT_ADDR_RESOLVED, RDMA_CM_EVENT_ADDR_ERROR) ||
        !succeeds(client_.resolve_route()) ||
        !gets(client_, RDMA_CM_EVENT_ROUTE_RESOLVED, RDMA_CM_EVENT_ROUTE_ERROR) ||
        !equip(client_) || !succeeds(client_.connect(pattern(8)))) {
        EXPECT(client_.sees_nothing() && listener_.sees_nothing());
        return false;
    }
    // A wildcard listener goes on without a device that could not listen.
    EXPECT(eventually([this] { return listener_.has_request() || client_.has_event(); }, 10'000));
    if (!went_well(listener_.has_request())) {
        expect_final(client_, refusal());
        return false;
    }
    server_ = listener_.next_request();
    return server_ && server_->last().carries(pattern(8));
}

/// Returns whether the server has accepted.
bool Trial::answer()
{
    if (setting_.server_rejects)
        succeeds(server_->reject(pattern(8)));
    else if (!equip(*server_))
        server_->destroy();
    else if (succeeds(server_->accept()))
        return true;
    expect_final(client_, refusal());
    EXPECT(server_->sees_nothing());
    return false;
}

/// Returns whether both ends are established.
bool Trial::confirm()
{
    const bool confirmed =
        setting_.qps
            ? gets(client_, RDMA_CM_EVENT_ESTABLISHED, RDMA_CM_EVENT_CONNECT_ERROR)
            : client_.sees(RDMA_CM_EVENT_CONNECT_RESPONSE) && succeeds(client_.establish());
    if (confirmed)
        return server_->sees(RDMA_CM_EVENT_ESTABLISHED);
    expect_final(*server_, RDMA_CM_EVENT_REJECTED);
    return false;
}

void Trial::part()
{
    const bool over_tcp = rdma_protocol_iwarp(client_->device, client_->port_num);
    const bool asked = succeeds(rdma_disconnect(client_));
    // TCP does not wait for the other consumer.
    if (asked && over_tcp)
        expect_final(client_, RDMA_CM_EVENT_DISCONNECTED);
    if (!asked || (over_tcp && faults_.has_struck()))
        client_.destroy();

    expect_final(*server_, RDMA_CM_EVENT_DISCONNECTED);
    if (!succeeds(rdma_disconnect(*server_)))
        server_->destroy();
    if (asked && !over_tcp)
        expect_final(client_, RDMA_CM_EVENT_DISCONNECTED);
}

void Trial::converse()
{
    if (ask() && answer()) {
        if (is_look_up())
            expect_final(client_, RDMA_CM_EVENT_ESTABLISHED);
        else if (confirm())
            part();
    }
    // No retry may have become a second request.
    EXPECT(!listener_.has_request());
}

void Trial::join(const Address& group, const Gid& broadcast)
{
    ASSERT_EQ(client_.bind(setting_.listen_on), 0);
    constexpr size_t qpn_size = 4;
    __builtin_memcpy(client_->route.addr.dev_addr.broadcast + qpn_size, &broadcast, sizeof(Gid));
    if (succeeds(client_.join(group)))
        gets(client_, RDMA_CM_EVENT_MULTICAST_JOIN, RDMA_CM_EVENT_MULTICAST_ERROR);
    rdma_leave_multicast(client_, Address(group).raw());
    EXPECT(client_.sees_nothing());
}

} // namespace cmxx::test
