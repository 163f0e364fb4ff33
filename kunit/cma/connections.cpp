// SPDX-License-Identifier: GPL-2.0
/// Connections on rxe and siw: their events, their private data and their QPs.
#include "kunit/cma/inspector.hpp"
#include "kunit/cma/pair.hpp"

using namespace cmxx;
using namespace cmxx::test;

namespace {

/// iWARP allows 255, but siw adds four bytes of its own to a length of eight bits.
constexpr size_t most_on_siw = 251;

Bytes bytes_of(const Address& address)
{
    return bytes_at(&address, address.size());
}

} // namespace

TEST(a_whole_life)
{
    for (const char* host : {on_rxe, "2001:db8::1", on_siw, "2001:db8:1::1"}) {
        Pair pair({.to = host, .qps = true});
        ASSERT(pair.request());
        End& server = *pair.server;
        EXPECT_EQ(server->device, pair.client->device);
        EXPECT_EQ(server->port_num, 1);
        EXPECT_EQ(server.state(), State::connect);
        EXPECT_EQ(bytes_of(server.source()), bytes_of(pair.server_address()));

        ASSERT(pair.establish());
        EXPECT_EQ(bytes_of(server.destination()), bytes_of(pair.client.source()));
        EXPECT_EQ(pair.client.qp().qp_state, IB_QPS_RTS);
        EXPECT_EQ(server.qp().qp_state, IB_QPS_RTS);
        EXPECT_EQ(rdma_iw_cm_id(server) != nullptr, rdma_protocol_iwarp(server->device, 1));
        EXPECT(pair.disconnect());
    }
}

TEST(an_id_tells_its_gids)
{
    Pair pair({.to = "192.0.2.2", .from = on_rxe});
    ib_gid own{};
    ib_gid other{};
    ASSERT(pair.request());
    rdma_read_gids(*pair.server, &own, &other);
    EXPECT(Gid::of(own) == at("::ffff:192.0.2.2").host());
    EXPECT(Gid::of(other) == at("::ffff:192.0.2.1").host());
    rdma_read_gids(End(), &own, nullptr);
    EXPECT(Gid::of(own) == Gid{});
}

TEST(destroying_one_end_disconnects_the_other)
{
    for (const Plan& plan : software_transports) {
        for (const bool server_goes : {false, true}) {
            Pair pair(plan);
            ASSERT(pair.establish());
            (server_goes ? *pair.server : pair.client).destroy();
            EXPECT((server_goes ? pair.client : *pair.server).sees(RDMA_CM_EVENT_DISCONNECTED));
        }
    }
}

TEST(a_connection_outlives_its_listener)
{
    for (const Plan& plan : software_transports) {
        Pair pair(plan);
        ASSERT(pair.request());
        pair.listener.destroy_id();
        EXPECT(pair.establish() && pair.disconnect());
    }
}

