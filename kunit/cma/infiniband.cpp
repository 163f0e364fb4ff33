// SPDX-License-Identifier: GPL-2.0
/// AF_IB addresses, and paths from a subnet administrator.
#include "cma/ip_header.hpp"
#include "kunit/cma/fabric.hpp"
#include "kunit/cma/inspector.hpp"
#include "kunit/cma/pair.hpp"

using namespace cmxx;
using namespace cmxx::test;
using wire::Attribute;

namespace {

constexpr Kind reliable{RDMA_PS_IB, IB_QPT_RC};
constexpr Kind unreliable{RDMA_PS_IB, IB_QPT_UD};
constexpr u64 service = u64{RDMA_PS_IB} << 16 | 7000;
constexpr const char* near_gid = "fec0::1:1";
constexpr const char* far_gid = "fec0::2:1";

bool resolves(End& end, const char* from, const char* to)
{
    return EXPECT_EQ(end.bind(at_gid(from, 0, 0)), 0) &&
           EXPECT_EQ(end.resolve(at_gid(to, service)), 0) && end.sees(RDMA_CM_EVENT_ADDR_RESOLVED);
}

bool reaches(End& end, const char* from, const char* to)
{
    return resolves(end, from, to) && EXPECT_EQ(end.resolve_route(), 0) &&
           end.sees(RDMA_CM_EVENT_ROUTE_RESOLVED);
}

bool has_gid(const Address& address, const char* gid)
{
    return address.family == AF_IB && address.host() == at(gid).host();
}

} // namespace

TEST(a_gid_chooses_the_port)
{
    Blames blames;
    const auto fabric = MUST(Fabric::infiniband());
    const End end(reliable);
    EXPECT_EQ(end.bind(at_gid("fec0::3:1", service)), -ENODEV);
    EXPECT(blames.were(Cause::no_port_for_gid));
    ASSERT_EQ(end.bind(at_gid("fec0::2:2", service)), 0);
    EXPECT_EQ(device_name(end), "far0");
    EXPECT_EQ(end->port_num, 2);
    EXPECT_EQ(End(reliable).bind(at_gid("fec0::2:2", service)), -EADDRINUSE);
    EXPECT_EQ(End(reliable).bind(at_gid("fec0::2:1", service)), 0);
}

TEST(a_destination_chooses_a_port_on_its_subnet)
{
    const auto fabric = MUST(Fabric::infiniband());
    End end(reliable), stranger(reliable);
    EXPECT_EQ(stranger.resolve(at_gid("fec1::2:1", service)), -ENODEV);
    Address other_partition = at_gid(far_gid, service);
    other_partition.pkey = 0x8001;
    EXPECT_EQ(End(reliable).resolve(other_partition), -ENODEV);

    ASSERT_EQ(end.resolve(at_gid(far_gid, service)), 0);
    ASSERT(end.sees(RDMA_CM_EVENT_ADDR_RESOLVED));
    EXPECT_EQ(device_name(end), "near0");
    EXPECT(has_gid(end.source(), near_gid));
}

TEST(a_connection_follows_the_administrators_path)
{
    const auto fabric = MUST(Fabric::infiniband());
    for (const char* listen_on : {"fec0::2:2", "::"}) {
        const Note note(listen_on);
        End listener(reliable), client(reliable);
        ASSERT_EQ(listener.listen(at_gid(listen_on, service)), 0);
        EXPECT_EQ(ids_on("siw0"), 0);
        ASSERT(reaches(client, "fec0::1:2", "fec0::2:2"));
        EXPECT_EQ(client->route.num_pri_alt_paths, 1);

        EXPECT_EQ(client.connect(pattern(93)), -EINVAL);
        ASSERT_EQ(client.connect(pattern(92)), 0);
        End* server = listener.next_request();
        ASSERT(server);
        EXPECT_EQ(server->last().private_data(), pattern(92));
        EXPECT(has_gid(server->source(), "fec0::2:2"));
        EXPECT(has_gid(server->destination(), "fec0::1:2"));
        EXPECT_EQ((*server)->port_num, 2);

        ASSERT_EQ(server->accept(), 0);
        ASSERT(client.sees(RDMA_CM_EVENT_CONNECT_RESPONSE));
        ASSERT_EQ(client.establish(), 0);
        ASSERT(server->sees(RDMA_CM_EVENT_ESTABLISHED));
        EXPECT_EQ(client.advice(IB_QPS_RTR).ah_attr.ib.dlid, 0x22);
        EXPECT_EQ(server->advice(IB_QPS_RTR).ah_attr.ib.dlid, 0x12);
        EXPECT_EQ(server->advice(IB_QPS_RTR).path_mtu, IB_MTU_2048);
    }
}

