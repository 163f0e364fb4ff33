// SPDX-License-Identifier: GPL-2.0
/// Which listener a request reaches, and where it waits when the backlog is full.
#include "kunit/cma/fabric.hpp"
#include "kunit/cma/inspector.hpp"
#include "kunit/cma/pair.hpp"

using namespace cmxx;
using namespace cmxx::test;

namespace {

constexpr u16 port = 7000;

bool reaches(End& listener, const char* host)
{
    const Note note(host);
    End client;
    if (!client.reach(at(host, listener.port())) ||
        (rdma_protocol_iwarp(client->device, 1) && !EXPECT_EQ(client.create_qp(), 0)) ||
        !EXPECT_EQ(client.connect(), 0))
        return false;
    End* server = listener.next_request();
    if (!server || !EXPECT(has_host((*server)->route.addr.src_addr, host)))
        return false;
    server->destroy();
    return true;
}

bool is_rejected(const Address& address, int reason = IB_CM_REJ_CONSUMER_DEFINED)
{
    End client;
    return client.reach(address) && EXPECT_EQ(client.connect(), 0) &&
           client.sees(RDMA_CM_EVENT_REJECTED, reason);
}

/// A program's listener with a full backlog, and three clients in its lobby.
struct Crowd {
    bool gather(const char* listen_on = on_rxe, const char* to = on_rxe)
    {
        if (!EXPECT_EQ(listener.bind(at(listen_on)), 0) ||
            !EXPECT_EQ(rdma_listen(listener, 1), 0) || !join(first, to, 9))
            return false;
        End* server = next(9);
        if (!EXPECT(server))
            return false;
        server->habits.refuses = RDMA_CM_EVENT_DEVICE_REMOVAL;
        for (int index = 0; End & client : clients)
            if (!join(client, to, index++))
                return false;
        return true;
    }

    bool join(End& client, const char* to, int mark)
    {
        // A port keeps its messages in order, so the request has arrived when a later one fails.
        return client.reach(at(to, listener.port())) &&
               EXPECT_EQ(client.connect(pattern(1, mark)), 0) &&
               is_rejected(at(to, port), IB_CM_REJ_INVALID_SERVICE_ID);
    }

    /// Makes room for one, which must be this client.
    End* admit(size_t client)
    {
        cmxx_rdma_backlog_has_room(listener);
        return next(client);
    }

    End* next(size_t client)
    {
        End* server = listener.next_request();
        return server && server->last().carries(pattern(1, client)) ? server : nullptr;
    }

    End listener{prompt};
    End first;
    std::array<End, 3> clients;
};

} // namespace

TEST(a_wildcard_listens_on_every_device)
{
    End listener;
    ASSERT_EQ(listener.listen(at("0.0.0.0")), 0);
    EXPECT_EQ(ids_on("rxe0"), 1);
    EXPECT_EQ(ids_on("siw0"), 1);
    for (const char* host : {on_rxe, "192.0.2.2", on_siw})
        EXPECT(reaches(listener, host));
    EXPECT(is_rejected(at("2001:db8::1", listener.port())));

    listener.destroy();
    EXPECT_EQ(ids_on("rxe0"), 0);
    EXPECT_EQ(ids_on("siw0"), 0);
}

TEST(an_ipv6_wildcard_takes_ipv4_unless_afonly)
{
    End both, only;
    ASSERT_EQ(both.listen(at("::")), 0);
    for (const char* host : {"2001:db8::1", "2001:db8:1::1", on_rxe})
        EXPECT(reaches(both, host));

    EXPECT_EQ(rdma_set_afonly(only, 1), 0);
    ASSERT_EQ(only.listen(at("::")), 0);
    EXPECT(reaches(only, "2001:db8::1"));
    EXPECT(is_rejected(at(on_rxe, only.port())));

    End ipv4;
    ASSERT_EQ(ipv4.listen(at("0.0.0.0", only.port())), 0);
    EXPECT(reaches(ipv4, on_rxe) && reaches(only, "2001:db8::1"));
}