TEST(managed_qps_agree_with_each_other)
{
    Pair pair(over_rxe);
    End& client = pair.client;
    client.parameters = {.responder_resources = 4,
                         .initiator_depth = 2,
                         .flow_control = 1,
                         .retry_count = 200,
                         .rnr_retry_count = 3};
    EXPECT_EQ(rdma_set_ack_timeout(client, 9), 0);
    EXPECT_EQ(rdma_set_min_rnr_timer(client, 12), 0);
    ASSERT(pair.request());
    End& server = *pair.server;
    EXPECT_EQ(client.qp().qp_state, IB_QPS_INIT);
    const rdma_conn_param& request = server.last().raw.param.conn;
    EXPECT_EQ(request.qp_num, client->qp->qp_num);
    EXPECT_EQ(request.responder_resources, 2);
    EXPECT_EQ(request.initiator_depth, 4);
    EXPECT_EQ(request.flow_control, 1);
    EXPECT_EQ(request.retry_count, 7);
    EXPECT_EQ(request.rnr_retry_count, 3);

    server.parameters = {.responder_resources = 1, .initiator_depth = 4, .rnr_retry_count = 200};
    ASSERT(pair.establish());
    const ib_qp_attr ours = client.qp();
    const ib_qp_attr theirs = server.qp();
    EXPECT_EQ(ours.dest_qp_num, server->qp->qp_num);
    EXPECT_EQ(theirs.dest_qp_num, client->qp->qp_num);
    EXPECT_EQ(ours.sq_psn, theirs.rq_psn);
    EXPECT_EQ(ours.rq_psn, theirs.sq_psn);
    EXPECT_EQ(ours.path_mtu, IB_MTU_1024);
    EXPECT_EQ(theirs.path_mtu, IB_MTU_1024);
    EXPECT_EQ(ours.max_rd_atomic, 1);
    EXPECT_EQ(theirs.max_dest_rd_atomic, 1);
    EXPECT_EQ(ours.max_dest_rd_atomic, 4);
    EXPECT_EQ(theirs.max_rd_atomic, 4);
    EXPECT_EQ(ours.rnr_retry, 7);
    EXPECT_EQ(theirs.rnr_retry, 3);
    EXPECT_EQ(ours.timeout, 9);
    EXPECT_EQ(ours.min_rnr_timer, 12);
    EXPECT(theirs.qp_access_flags & IB_ACCESS_REMOTE_READ);
}

TEST(a_disconnect_stops_the_qp_and_ends_in_timewait)
{
    Pair pair(over_rxe);
    EXPECT_EQ(rdma_set_ack_timeout(pair.client, 9), 0);
    ASSERT(pair.establish() && pair.disconnect());
    for (End* end : {&pair.client, pair.server}) {
        EXPECT_EQ(end->qp().qp_state, IB_QPS_ERR);
        EXPECT(end->sees(RDMA_CM_EVENT_TIMEWAIT_EXIT));
        EXPECT_EQ(end->state(), State::disconnect);
        EXPECT_EQ(rdma_disconnect(*end), 0);
        EXPECT(end->sees_nothing());
    }
}

TEST(a_qp_needs_the_ids_device)
{
    End roce, iwarp, unbound;
    ASSERT(roce.reach(at(on_rxe)) && iwarp.reach(at(on_siw)));
    ASSERT_EQ(roce.create_qp(), 0);
    ib_qp_init_attr wanted{};
    EXPECT_EQ(rdma_create_qp(iwarp, roce->qp->pd, &wanted), -EINVAL);
    EXPECT_EQ(rdma_create_qp(unbound, roce->qp->pd, &wanted), -EINVAL);
    roce.destroy_qp();
    EXPECT_EQ(roce->qp, nullptr);
}

TEST(a_qp_that_cannot_move_fails_the_connection)
{
    Blames blames;
    for (const bool at_server : {false, true}) {
        Pair pair(over_rxe);
        ASSERT(pair.request());
        (at_server ? *pair.server : pair.client).break_qp();
        EXPECT_EQ(pair.server->accept(), at_server ? -EINVAL : 0);
        if (!at_server)
            EXPECT(pair.client.sees(RDMA_CM_EVENT_CONNECT_ERROR, -EINVAL));
        End& other = at_server ? pair.client : *pair.server;
        EXPECT(other.sees(RDMA_CM_EVENT_REJECTED, IB_CM_REJ_CONSUMER_DEFINED));
        EXPECT_EQ(other.qp().qp_state, IB_QPS_ERR);
        EXPECT(blames.were(Cause::qp_failed, Cause::peer_rejected));
    }
}

TEST(private_data_fills_each_message)
{
    constexpr struct {
        Plan plan;
        size_t request;
        size_t reply;
    } rows[] = {{over_rxe, 56, 196}, {over_siw, most_on_siw, most_on_siw}};
    for (const auto& row : rows) {
        Pair pair(row.plan);
        ASSERT(pair.request(pattern(row.request)));
        EXPECT_EQ(pair.server->last().private_data(), pattern(row.request));
        ASSERT(pair.establish(pattern(row.reply, 7)));
        EXPECT_EQ(pair.client.last().private_data(), pattern(row.reply, 7));
    }
}

