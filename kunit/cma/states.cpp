// SPDX-License-Identifier: GPL-2.0
/// Every call in every state: what it returns, and where it leaves the id.
#include <optional>

#include "kunit/cma/fabric.hpp"
#include "kunit/cma/pair.hpp"

using namespace cmxx;
using namespace cmxx::test;

namespace {

constexpr Plan across{.to = "203.0.113.101", .far = true};

/// Holds an id's events off, and so keeps it in a query.
class Hold : Pinned {
public:
    ~Hold()
    {
        if (id_)
            rdma_unlock_handler(id_);
    }
    void begin(rdma_cm_id* id) { rdma_lock_handler(id_ = id); }
    bool is_held() const { return id_; }

private:
    rdma_cm_id* id_ = nullptr;
};

bool bring_to(State state, Pair& pair, Hold& hold)
{
    End& end = pair.client;
    const Address server = at(across.to, 7000);
    switch (state) {
    case State::address_bound:
        return EXPECT_EQ(end.bind(at("203.0.113.1")), 0);
    case State::listen:
        return EXPECT_EQ(end.listen(at("203.0.113.1")), 0);
    case State::address_query:
        hold.begin(end);
        return EXPECT_EQ(end.resolve(server), 0);
    case State::address_resolved:
    case State::route_query:
        if (!EXPECT_EQ(end.resolve(server), 0) || !end.sees(RDMA_CM_EVENT_ADDR_RESOLVED))
            return false;
        if (state == State::address_resolved)
            return true;
        hold.begin(end);
        return EXPECT_EQ(end.resolve_route(), 0);
    case State::route_resolved:
        return pair.reach();
    case State::connect:
        return pair.accept();
    case State::disconnect:
        return pair.establish() && pair.disconnect();
    default:
        return true;
    }
}

struct Move {
    State from;
    State to;
};

struct Call {
    const char* name;
    /// The handler mutex is held.
    int (*make)(End&);
    /// In any other state the call is refused with EINVAL.
    std::array<std::optional<Move>, 2> moves;
};

using enum State;

constexpr Call calls[] = {
    {"bind", [](End& end) { return end.bind(at("203.0.113.1")); }, {Move{idle, address_bound}}},
    {"listen",
     [](End& end) { return rdma_listen(end, 1); },
     {Move{idle, listen}, Move{address_bound, listen}}},
    {"resolve_addr",
     [](End& end) { return end.resolve(at(across.to)); },
     {Move{idle, address_query}, Move{address_bound, address_query}}},
    {"resolve_route",
     [](End& end) { return end.resolve_route(); },
     {Move{address_resolved, route_query}}},
    {"set_ib_path",
     [](End& end) {
         sa_path_rec path{};
         return rdma_set_ib_path(end, &path);
     },
     {Move{address_resolved, route_resolved}}},
    {"connect",
     [](End& end) { return rdma_connect_locked(end, &end.parameters); },
     {Move{route_resolved, connect}}},
    {"accept", [](End& end) { return rdma_accept(end, nullptr); }, {Move{connect, connect}}},
    {"reject", [](End& end) { return end.reject(); }, {Move{connect, connect}}},
    {"notify", [](End& end) { return rdma_notify(end, IB_EVENT_PATH_MIG); }, {}},
    {"join", [](End& end) { return end.join(at("239.1.2.3")); }, {}},
    {"clear reuseaddr", [](End& end) { return rdma_set_reuseaddr(end, 0); }, {Move{idle, idle}}},
    {"set afonly",
     [](End& end) { return rdma_set_afonly(end, 1); },
     {Move{idle, idle}, Move{address_bound, address_bound}}},
};

void check_call(const Call& call, End& end, State state)
{
    const Note note(call.name, number(state));
    std::optional<State> after;
    for (const auto& move : call.moves)
        if (move && move->from == state)
            after = move->to;
    EXPECT_EQ(end.state(), state);
    EXPECT_EQ(call.make(end), after ? 0 : -EINVAL);
    EXPECT_EQ(end.state(), after.value_or(state));
}

} // namespace

TEST(every_call_in_every_state)
{
    const auto fabric = MUST(Fabric::roce());
    for (const State state : {idle, address_bound, listen, address_query, address_resolved,
                              route_query, route_resolved, connect, disconnect}) {
        for (const Call& call : calls) {
            Pair pair(across);
            Hold hold;
            ASSERT(bring_to(state, pair, hold));
            if (!hold.is_held())
                hold.begin(pair.client);
            check_call(call, pair.client, state);
        }
    }
}

