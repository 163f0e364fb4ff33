// SPDX-License-Identifier: GPL-2.0
/// What a handler may rely on, and what its result does. Other suites refuse the events that only
/// they can cause.
#include "kunit/cma/pair.hpp"

using namespace cmxx;
using namespace cmxx::test;

namespace {

bool lists(const char* device, int ids)
{
    eventually([&] { return ids_on(device) == ids; });
    return EXPECT_EQ(ids_on(device), ids);
}

/// Takes a connection through its life from inside the handlers. A step may find the peer gone.
void take_next_step(rdma_cm_id* id, const rdma_cm_event& event)
{
    static constinit Atomic<u32> next_qp_number{1 << 21};
    rdma_conn_param parameters{};
    parameters.qp_num = next_qp_number.add(1);
    if (event.event == RDMA_CM_EVENT_ADDR_RESOLVED)
        EXPECT_EQ(rdma_resolve_route(id, End::timeout_ms), 0);
    else if (event.event == RDMA_CM_EVENT_ROUTE_RESOLVED)
        EXPECT_EQ(rdma_connect_locked(id, &parameters), 0);
    else if (event.event == RDMA_CM_EVENT_CONNECT_REQUEST)
        rdma_accept(id, &parameters);
    else if (event.event == RDMA_CM_EVENT_CONNECT_RESPONSE)
        rdma_accept(id, nullptr);
    else if (one_of(event.event, RDMA_CM_EVENT_ESTABLISHED, RDMA_CM_EVENT_DISCONNECTED))
        rdma_disconnect(id);
}

void let_others_run(unsigned turns)
{
    while (turns--)
        yield();
}

void expect_destroy_to_wait(End& end)
{
    ASSERT(end.is_stalled());
    const Thread destroyer([&] { end.destroy_id(); });
    msleep(20);
    EXPECT(!destroyer.finished());
    end.resume();
}

} // namespace

TEST(refusing_a_resolution_destroys_the_id)
{
    for (const char* host : {on_rxe, on_siw}) {
        End address, route;
        address.habits.refuses = RDMA_CM_EVENT_ADDR_RESOLVED;
        ASSERT_EQ(address.resolve(at(host)), 0);
        EXPECT(address.is_destroyed_by(RDMA_CM_EVENT_ADDR_RESOLVED));

        route.habits.refuses = RDMA_CM_EVENT_ROUTE_RESOLVED;
        ASSERT_EQ(route.resolve(at(host)), 0);
        ASSERT(route.sees(RDMA_CM_EVENT_ADDR_RESOLVED));
        ASSERT_EQ(route.resolve_route(), 0);
        EXPECT(route.is_destroyed_by(RDMA_CM_EVENT_ROUTE_RESOLVED));
    }
    End lost;
    lost.habits.refuses = RDMA_CM_EVENT_ADDR_ERROR;
    ASSERT_EQ(lost.resolve(at("203.0.113.1")), 0);
    EXPECT(lost.is_destroyed_by(RDMA_CM_EVENT_ADDR_ERROR, -ENODEV));
}

TEST(refusing_a_request_rejects_it)
{
    // Some of these mean something else between our own modules.
    for (const int verdict : {-ECONNABORTED, -EBUSY, -EAGAIN, 1, int{CMXX_REQUEST_PARKED}}) {
        const Note note("verdict", verdict);
        for (const Plan& plan : software_transports) {
            Pair pair(plan);
            pair.listener.habits = {.refuses = RDMA_CM_EVENT_CONNECT_REQUEST, .verdict = verdict};
            pair.client.habits.refuses = RDMA_CM_EVENT_REJECTED;
            ASSERT(pair.request());
            EXPECT(pair.client.is_destroyed_by(RDMA_CM_EVENT_REJECTED, pair.rejection()));
            EXPECT(lists(device_name(pair.listener), 1));
            EXPECT_EQ(pair.listener.state(), State::listen);
        }
    }
}