TEST(too_much_private_data_is_refused)
{
    Blames blames;
    Pair pair;
    ASSERT(pair.reach());
    for (const size_t size : {57, 180, 181, 255}) {
        EXPECT_EQ(pair.client.connect(pattern(size)), -EINVAL);
        EXPECT_EQ(pair.client.state(), State::route_resolved);
        EXPECT(blames.were(Cause::private_data_too_long));
    }
    ASSERT(pair.request());
    EXPECT_EQ(pair.server->reject(pattern(149)), -EINVAL);
    EXPECT(pair.client.sees_nothing());
    EXPECT_EQ(pair.server->accept(pattern(197)), -EINVAL);
    EXPECT(pair.client.sees(RDMA_CM_EVENT_REJECTED, IB_CM_REJ_CONSUMER_DEFINED));
    EXPECT(blames.were(Cause::private_data_too_long, Cause::private_data_too_long,
                       Cause::peer_rejected));
}

TEST(a_rejection_carries_its_reason)
{
    Blames blames;
    constexpr struct {
        Plan plan;
        size_t size;
        int status;
        const char* text;
    } rows[] = {{over_rxe, 148, IB_CM_REJ_CONSUMER_DEFINED, "consumer defined"},
                {over_siw, most_on_siw, -ECONNREFUSED, "refused by remote application"}};
    for (const auto& row : rows) {
        Pair pair(row.plan);
        ASSERT(pair.request());
        EXPECT_EQ(pair.server->reject(pattern(row.size)), 0);
        ASSERT(pair.client.sees(RDMA_CM_EVENT_REJECTED, pair.rejection()));
        EXPECT_EQ(pair.client.last().private_data(), pattern(row.size));
        EXPECT(blames.were(Cause::refused_by_owner,
                           row.status > 0 ? Cause::peer_rejected : Cause::peer_rejected_or_closed));

        rdma_cm_event event = pair.client.last().raw;
        event.status = row.status;
        u8 size = 0;
        EXPECT_EQ(rdma_consumer_reject_data(pair.client, &event, &size),
                  event.param.conn.private_data);
        EXPECT_EQ(size, row.size);
        EXPECT_EQ(rdma_reject_msg(pair.client, row.status), row.text);
    }
}

TEST(nobody_listens)
{
    Pair pair(over_rxe);
    ASSERT(pair.reach());
    pair.listener.destroy();
    ASSERT_EQ(pair.client.connect(), 0);
    ASSERT(pair.client.sees(RDMA_CM_EVENT_REJECTED, IB_CM_REJ_INVALID_SERVICE_ID));
    rdma_cm_event event = pair.client.last().raw;
    u8 size = 1;
    EXPECT_EQ(rdma_consumer_reject_data(pair.client, &event, &size), nullptr);
    EXPECT_EQ(size, 0);
}

TEST(nobody_listens_on_iwarp)
{
    Blames blames;
    Pair pair(over_siw);
    ASSERT(pair.reach());
    pair.listener.destroy();
    // siw makes its TCP connection inside the call.
    EXPECT_EQ(pair.client.connect(), -ECONNREFUSED);
    EXPECT_EQ(pair.client.state(), State::route_resolved);
    EXPECT(pair.client.sees_nothing());
    EXPECT(blames.were(Cause::peer_has_no_listener));
}

TEST(a_client_can_reject_the_reply)
{
    Blames blames;
    Pair pair;
    ASSERT(pair.accept());
    EXPECT_EQ(pair.client.last().raw.param.conn.qp_num, pair.server->parameters.qp_num);
    EXPECT_EQ(pair.client.reject(pattern(8)), 0);
    ASSERT(pair.server->sees(RDMA_CM_EVENT_REJECTED, IB_CM_REJ_CONSUMER_DEFINED));
    EXPECT(pair.server->last().carries(pattern(8)));
    EXPECT(blames.were(Cause::refused_by_owner, Cause::peer_rejected));
}

