// SPDX-License-Identifier: GPL-2.0
/// What the listing, the failures' records and the counts say of real ids.
#include "kernel/array.hpp"
#include "kunit/cma/fabric.hpp"
#include "kunit/cma/inspector.hpp"
#include "kunit/cma/pair.hpp"

using namespace cmxx;
using namespace cmxx::test;
using abi::Transport;

namespace {

constexpr Plan across{.to = "203.0.113.101", .far = true};

Phase phase_of(u16 port, bool passive = false)
{
    return listed(port, passive).phase;
}

bool is_at(const abi::Endpoint& endpoint, const char* host, u16 port)
{
    return Gid::of(endpoint.host) == at(host).host() && endpoint.port == port;
}

} // namespace

TEST(the_listing_follows_a_life)
{
    Pair pair;
    Blames blames;
    ASSERT(pair.reach());
    const u16 client = pair.client.port(), server = pair.listener.port();
    EXPECT_EQ(phase_of(server), Phase::listening);
    EXPECT_EQ(phase_of(client), Phase::route_resolved);
    ASSERT(pair.request());
    // An early retry is answered with an MRA.
    EXPECT(one_of(phase_of(client), Phase::requesting, Phase::awaiting_decision));
    EXPECT_EQ(phase_of(server, true), Phase::offered);
    ASSERT(pair.accept());
    EXPECT_EQ(phase_of(client), Phase::replied);
    EXPECT_EQ(phase_of(server, true), Phase::accepted);
    ASSERT_EQ(pair.client.establish(), 0);
    ASSERT(pair.server->sees(RDMA_CM_EVENT_ESTABLISHED));
    EXPECT_EQ(phase_of(client), Phase::established);
    EXPECT_EQ(phase_of(server, true), Phase::established);

    ASSERT_EQ(rdma_disconnect(pair.client), 0);
    ASSERT(pair.server->sees(RDMA_CM_EVENT_DISCONNECTED));
    EXPECT_EQ(phase_of(client), Phase::disconnecting);
    EXPECT_EQ(phase_of(server, true), Phase::disconnected);
    pair.listener.destroy();
    ASSERT(pair.client.sees(RDMA_CM_EVENT_DISCONNECTED));
    pair.client.destroy();
    EXPECT(!Dump(abi::Command::ids).next<abi::Id>());
    EXPECT(blames.were());
}

TEST(an_id_is_described)
{
    Pair pair(over_siw);
    ASSERT(pair.establish());
    const abi::Id id = listed(pair.listener.port(), true);
    EXPECT(is_at(id.local, on_siw, pair.listener.port()));
    EXPECT(is_at(id.remote, on_siw, pair.client.port()));
    EXPECT_EQ(id.owner.kind, abi::Owner::Kind::kernel);
    EXPECT_EQ(id.owner.name.data(), "test_cma");
    EXPECT_EQ(id.device.data(), "siw0");
    EXPECT_EQ(id.interface.data(), "soft1");
    EXPECT_EQ(id.transport, Transport::iwarp);
    EXPECT_EQ(id.qp_number, (*pair.server)->qp->qp_num);
}

TEST(a_wildcard_listener_is_listed_once_and_in_its_namespace)
{
    End near(prompt), far({.network = &far_network()});
    ASSERT_EQ(near.listen(at("0.0.0.0", 7001)), 0);
    ASSERT_EQ(far.listen(at("0.0.0.0", 7002)), 0);
    Dump dump(abi::Command::ids);
    const auto* only = dump.next<abi::Id>();
    ASSERT(only);
    EXPECT_EQ(only->local.port, 7001);
    EXPECT_EQ(only->owner.kind, abi::Owner::Kind::process);
    EXPECT_EQ(only->backlog, 8);
    EXPECT(!dump.next<abi::Id>());
    EXPECT_EQ(listed(7002, false, far_network()).phase, Phase::listening);
    EXPECT_EQ(listed(7001, false, far_network()).phase, Phase::idle);
}