TEST(listeners_on_one_port_go_by_address)
{
    End first, second, bound;
    ASSERT_EQ(first.listen(at(on_rxe, port)), 0);
    ASSERT_EQ(second.listen(at("192.0.2.2", port)), 0);
    ASSERT_EQ(bound.bind(at("2001:db8::1", port)), 0);
    EXPECT(reaches(first, on_rxe) && reaches(second, "192.0.2.2"));
    EXPECT(is_rejected(at("2001:db8::1", port)));

    first.destroy();
    EXPECT(is_rejected(at(on_rxe, port)));
    EXPECT(reaches(second, "192.0.2.2"));
    second.destroy();
    EXPECT(is_rejected(at(on_rxe, port), IB_CM_REJ_INVALID_SERVICE_ID));
}

TEST(an_af_ib_listener_does_not_take_an_ip_listeners_requests)
{
    End listener, rival;
    ASSERT_EQ(listener.listen(at("0.0.0.0", port)), 0);
    EXPECT_EQ(rdma_set_afonly(rival, 1), 0);
    ASSERT_EQ(rival.listen(at_gid("::", u64{RDMA_PS_TCP} << 16 | port, ~0ULL)), 0);
    EXPECT(reaches(listener, on_rxe));
    EXPECT(rival.sees_nothing());
}

TEST(a_request_stays_in_its_namespace)
{
    const auto fabric = MUST(Fabric::roce());
    End near, far({.network = &far_network()});
    ASSERT_EQ(near.listen(at("0.0.0.0", port)), 0);
    EXPECT(is_rejected(at("203.0.113.101", port)));
    ASSERT_EQ(far.listen(at("0.0.0.0", port)), 0);
    EXPECT(reaches(far, "203.0.113.101") && reaches(near, "203.0.113.1"));
    EXPECT(near.sees_nothing() && far.sees_nothing());
}

TEST(a_wildcard_follows_the_devices)
{
    for (const Kind& kind : {Kind{}, prompt}) {
        End listener(kind);
        ASSERT_EQ(listener.listen(at("0.0.0.0")), 0);
        for (int round = 0; round < 2; ++round) {
            const auto fabric = MUST(Fabric::roce());
            EXPECT_EQ(ids_on("near0"), 1);
            EXPECT(reaches(listener, "203.0.113.1"));
        }
        EXPECT(listener.sees_nothing());
        EXPECT(reaches(listener, on_rxe));
    }
}

TEST(one_device_that_cannot_listen_does_not_stop_the_rest)
{
    Blames blames;
    // Port spaces are apart in rdma_cm, but on iWARP both want one TCP port.
    End squatter({RDMA_PS_IB}), listener, bound;
    ASSERT_EQ(squatter.listen(at(on_siw)), 0);
    EXPECT_EQ(bound.listen(at(on_siw, squatter.port())), -EADDRINUSE);
    EXPECT(blames.were(Cause::tcp_port_in_use));
    EXPECT_EQ(bound.state(), State::address_bound);
    bound.destroy();

    ASSERT_EQ(listener.listen(at("0.0.0.0", squatter.port())), 0);
    EXPECT_EQ(ids_on("siw0"), 1);
    EXPECT(blames.were(Cause::tcp_port_in_use));
    EXPECT(reaches(listener, on_rxe));
}

TEST(the_lobby_admits_one_at_a_time_in_order)
{
    for (const char* address : {on_rxe, "0.0.0.0"}) {
        Crowd crowd;
        ASSERT(crowd.gather(address));
        for (size_t index = 0; End & client : crowd.clients) {
            EXPECT(crowd.listener.sees_nothing() && client.sees_nothing());
            End* server = crowd.admit(index++);
            ASSERT(server);
            EXPECT_EQ(server->accept(), 0);
            EXPECT(client.sees(RDMA_CM_EVENT_CONNECT_RESPONSE));
        }
    }
}