TEST(notify_establishes_from_atomic_context)
{
    Pair pair;
    ASSERT(pair.accept());
    SpinLock interrupt(lock_class<"fake QP interrupt">);
    {
        const auto masked = interrupt.lock();
        EXPECT_EQ(rdma_notify(*pair.server, IB_EVENT_COMM_EST), 0);
        EXPECT_EQ(rdma_notify(*pair.server, IB_EVENT_COMM_EST), -EISCONN);
    }
    EXPECT(pair.server->sees(RDMA_CM_EVENT_ESTABLISHED));
    EXPECT_EQ(pair.client.establish(), 0);
    EXPECT(pair.server->sees_nothing());
}

TEST(ece_crosses_both_ways)
{
    Pair pair;
    ASSERT(pair.reach());
    rdma_ucm_ece asked{.vendor_id = 0x123456, .attr_mod = 0x11223344};
    ASSERT_EQ(rdma_connect_ece(pair.client, &pair.client.parameters, &asked), 0);
    End* server = pair.listener.next_request();
    ASSERT(server);
    EXPECT_EQ(server->last().raw.ece.vendor_id, asked.vendor_id);
    EXPECT_EQ(server->last().raw.ece.attr_mod, asked.attr_mod);

    rdma_ucm_ece granted{.vendor_id = 0xabcdef, .attr_mod = 0x55};
    rdma_lock_handler(*server);
    EXPECT_EQ(rdma_accept_ece(*server, &server->parameters, &granted), 0);
    rdma_unlock_handler(*server);
    ASSERT(pair.client.sees(RDMA_CM_EVENT_CONNECT_RESPONSE));
    EXPECT_EQ(pair.client.last().raw.ece.vendor_id, granted.vendor_id);
    EXPECT_EQ(pair.client.last().raw.ece.attr_mod, granted.attr_mod);
}

TEST(a_listener_takes_its_own_qp_type)
{
    Blames blames;
    constexpr auto any = ib_qp_type{};
    constexpr struct {
        ib_qp_type listener;
        ib_qp_type client;
        ib_qp_type server;
    } rows[] = {
        {IB_QPT_XRC_TGT, IB_QPT_XRC_INI, IB_QPT_XRC_TGT},
        {any, IB_QPT_XRC_INI, IB_QPT_XRC_TGT},
        {any, IB_QPT_RC, IB_QPT_RC},
        {any, IB_QPT_UC, IB_QPT_UC},
        {any, IB_QPT_UD, IB_QPT_UD},
        {IB_QPT_RC, IB_QPT_XRC_INI, any},
        {IB_QPT_UD, IB_QPT_RC, any},
    };
    for (const auto& row : rows) {
        const Note note("row", &row - rows);
        End listener({RDMA_PS_IB, row.listener}), client({RDMA_PS_IB, row.client});
        ASSERT_EQ(listener.listen(at(on_rxe)), 0);
        ASSERT(client.reach(listener.source()));
        ASSERT_EQ(client.connect(), 0);
        if (row.server == any) {
            EXPECT(client.sees(RDMA_CM_EVENT_REJECTED, IB_CM_REJ_CONSUMER_DEFINED));
            EXPECT(blames.were(Cause::refused_qp_type, Cause::peer_rejected));
            continue;
        }
        End* server = listener.next_request();
        ASSERT(server);
        EXPECT_EQ((*server)->qp_type, row.server);
        ASSERT_EQ(server->accept(), 0);
        if (row.client == IB_QPT_UD) {
            EXPECT(client.sees(RDMA_CM_EVENT_ESTABLISHED));
            continue;
        }
        ASSERT(client.sees(RDMA_CM_EVENT_CONNECT_RESPONSE));
        EXPECT_EQ(client.advice(IB_QPS_RTR).dest_qp_num, server->parameters.qp_num);
        EXPECT_EQ(server->advice(IB_QPS_RTR).dest_qp_num, client.parameters.qp_num);
        EXPECT_EQ(client.establish(), 0);
        EXPECT(server->sees(RDMA_CM_EVENT_ESTABLISHED));
    }
}

SUITE("rdma_cm connections");
