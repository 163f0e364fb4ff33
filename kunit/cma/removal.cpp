// SPDX-License-Identifier: GPL-2.0
/// Devices that go while ids are using them.
#include "kunit/cma/fabric.hpp"
#include "kunit/cma/pair.hpp"

using namespace cmxx;
using namespace cmxx::test;

namespace {

constexpr Plan over_spare{.to = "10.1.0.1", .qps = true};
constexpr Plan across{.to = "203.0.113.101", .far = true};
constexpr std::array spare_kinds{"rdma link add spare0 type rxe netdev spare",
                                 "rdma link add spare0 type siw netdev spare"};

Change spare_interface()
{
    return {"ip link add spare up type dummy; ip address add 10.1.0.1/24 dev spare",
            "ip link delete spare"};
}

void remove_spare()
{
    ib_unregister_device_and_put(ib_device_get_by_name("spare0", RDMA_DRIVER_UNKNOWN));
}

} // namespace

TEST(removal_waits_for_each_id_to_be_destroyed)
{
    const Change spare = spare_interface();
    for (const char* add : spare_kinds) {
        const Note note(add);
        End wildcard;
        ASSERT_EQ(wildcard.listen(at("0.0.0.0")), 0);
        ASSERT(shell(add));
        const auto live = Pair::on_heap(over_spare), pending = Pair::on_heap(over_spare);
        End bound;
        ASSERT(live->establish() && pending->request());
        ASSERT_EQ(bound.bind(at(over_spare.to)), 0);

        const Thread remover(remove_spare);
        for (End* end : {&live->listener, &live->client, live->server, &pending->listener,
                         &pending->client, pending->server, &bound})
            EXPECT(end->sees(RDMA_CM_EVENT_DEVICE_REMOVAL));
        for (End* end : {&live->client, &live->listener, &pending->listener, &pending->client})
            end->destroy();
        EXPECT(bound.sees_nothing() && wildcard.sees_nothing());
        EXPECT(!remover.finished());
        EXPECT_EQ(End().bind(at(over_spare.to)), -ENODEV);
        bound.destroy();
    }
}

TEST(refusing_a_removal_destroys_the_id)
{
    const auto fabric = MUST(Fabric::roce());
    Pair live(across), pending(across);
    for (End* end : {&live.client, &pending.client})
        end->habits.refuses = RDMA_CM_EVENT_DEVICE_REMOVAL;
    ASSERT(live.establish() && pending.request());

    fabric->near.remove();
    EXPECT(live.client.is_destroyed_by(RDMA_CM_EVENT_DEVICE_REMOVAL));
    EXPECT(pending.client.is_destroyed_by(RDMA_CM_EVENT_DEVICE_REMOVAL));
    // The port still works while its ids are being destroyed.
    EXPECT(live.server->sees(RDMA_CM_EVENT_DISCONNECTED));
    EXPECT(pending.server->sees(RDMA_CM_EVENT_REJECTED, IB_CM_REJ_TIMEOUT));
}

TEST(removal_ends_operations_in_flight)
{
    const auto fabric = MUST(Fabric::roce());
    const auto disconnecting = Pair::on_heap(across), connecting = Pair::on_heap(across);
    End resolving, looking_up(datagram), member(datagram);
    const std::array ends{&disconnecting->client, &connecting->client, &resolving, &looking_up,
                          &member};
    for (End* end : ends)
        end->habits.refuses = RDMA_CM_EVENT_DEVICE_REMOVAL;
    ASSERT(disconnecting->establish() && connecting->reach() && looking_up.reach(at(across.to)));

    fabric->unplugged.store(true);
    EXPECT_EQ(rdma_disconnect(disconnecting->client), 0);
    EXPECT_EQ(connecting->client.connect(), 0);
    EXPECT_EQ(looking_up.connect(), 0);
    EXPECT_EQ(member.bind(at("203.0.113.1")), 0);
    EXPECT_EQ(member.join(at("239.1.2.3")), 0);
    EXPECT(member.sees(RDMA_CM_EVENT_MULTICAST_JOIN));
    EXPECT_EQ(resolving.bind(at("203.0.113.1")), 0);
    EXPECT_EQ(resolving.resolve(at("203.0.113.77")), 0);

    fabric->near.remove();
    for (End* end : ends)
        EXPECT(end->is_destroyed_by(RDMA_CM_EVENT_DEVICE_REMOVAL));
}