TEST(a_full_backlog_is_recorded_and_listed)
{
    Crowd crowd;
    ASSERT(crowd.gather());
    const abi::Failure failure = latest(Cause::backlog_full);
    EXPECT_EQ(failure.local.port, crowd.listener.port());
    EXPECT_EQ(failure.count, 3);
    EXPECT_EQ(failure.owner.kind, abi::Owner::Kind::process);
    const abi::Id listener = listed(crowd.listener.port());
    EXPECT_EQ(listener.backlog, 1);
    EXPECT_EQ(listener.pending, 4);
}

TEST(a_second_listen_changes_the_backlog)
{
    Crowd crowd;
    ASSERT(crowd.gather());
    EXPECT_EQ(rdma_listen(crowd.listener, 3), -EINVAL);
    EXPECT(crowd.next(0) && crowd.next(1));
    EXPECT(crowd.listener.sees_nothing());
}

TEST(a_client_that_gives_up_passes_its_turn_on)
{
    Crowd crowd;
    ASSERT(crowd.gather());
    crowd.clients[0].destroy();
    // A port keeps its messages in order, so the first client's rejection is there by then.
    ASSERT(is_rejected(at(on_rxe, port), IB_CM_REJ_INVALID_SERVICE_ID));
    EXPECT(crowd.admit(1));
}

TEST(a_restricted_id_uses_only_its_kind_of_device)
{
    End id;
    EXPECT_EQ(rdma_restrict_node_type(id, 0), -EINVAL);
    ASSERT_EQ(rdma_restrict_node_type(id, RDMA_NODE_RNIC), 0);
    EXPECT_EQ(id.bind(at(on_rxe)), -ENODEV);
    EXPECT_EQ(id.bind(at(on_siw)), 0);
    EXPECT_EQ(rdma_restrict_node_type(id, RDMA_NODE_UNSPECIFIED), -EALREADY);

    End client;
    ASSERT_EQ(rdma_restrict_node_type(client, RDMA_NODE_RNIC), 0);
    ASSERT_EQ(client.resolve(at(on_rxe, port)), 0);
    EXPECT(client.sees(RDMA_CM_EVENT_ADDR_ERROR, -ENODEV));
}

TEST(a_restricted_wildcard_listener_hears_only_its_kind_of_device)
{
    End listener;
    ASSERT_EQ(rdma_restrict_node_type(listener, RDMA_NODE_RNIC), 0);
    ASSERT_EQ(rdma_set_afonly(listener, 1), 0);
    ASSERT_EQ(listener.listen(at("0.0.0.0", port)), 0);
    EXPECT(is_rejected(at(on_rxe, port), IB_CM_REJ_INVALID_SERVICE_ID));

    // This one has rxe listen on the same service.
    End neighbour;
    ASSERT_EQ(rdma_set_afonly(neighbour, 1), 0);
    ASSERT_EQ(neighbour.listen(at("::", port)), 0);
    EXPECT(is_rejected(at(on_rxe, port)));
    EXPECT(reaches(listener, on_siw));
}

TEST(the_lobby_empties_when_its_listener_goes)
{
    Crowd crowd;
    ASSERT(crowd.gather());
    crowd.listener.destroy();
    for (End& client : crowd.clients)
        EXPECT(client.sees(RDMA_CM_EVENT_REJECTED, IB_CM_REJ_INVALID_SERVICE_ID));
}

TEST(the_lobby_outlasts_the_device_of_its_requests)
{
    const auto fabric = MUST(Fabric::roce());
    Crowd crowd;
    ASSERT(crowd.gather("0.0.0.0", "203.0.113.1"));
    crowd.first.habits.refuses = RDMA_CM_EVENT_DEVICE_REMOVAL;
    for (End& client : crowd.clients)
        client.habits.refuses = RDMA_CM_EVENT_DEVICE_REMOVAL;
    fabric->unplugged.store(true);
    fabric->near.remove();

    End late;
    ASSERT(crowd.join(late, on_rxe, 3));
    EXPECT(crowd.admit(3));
}

SUITE("rdma_cm listening");