TEST(refusing_a_response_rejects_it)
{
    Pair pair;
    pair.client.habits.refuses = RDMA_CM_EVENT_CONNECT_RESPONSE;
    ASSERT(pair.request());
    ASSERT_EQ(pair.server->accept(), 0);
    EXPECT(pair.client.is_destroyed_by(RDMA_CM_EVENT_CONNECT_RESPONSE));
    EXPECT(pair.server->sees(RDMA_CM_EVENT_REJECTED, IB_CM_REJ_CONSUMER_DEFINED));
}

TEST(refusing_establishment_disconnects)
{
    for (const Plan& plan : software_transports) {
        for (const bool at_server : {false, true}) {
            Pair pair(plan);
            (at_server ? pair.listener : pair.client).habits.refuses = RDMA_CM_EVENT_ESTABLISHED;
            ASSERT(pair.establish());
            EXPECT((at_server ? pair.client : *pair.server).sees(RDMA_CM_EVENT_DISCONNECTED));
            EXPECT(lists(device_name(pair.listener), 2));
        }
    }
}

TEST(refusing_a_disconnect_completes_it)
{
    for (const Plan& plan : software_transports) {
        Pair pair(plan);
        pair.listener.habits.refuses = pair.client.habits.refuses = RDMA_CM_EVENT_DISCONNECTED;
        ASSERT(pair.establish());
        EXPECT_EQ(rdma_disconnect(pair.client), 0);
        EXPECT(pair.server->sees(RDMA_CM_EVENT_DISCONNECTED));
        EXPECT(pair.client.is_destroyed_by(RDMA_CM_EVENT_DISCONNECTED));
        EXPECT(lists(device_name(pair.listener), 1));
    }
}

TEST(refusing_the_end_of_timewait_destroys_the_id)
{
    Pair pair;
    pair.client.habits.refuses = RDMA_CM_EVENT_TIMEWAIT_EXIT;
    EXPECT_EQ(rdma_set_ack_timeout(pair.client, 12), 0);
    ASSERT(pair.establish() && pair.disconnect());
    EXPECT(pair.client.is_destroyed_by(RDMA_CM_EVENT_TIMEWAIT_EXIT));
}

TEST(refusing_a_connect_error_destroys_the_id)
{
    Pair pair(over_rxe);
    pair.client.habits.refuses = RDMA_CM_EVENT_CONNECT_ERROR;
    ASSERT(pair.request());
    pair.client.break_qp();
    ASSERT_EQ(pair.server->accept(), 0);
    EXPECT(pair.client.is_destroyed_by(RDMA_CM_EVENT_CONNECT_ERROR, -EINVAL));
}

TEST(destroy_waits_for_a_resolutions_handler)
{
    End end;
    end.habits.stalls_on = RDMA_CM_EVENT_ADDR_RESOLVED;
    ASSERT_EQ(end.resolve(at(on_rxe)), 0);
    expect_destroy_to_wait(end);
}

TEST(destroy_waits_for_a_transports_handler)
{
    for (const Plan& plan : software_transports) {
        Pair pair(plan);
        pair.client.habits.stalls_on = RDMA_CM_EVENT_ESTABLISHED;
        ASSERT(pair.request());
        ASSERT_EQ(pair.server->accept(), 0);
        expect_destroy_to_wait(pair.client);
    }
}

TEST(destroy_waits_for_a_listeners_handler)
{
    for (Plan plan : software_transports) {
        for (const char* address : {plan.to, "0.0.0.0"}) {
            plan.listen_on = address;
            Pair pair(plan);
            pair.listener.habits.stalls_on = RDMA_CM_EVENT_CONNECT_REQUEST;
            ASSERT(pair.reach());
            ASSERT_EQ(pair.client.connect(), 0);
            expect_destroy_to_wait(pair.listener);
            EXPECT(pair.listener.next_request());
        }
    }
}

TEST(a_stalled_handler_holds_up_only_its_own_id)
{
    Pair slow;
    slow.client.habits.stalls_on = RDMA_CM_EVENT_CONNECT_RESPONSE;
    ASSERT(slow.request());
    ASSERT_EQ(slow.server->accept(), 0);
    ASSERT(slow.client.is_stalled());
    slow.server->destroy();

    Pair quick;
    EXPECT(quick.establish() && quick.disconnect());
    slow.client.resume();
    EXPECT(slow.client.sees(RDMA_CM_EVENT_CONNECT_RESPONSE));
    EXPECT(slow.client.sees(RDMA_CM_EVENT_REJECTED, IB_CM_REJ_CONSUMER_DEFINED));
}