TEST(a_listing_does_not_wait_for_a_handler)
{
    Pair pair;
    pair.client.habits.stalls_on = RDMA_CM_EVENT_CONNECT_RESPONSE;
    ASSERT(pair.request());
    ASSERT_EQ(pair.server->accept(), 0);
    ASSERT(eventually([&] { return pair.client.is_stalled(); }));
    EXPECT_EQ(phase_of(pair.client.port()), Phase::replied);
    pair.client.resume();
}

TEST(ids_that_stay_are_listed_once_while_others_come_and_go)
{
    constexpr u16 first_port = 7000, count = 150;
    Array<End> staying, coming;
    MUST(staying.open(count));
    for (u16 port = first_port; const End& end : staying)
        ASSERT_EQ(end.bind(at("0.0.0.0", port++)), 0);

    std::array<u8, count> times{};
    Dump dump(abi::Command::ids);
    for (u32 read = 0; const auto* id = dump.next<abi::Id>(); ++read) {
        ++times[id->local.port - first_port];
        if (read == count / 4)
            MUST(coming.open(size_t{8} * count));
        if (read == count / 2)
            coming.clear();
    }
    for (const u8 listings : times)
        ASSERT_EQ(listings, 1);
}

TEST(a_silent_peer_shows_in_the_sends)
{
    const auto fabric = MUST(Fabric::roce());
    Pair pair(across);
    ASSERT(pair.reach());
    const u16 port = pair.client.port(), server = pair.listener.port();
    fabric->unplugged.store(true);
    Blames blames;
    ASSERT_EQ(pair.client.connect(), 0);
    ASSERT(eventually([&] { return listed(port).sends >= 2; }));
    EXPECT_EQ(phase_of(port), Phase::requesting);

    pair.client.destroy();
    ASSERT(blames.were(Cause::abandoned));
    const abi::Failure failure = latest(Cause::abandoned);
    EXPECT(is_at(failure.remote, across.to, server));
    EXPECT_EQ(failure.phase, Phase::requesting);
    EXPECT(failure.sends >= 2 && failure.waited >= 10'000);
}

TEST(a_failure_stays_in_its_namespace)
{
    const auto fabric = MUST(Fabric::roce());
    End client;
    ASSERT(client.reach(at(across.to, 7003)));
    Blames blames;
    ASSERT_EQ(client.connect(), 0);
    ASSERT(blames.were(Cause::peer_has_no_listener, Cause::refused_no_listener));

    const auto refusal = latest(Cause::refused_no_listener, far_network());
    EXPECT(is_at(refusal.local, across.to, 7003));
    EXPECT(is_at(refusal.remote, "203.0.113.1", client.port()));
    EXPECT_EQ(refusal.owner.kind, abi::Owner::Kind::nobody);
    EXPECT_EQ(refusal.interface.data(), "far1");
    EXPECT(latest(Cause::refused_no_listener).local.port != 7003);
    EXPECT_EQ(latest(Cause::peer_has_no_listener, far_network()).count, 0);
}

TEST(a_qp_that_connects_twice_is_stale)
{
    const auto first = Pair::on_heap({}), second = Pair::on_heap({});
    ASSERT(first->establish() && second->reach());
    second->client.parameters.qp_num = first->client.parameters.qp_num;
    Blames blames;
    ASSERT_EQ(second->client.connect(), 0);
    EXPECT(blames.were(Cause::refused_stale, Cause::peer_found_stale));
}

TEST(a_request_that_is_given_up_or_dropped)
{
    const auto given_up = Pair::on_heap({}), dropped = Pair::on_heap({});
    ASSERT(given_up->request() && dropped->request());
    Blames blames;
    given_up->client.destroy();
    EXPECT(blames.were(Cause::abandoned, Cause::peer_gave_up));
    dropped->server->destroy();
    EXPECT(blames.were(Cause::refused_by_owner, Cause::peer_rejected));
}

TEST(a_stray_call_leaves_a_connection_listed_as_established)
{
    Pair pair;
    ASSERT(pair.establish());
    const u64 closed = traffic_on(Transport::roce).closed;
    EXPECT_EQ(pair.server->accept(), -EINVAL);
    EXPECT_EQ(pair.client.establish(), -EINVAL);
    EXPECT_EQ(phase_of(pair.listener.port(), true), Phase::established);
    EXPECT_EQ(phase_of(pair.client.port()), Phase::established);
    EXPECT_EQ(traffic_on(Transport::roce).closed, closed);
}

TEST(a_foreign_channel_is_blamed_on_its_user)
{
    Blames blames;
    cmxx_rdma_blame_foreign_channel();
    EXPECT(blames.were(Cause::foreign_channel));
    EXPECT(latest(Cause::foreign_channel).owner.pid);
}

TEST(a_device_that_goes)
{
    const auto fabric = MUST(Fabric::roce());
    End end;
    end.habits.refuses = RDMA_CM_EVENT_DEVICE_REMOVAL;
    ASSERT_EQ(end.bind(at("203.0.113.1")), 0);
    Blames blames;
    fabric->near.remove();
    EXPECT(blames.were(Cause::device_removed));
    EXPECT_EQ(latest(Cause::device_removed).device.data(), "near0");
}

TEST(a_local_address_that_cannot_be_had)
{
    Blames blames;
    EXPECT_EQ(End().bind(at("192.0.2.99")), -EADDRNOTAVAIL);
    EXPECT(blames.were(Cause::address_not_local));
    EXPECT_EQ(End().bind(at("fe80::1")), -EINVAL);
    EXPECT(blames.were(Cause::link_local_without_scope));
    EXPECT_EQ(End().bind(at("203.0.113.1")), -ENODEV);
    EXPECT(blames.were(Cause::no_device_on_interface));
    EXPECT_EQ(latest(Cause::no_device_on_interface).interface.data(), "near1");

    End holder(prompt);
    ASSERT_EQ(holder.bind(at(on_rxe)), 0);
    EXPECT_EQ(End().bind(holder.source()), -EADDRINUSE);
    EXPECT(blames.were(Cause::port_in_use));
    const abi::Failure failure = latest(Cause::port_in_use);
    EXPECT_EQ(failure.owner.kind, abi::Owner::Kind::kernel);
    EXPECT(failure.other.kind == abi::Owner::Kind::process && failure.other.pid);
    EXPECT_EQ(failure.call, abi::Call::bind);

    EXPECT_EQ(holder.connect(), -EINVAL);
    EXPECT(blames.were(Cause::wrong_state));
    EXPECT_EQ(holder.resolve(at("2001:db8::1")), -EINVAL);
    EXPECT(blames.were(Cause::family_mismatch));
    EXPECT_EQ(End().resolve(at("172.16.0.1")), -ENETUNREACH);
    EXPECT(blames.were(Cause::no_route));
    EXPECT_EQ(End().bind(Address::any(AF_NETLINK)), -EAFNOSUPPORT);
    EXPECT(blames.were(Cause::call_failed));
}

TEST(a_life_is_counted_once_at_each_step)
{
    for (const Transport transport : {Transport::roce, Transport::iwarp}) {
        const auto before = traffic_on(transport);
        const auto pair = Pair::on_heap(transport == Transport::roce ? over_rxe : over_siw);
        ASSERT(pair->establish());
        EXPECT_EQ(traffic_on(transport).closed, before.closed);
        pair->client.destroy();
        ASSERT(pair->server->sees(RDMA_CM_EVENT_DISCONNECTED));
        pair->listener.destroy();

        const auto after = traffic_on(transport);
        using Traffic = abi::Statistics::Traffic;
        for (const auto counter :
             {&Traffic::connects, &Traffic::connected, &Traffic::requests, &Traffic::accepted})
            EXPECT_EQ(after.*counter - before.*counter, 1);
        EXPECT_EQ(after.closed - before.closed, 2);
        const u64 time = after.connect_time_sum - before.connect_time_sum;
        for (size_t bucket = 0; bucket < after.connect_times.size(); ++bucket)
            EXPECT_EQ(after.connect_times[bucket] - before.connect_times[bucket],
                      time <= abi::connect_time_bound(bucket) &&
                          (bucket == 0 || time > abi::connect_time_bound(bucket - 1)));
    }
}

SUITE("rdma_cm inspection");