TEST(a_listener_keeps_to_its_port)
{
    Blames blames;
    const auto fabric = MUST(Fabric::infiniband());
    End listener(reliable), client(reliable);
    ASSERT_EQ(listener.listen(at_gid("fec0::2:2", service)), 0);
    ASSERT(reaches(client, near_gid, far_gid));
    ASSERT_EQ(client.connect(), 0);
    EXPECT(client.sees(RDMA_CM_EVENT_REJECTED, IB_CM_REJ_CONSUMER_DEFINED));
    EXPECT(blames.were(Cause::refused_other_address, Cause::peer_rejected));
}

TEST(a_gid_listener_takes_nothing_from_roce)
{
    End listener(reliable), client(reliable);
    ASSERT_EQ(listener.listen(at_gid("::", service)), 0);
    ASSERT(client.reach(at(on_rxe, listener.port())));
    ASSERT_EQ(client.connect(), 0);
    EXPECT(client.sees(RDMA_CM_EVENT_REJECTED, IB_CM_REJ_CONSUMER_DEFINED));
    EXPECT(listener.sees_nothing());
}

TEST(a_consumer_can_supply_the_path)
{
    const auto fabric = MUST(Fabric::infiniband());
    End listener(reliable), scout(reliable), client(reliable);
    ASSERT_EQ(listener.listen(at_gid(far_gid, service)), 0);
    ASSERT(reaches(scout, near_gid, far_gid) && resolves(client, near_gid, far_gid));
    sa_path_rec path = *scout->route.path_rec;
    path.sl = 3;
    path.mtu = IB_MTU_512;
    ASSERT_EQ(rdma_set_ib_path(client, &path), 0);
    EXPECT(client.sees_nothing());

    ASSERT_EQ(client.connect(), 0);
    const End* server = listener.next_request();
    ASSERT(server);
    EXPECT_EQ(fabric->near.sent(Attribute::req).service_level, 3);
    EXPECT_EQ((*server)->route.path_rec->sl, 3);
    EXPECT_EQ((*server)->route.path_rec->mtu, IB_MTU_512);
}

TEST(a_request_for_the_other_port_can_be_repeated)
{
    const auto fabric = MUST(Fabric::infiniband());
    End listener(reliable), client(reliable);
    ASSERT_EQ(listener.listen(at_gid("::", service)), 0);
    fabric->wrong_lid.store(0x21);
    ASSERT(reaches(client, near_gid, "fec0::2:2") && !client.connect());
    ASSERT(listener.next_request());
    EXPECT(eventually([&] { return fabric->far.sent(Attribute::mra).port == 2; }));
    EXPECT_EQ(fabric->far.sent(Attribute::rej).port, 0);
}

TEST(a_look_up_has_no_ip_header)
{
    const auto fabric = MUST(Fabric::infiniband());
    End listener(unreliable), client(unreliable);
    ASSERT_EQ(listener.listen(at_gid("::", service)), 0);
    ASSERT(reaches(client, near_gid, far_gid));
    ASSERT_EQ(client.connect(pattern(216)), 0);
    End* server = listener.next_request();
    ASSERT(server);
    EXPECT_EQ(server->last().private_data(), pattern(216));
    EXPECT(has_gid(server->source(), far_gid));
    ASSERT_EQ(server->accept(), 0);
    ASSERT(client.sees(RDMA_CM_EVENT_ESTABLISHED));
    EXPECT_EQ(client.last().raw.param.ud.ah_attr.ib.dlid, 0x21);
    EXPECT_EQ(client.last().raw.param.ud.qp_num, server->parameters.qp_num);
}