TEST(removal_waits_for_a_running_handler)
{
    const auto fabric = MUST(Fabric::roce());
    End end;
    end.habits = {.refuses = RDMA_CM_EVENT_DEVICE_REMOVAL,
                  .stalls_on = RDMA_CM_EVENT_ADDR_RESOLVED};
    ASSERT_EQ(end.resolve(at(across.to)), 0);
    ASSERT(end.is_stalled());
    const Thread remover([&] { fabric->near.remove(); });
    EXPECT(end.sees_nothing());
    end.resume();
    EXPECT(end.sees(RDMA_CM_EVENT_ADDR_RESOLVED));
    EXPECT(end.is_destroyed_by(RDMA_CM_EVENT_DEVICE_REMOVAL));
}

TEST(a_removal_does_not_overtake_a_queued_event)
{
    const auto fabric = MUST(Fabric::roce());
    End end;
    end.habits.refuses = RDMA_CM_EVENT_DEVICE_REMOVAL;
    ASSERT_EQ(end.bind(at("203.0.113.1")), 0);
    // The removal is first in line for the handler mutex.
    rdma_lock_handler(end);
    const Thread remover([&] { fabric->near.remove(); });
    EXPECT(end.sees_nothing());
    EXPECT_EQ(end.resolve(at("203.0.113.1")), 0);
    rdma_unlock_handler(end);
    EXPECT(end.sees(RDMA_CM_EVENT_ADDR_RESOLVED));
    EXPECT(end.is_destroyed_by(RDMA_CM_EVENT_DEVICE_REMOVAL));
}

TEST(a_request_that_is_being_offered_hears_of_the_removal)
{
    const auto fabric = MUST(Fabric::roce());
    Pair pair({.to = across.to, .listen_on = "0.0.0.0", .far = true});
    pair.listener.habits = {.refuses = RDMA_CM_EVENT_DEVICE_REMOVAL,
                            .stalls_on = RDMA_CM_EVENT_CONNECT_REQUEST};
    ASSERT(pair.reach());
    ASSERT_EQ(pair.client.connect(), 0);
    ASSERT(pair.listener.is_stalled());
    const Thread remover([&] { fabric->far.remove(); });
    EXPECT(pair.listener.sees_nothing());
    pair.listener.resume();
    End* server = pair.listener.next_request();
    EXPECT(server && server->sees(RDMA_CM_EVENT_DEVICE_REMOVAL));
    EXPECT(pair.client.sees(RDMA_CM_EVENT_REJECTED, IB_CM_REJ_CONSUMER_DEFINED));
    EXPECT(pair.listener.sees_nothing());
}

TEST(programs_hear_of_a_removal_first)
{
    const auto fabric = MUST(Fabric::roce());
    End kernel, program(prompt);
    ASSERT_EQ(kernel.bind(at("203.0.113.1")), 0);
    ASSERT_EQ(program.bind(at("203.0.113.1")), 0);
    cmxx_rdma_evict_user_ids(fabric->near.raw());
    EXPECT(program.sees(RDMA_CM_EVENT_DEVICE_REMOVAL));
    EXPECT(kernel.sees_nothing());
    EXPECT_EQ(End(prompt).bind(at("203.0.113.1")), -ENODEV);

    const Thread remover([&] { fabric->near.remove(); });
    EXPECT(kernel.sees(RDMA_CM_EVENT_DEVICE_REMOVAL));
    EXPECT(program.sees_nothing());
    kernel.destroy();
    program.destroy();
}

TEST(removal_races_with_destroy)
{
    for (int turns = 0; turns < 6; ++turns) {
        const Note note("turns", turns);
        const auto fabric = MUST(Fabric::roce());
        Pair pair({.to = across.to, .listen_on = "0.0.0.0", .far = true});
        ASSERT(pair.establish());
        const Thread remover([&] { fabric->far.remove(); });
        for (int turn = 0; turn < turns; ++turn)
            yield();
        pair.listener.destroy();
        EXPECT(pair.client.sees(RDMA_CM_EVENT_DISCONNECTED));
    }
}

SUITE("rdma_cm removal");