TEST(handlers_can_take_every_step)
{
    Pair pair;
    pair.listener.habits.reaction = pair.client.habits.reaction = take_next_step;
    ASSERT(pair.listen());
    ASSERT_EQ(pair.client.resolve(pair.server_address()), 0);
    for (const auto event : {RDMA_CM_EVENT_ADDR_RESOLVED, RDMA_CM_EVENT_ROUTE_RESOLVED,
                             RDMA_CM_EVENT_CONNECT_RESPONSE, RDMA_CM_EVENT_DISCONNECTED})
        ASSERT(pair.client.sees(event));
    End* server = pair.listener.next_request();
    EXPECT(server && server->sees(RDMA_CM_EVENT_ESTABLISHED) &&
           server->sees(RDMA_CM_EVENT_DISCONNECTED));
}

TEST(a_caller_may_hold_the_lock_that_its_handler_takes)
{
    static constinit Mutex* consumers_lock = nullptr;
    Mutex lock(lock_class<"a consumer's lock">);
    consumers_lock = &lock;
    End end(datagram);
    end.habits.reaction = [](rdma_cm_id*, const rdma_cm_event&) {
        consumers_lock->lock().unlock();
    };
    const auto is_held_off = [&](auto call) {
        const auto guard = lock.lock();
        return EXPECT_EQ(call(), 0) && end.sees_nothing();
    };
    ASSERT(is_held_off([&] { return end.resolve(at(on_rxe)); }));
    ASSERT(end.sees(RDMA_CM_EVENT_ADDR_RESOLVED));
    ASSERT(is_held_off([&] { return end.join(at("239.1.2.3")); }));
    ASSERT(end.sees(RDMA_CM_EVENT_MULTICAST_JOIN));
    ASSERT(is_held_off([&] { return end.resolve_route(); }));
    ASSERT(end.sees(RDMA_CM_EVENT_ROUTE_RESOLVED));
}

TEST(a_prompt_id_hears_before_the_call_returns)
{
    End end(prompt);
    ASSERT_EQ(end.resolve(at(on_rxe)), 0);
    EXPECT_EQ(end.state(), State::address_resolved);
    ASSERT_EQ(end.resolve_route(), 0);
    EXPECT_EQ(end.state(), State::route_resolved);
    EXPECT(end.sees(RDMA_CM_EVENT_ADDR_RESOLVED) && end.sees(RDMA_CM_EVENT_ROUTE_RESOLVED));

    Pair pair({.kind = prompt});
    EXPECT(pair.establish() && pair.disconnect());
}

TEST(destroy_races_with_each_roce_event)
{
    Random random(1);
    for (int round = 0; round < 150; ++round) {
        const Note note("round", round);
        Pair pair({.listen_on = random.below(2) ? on_rxe : "0.0.0.0"});
        pair.listener.habits.reaction = pair.client.habits.reaction = take_next_step;
        ASSERT(pair.listen());
        ASSERT_EQ(pair.client.resolve(pair.server_address()), 0);
        const bool client_first = random.below(2);
        let_others_run(random.below(12));
        (client_first ? pair.client : pair.listener).destroy();
        let_others_run(random.below(4));
    }
    EXPECT(lists("rxe0", 0));
}

TEST(destroy_races_with_each_iwarp_event)
{
    Random random(2);
    for (int round = 0; round < 30; ++round) {
        const Note note("round", round);
        Pair pair(over_siw);
        const u32 steps = random.below(3);
        if (steps == 0)
            ASSERT(pair.reach() && EXPECT_EQ(pair.client.connect(), 0));
        else if (steps == 1)
            ASSERT(pair.request() && EXPECT_EQ(pair.server->accept(), 0));
        else
            ASSERT(pair.establish() && EXPECT_EQ(rdma_disconnect(pair.client), 0));
        let_others_run(random.below(4));
        (random.below(2) ? pair.client : pair.listener).destroy_id();
    }
    EXPECT(lists("siw0", 0));
}

SUITE("rdma_cm handlers");