TEST(every_call_is_refused_after_a_removal)
{
    const auto fabric = MUST(Fabric::roce());
    Pair pair(across);
    ASSERT(pair.reach());
    const Thread remover([&] { fabric->near.remove(); });
    if (pair.client.sees(RDMA_CM_EVENT_DEVICE_REMOVAL)) {
        Hold hold;
        hold.begin(pair.client);
        for (const Call& call : calls)
            check_call(call, pair.client, device_removal);
    }
    pair.client.destroy();
}

TEST(without_a_connection_there_is_none_to_end)
{
    for (const Plan& plan : software_transports) {
        Pair pair(plan);
        EXPECT_EQ(rdma_disconnect(pair.client), -EINVAL);
        ASSERT(pair.reach());
        EXPECT_EQ(rdma_disconnect(pair.client), -EINVAL);
        EXPECT_EQ(pair.client.state(), route_resolved);
    }
}

TEST(a_listener_cannot_agree_to_reuse)
{
    const End end;
    EXPECT_EQ(rdma_listen(end, 1), 0);
    EXPECT_EQ(end.source().family, AF_INET);
    EXPECT(end.source().is_zero() && end.port());
    EXPECT_EQ(rdma_set_reuseaddr(end, 1), -EINVAL);
}

TEST(an_address_error_allows_another_try)
{
    constexpr int network_unreachable = -101;
    End end;
    EXPECT_EQ(end.resolve(at("10.7.0.1")), network_unreachable);
    EXPECT_EQ(end.state(), address_bound);

    // The interface is found, but has no RDMA device.
    ASSERT_EQ(end.resolve(at("203.0.113.1")), 0);
    ASSERT(end.sees(RDMA_CM_EVENT_ADDR_ERROR, -ENODEV));
    EXPECT(end.source().is_zero());

    ASSERT(end.reach(at(on_rxe)));
    EXPECT_EQ(device_name(end), "rxe0");
}

TEST(an_id_keeps_to_its_family)
{
    End end;
    ASSERT_EQ(end.bind(at(on_rxe)), 0);
    EXPECT_EQ(end.resolve(at("2001:db8::1")), -EINVAL);
    EXPECT_EQ(end.state(), address_bound);
    EXPECT(end.reach(at("192.0.2.2")));
    EXPECT(has_host(end->route.addr.src_addr, on_rxe));
}

TEST(a_route_needs_a_time_out)
{
    End end;
    ASSERT_EQ(end.resolve(at(on_rxe)), 0);
    ASSERT(end.sees(RDMA_CM_EVENT_ADDR_RESOLVED));
    EXPECT_EQ(rdma_resolve_route(end, 0), -EINVAL);
    EXPECT_EQ(end.state(), address_resolved);
}

TEST(a_loopback_destination_takes_any_device)
{
    for (const char* host : {"127.0.0.1", "0.0.0.0", "::1"}) {
        const Note note(host);
        End end;
        ASSERT_EQ(end.resolve(at(host, 7000)), 0);
        ASSERT(end.sees(RDMA_CM_EVENT_ADDR_RESOLVED));
        EXPECT_EQ(device_name(end), "rxe0");
        EXPECT(end.source().is_loopback());
    }
}

TEST(options_suit_the_qp_type)
{
    const End reliable, unreliable(datagram);
    const End initiator({RDMA_PS_IB, IB_QPT_XRC_INI}), target({RDMA_PS_IB, IB_QPT_XRC_TGT});
    EXPECT_EQ(rdma_set_ack_timeout(reliable, 10), 0);
    EXPECT_EQ(rdma_set_ack_timeout(initiator, 10), 0);
    EXPECT_EQ(rdma_set_ack_timeout(target, 10), -EINVAL);
    EXPECT_EQ(rdma_set_ack_timeout(unreliable, 10), -EINVAL);
    EXPECT_EQ(rdma_set_min_rnr_timer(reliable, 31), 0);
    EXPECT_EQ(rdma_set_min_rnr_timer(reliable, 32), -EINVAL);
    EXPECT_EQ(rdma_set_min_rnr_timer(target, 10), 0);
    EXPECT_EQ(rdma_set_min_rnr_timer(initiator, 10), -EINVAL);
}

SUITE("rdma_cm states");