TEST(a_route_error_allows_another_try)
{
    Blames blames;
    const auto fabric = MUST(Fabric::infiniband());
    End end(reliable), lost(reliable);
    ASSERT(resolves(end, near_gid, far_gid) && resolves(lost, near_gid, "fec0::3:1"));
    fabric->unplugged.store(true);
    ASSERT_EQ(rdma_resolve_route(end, 1), 0);
    ASSERT(end.sees(RDMA_CM_EVENT_ROUTE_ERROR, -ETIMEDOUT));
    EXPECT(blames.were(Cause::no_subnet_manager));
    EXPECT_EQ(end.state(), State::address_resolved);
    fabric->unplugged.store(false);
    ASSERT_EQ(end.resolve_route(), 0);
    EXPECT(end.sees(RDMA_CM_EVENT_ROUTE_RESOLVED));

    lost.habits.refuses = RDMA_CM_EVENT_ROUTE_ERROR;
    ASSERT_EQ(lost.resolve_route(), 0);
    EXPECT(lost.is_destroyed_by(RDMA_CM_EVENT_ROUTE_ERROR, -EINVAL));
    EXPECT(blames.were(Cause::no_path));
}

TEST(a_query_ends_with_its_id_or_its_device)
{
    const auto fabric = MUST(Fabric::infiniband());
    End destroyed(reliable), removed(reliable);
    removed.habits.refuses = RDMA_CM_EVENT_DEVICE_REMOVAL;
    fabric->unplugged.store(true);
    for (End* end : {&destroyed, &removed}) {
        ASSERT(resolves(*end, near_gid, far_gid));
        ASSERT_EQ(rdma_resolve_route(*end, 600'000), 0);
    }
    destroyed.destroy();
    EXPECT(removed.sees_nothing());
    fabric->near.remove();
    EXPECT(removed.is_destroyed_by(RDMA_CM_EVENT_DEVICE_REMOVAL));
}

TEST(many_ids_make_one_query)
{
    const auto fabric = MUST(Fabric::infiniband());
    for (int count = 0; count < 20; ++count) {
        End end(reliable);
        ASSERT(reaches(end, near_gid, far_gid));
        EXPECT_EQ(end->route.path_rec->ib.dlid, network_order<u16>(0x21));
    }
    EXPECT_EQ(fabric->path_queries.load(), 1);
}

TEST(a_query_in_flight_is_shared_and_outlives_its_asker)
{
    const auto fabric = MUST(Fabric::infiniband());
    End asker(reliable), joiner(reliable), hurried(reliable);
    for (End* end : {&asker, &joiner, &hurried})
        ASSERT(resolves(*end, near_gid, far_gid));
    fabric->unplugged.store(true);
    for (End* end : {&asker, &joiner})
        ASSERT_EQ(rdma_resolve_route(*end, 10'000), 0);
    EXPECT_EQ(fabric->path_queries.load(), 1);
    asker.destroy();
    ASSERT_EQ(rdma_resolve_route(hurried, 1), 0);
    EXPECT(hurried.sees(RDMA_CM_EVENT_ROUTE_ERROR, -ETIMEDOUT));
    fabric->unplugged.store(false);
    EXPECT(joiner.sees(RDMA_CM_EVENT_ROUTE_RESOLVED));
}

TEST(whatever_a_query_depends_on_has_its_own_path)
{
    const auto fabric = MUST(Fabric::infiniband());
    const auto queries_for = [&](const Kind& kind, const char* from, const Address& to) {
        const u32 before = fabric->path_queries.load();
        End end(kind);
        Address source = at_gid(from, 0, 0);
        source.flow_info = u32{to.flow_info};
        EXPECT(!end.bind(source) && end.reach(to));
        return fabric->path_queries.load() - before;
    };
    Address other_class = at_gid(far_gid, service);
    other_class.flow_info = 0x20 << 20;
    for (const u32 queries : {1, 0}) {
        EXPECT_EQ(queries_for(reliable, near_gid, at_gid(far_gid, service)), queries);
        EXPECT_EQ(queries_for(reliable, "fec0::1:2", at_gid(far_gid, service)), queries);
        EXPECT_EQ(queries_for(reliable, near_gid, at_gid("fec0::2:2", service)), queries);
        EXPECT_EQ(queries_for(reliable, near_gid, at_gid(far_gid, service + 1)), queries);
        EXPECT_EQ(queries_for(reliable, near_gid, other_class), queries);
        EXPECT_EQ(queries_for(unreliable, near_gid, at_gid(far_gid, service + 2)), 1);
    }
}

TEST(a_port_event_drops_the_paths)
{
    const auto fabric = MUST(Fabric::infiniband());
    const auto asks = [&] {
        const u32 before = fabric->path_queries.load();
        End end(reliable);
        // ib_core refuses queries until it has found the administrator again.
        return resolves(end, near_gid, far_gid) && !end.resolve_route() &&
               end.sees(RDMA_CM_EVENT_ROUTE_RESOLVED) && fabric->path_queries.load() > before;
    };
    ASSERT(asks());
    for (const ib_event_type kind : {IB_EVENT_PORT_ACTIVE, IB_EVENT_LID_CHANGE, IB_EVENT_SM_CHANGE,
                                     IB_EVENT_PKEY_CHANGE, IB_EVENT_CLIENT_REREGISTER}) {
        EXPECT(!asks());
        ib_event event{};
        event.device = fabric->near.raw();
        event.element.port_num = 1;
        event.event = kind;
        ib_dispatch_event(&event);
        EXPECT(eventually(asks));
    }
}

TEST(a_failed_connect_drops_its_path)
{
    const auto fabric = MUST(Fabric::infiniband());
    End first(reliable), scout(reliable), second(reliable);
    ASSERT(reaches(first, near_gid, far_gid) && !first.connect());
    EXPECT(first.sees(RDMA_CM_EVENT_REJECTED, IB_CM_REJ_INVALID_SERVICE_ID));
    ASSERT(reaches(scout, near_gid, far_gid));
    EXPECT_EQ(fabric->path_queries.load(), 2);

    // Along a remembered path the rejection stands once the administrator has confirmed it.
    ASSERT(reaches(second, near_gid, far_gid) && !second.connect());
    EXPECT(second.sees(RDMA_CM_EVENT_REJECTED, IB_CM_REJ_INVALID_SERVICE_ID));
    EXPECT(second.sees_nothing());
    EXPECT_EQ(fabric->path_queries.load(), 3);
}

TEST(a_stale_path_fails_no_connect)
{
    constexpr u16 nobodys_lid = 0x77;
    constexpr u16 strangers_lid = 0x11;
    for (const u16 lid : {nobodys_lid, strangers_lid}) {
        const auto fabric = MUST(Fabric::infiniband());
        End listener(reliable), scout(reliable), client(reliable);
        ASSERT_EQ(listener.listen(at_gid(far_gid, service)), 0);
        fabric->wrong_lid.store(lid);
        ASSERT(reaches(scout, near_gid, far_gid));
        fabric->wrong_lid.store(0);

        ASSERT(reaches(client, near_gid, far_gid));
        ASSERT_EQ(client->route.path_rec->ib.dlid, network_order(lid));
        client->route.path_rec->sl = 5;
        ASSERT_EQ(client.connect(pattern(92)), 0);
        End* server = listener.next_request();
        ASSERT(server);
        EXPECT_EQ(server->last().private_data(), pattern(92));
        EXPECT_EQ((*server)->route.path_rec->sl, 5);
        ASSERT_EQ(server->accept(), 0);
        ASSERT(client.sees(RDMA_CM_EVENT_CONNECT_RESPONSE));
        EXPECT_EQ(client.advice(IB_QPS_RTR).ah_attr.ib.dlid, 0x21);
        EXPECT_EQ(fabric->path_queries.load(), 2);
    }
}

TEST(an_id_can_go_while_its_path_is_in_doubt)
{
    const auto fabric = MUST(Fabric::infiniband());
    End scout(reliable), client(reliable);
    ASSERT(reaches(scout, near_gid, far_gid) && reaches(client, near_gid, far_gid));
    fabric->unplugged.store(true);
    ASSERT_EQ(client.connect(), 0);
    EXPECT(eventually([&] { return fabric->path_queries.load() > 1; }));
    EXPECT(client.sees_nothing());
    client.destroy();
}

TEST(a_check_that_gets_no_answer_is_made_again)
{
    const auto fabric = MUST(Fabric::infiniband());
    End listener(reliable), scout(reliable), client(reliable);
    ASSERT_EQ(listener.listen(at_gid(far_gid, service)), 0);
    fabric->wrong_lid.store(0x77);
    ASSERT(reaches(scout, near_gid, far_gid) && resolves(client, near_gid, far_gid));
    ASSERT(!rdma_resolve_route(client, 1) && client.sees(RDMA_CM_EVENT_ROUTE_RESOLVED));
    fabric->wrong_lid.store(0);
    fabric->unplugged.store(true);
    ASSERT_EQ(client.connect(), 0);
    // A query with this time-out is sent twice.
    ASSERT(eventually([&] { return fabric->path_queries.load() > 3; }));
    fabric->unplugged.store(false);
    EXPECT(listener.next_request());
}

TEST(an_abandoned_connect_drops_its_path)
{
    const auto fabric = MUST(Fabric::infiniband());
    fabric->wrong_lid.store(0x77);
    for (const u32 queries : {1, 2}) {
        End client(reliable);
        ASSERT(reaches(client, near_gid, far_gid) && !client.connect());
        EXPECT_EQ(fabric->path_queries.load(), queries);
    }
}

TEST(a_rejection_that_is_held_back_outlasts_its_timewait)
{
    const auto fabric = MUST(Fabric::infiniband());
    End listener(reliable), first(reliable), second(reliable);
    ASSERT_EQ(listener.listen(at_gid(far_gid, service)), 0);
    ASSERT(reaches(first, near_gid, far_gid) && resolves(second, near_gid, far_gid));
    ASSERT(!rdma_resolve_route(second, 100) && second.sees(RDMA_CM_EVENT_ROUTE_RESOLVED));
    ASSERT(!first.connect() && listener.next_request());
    fabric->administrator_is_deaf.store(true);
    second.parameters.qp_num = first.parameters.qp_num;
    ASSERT_EQ(second.connect(), 0);
    EXPECT(second.sees(RDMA_CM_EVENT_REJECTED, IB_CM_REJ_STALE_CONN));
}

TEST(a_listener_is_told_the_alternate_path)
{
    const auto fabric = MUST(Fabric::infiniband());
    const auto paths = MUST(Box<std::array<sa_path_rec, 2>>::make(GFP_KERNEL));
    End listener(reliable), scout(reliable), client(reliable);
    ASSERT_EQ(listener.listen(at_gid(far_gid, service)), 0);
    ASSERT(reaches(client, near_gid, far_gid) && reaches(scout, "fec0::1:2", "fec0::2:2"));
    *paths = {*client->route.path_rec, *scout->route.path_rec};
    client->route.path_rec = paths->data();
    client->route.num_pri_alt_paths = 2;
    ASSERT_EQ(client.connect(), 0);
    const End* server = listener.next_request();
    ASSERT(server);
    ASSERT_EQ((*server)->route.num_pri_alt_paths, 2);
    EXPECT_EQ(network_order((*server)->route.path_rec[0].ib.dlid), 0x11);
    EXPECT_EQ(network_order((*server)->route.path_rec[1].ib.dlid), 0x12);
}

TEST(a_request_for_an_ip_address_needs_ipoib)
{
    const auto fabric = MUST(Fabric::infiniband());
    End listener(reliable), client(reliable);
    ASSERT_EQ(listener.listen(at_gid(far_gid, service)), 0);
    const auto header = cma::IpHeader::between(at("203.0.113.1", 1234), at("203.0.113.101"));
    ASSERT(reaches(client, near_gid, far_gid) &&
           !client.connect(bytes_at(&header, sizeof(header))));
    EXPECT(client.sees(RDMA_CM_EVENT_REJECTED, IB_CM_REJ_CONSUMER_DEFINED));
    EXPECT(listener.sees_nothing());
}

TEST(a_join_needs_the_partitions_broadcast_group)
{
    const auto fabric = MUST(Fabric::infiniband());
    End end(unreliable);
    ASSERT(resolves(end, near_gid, far_gid));
    rdma_leave_multicast(end, at_gid("ff12::1").raw());
    EXPECT_EQ(end.join(at_gid("ff12::1")), -EADDRNOTAVAIL);
    EXPECT(end.sees_nothing());
}

TEST(a_query_that_fails_after_its_answer_keeps_the_answer)
{
    const auto fabric = MUST(Fabric::infiniband());
    End first(reliable), second(reliable);
    fabric->next_send_fails_late.store(true);
    ASSERT(reaches(first, near_gid, far_gid) && first.sees_nothing());
    ASSERT(reaches(second, near_gid, far_gid));
    EXPECT_EQ(fabric->path_queries.load(), 1);
}

SUITE("rdma_cm InfiniBand");
