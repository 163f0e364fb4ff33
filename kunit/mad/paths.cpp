// SPDX-License-Identifier: GPL-2.0
/// LIDs, alternate paths, LAP and APR, which only an InfiniBand link has.
#include "kunit/mad/consumer.hpp"

using namespace cmxx;
using namespace cmxx::test;

namespace {

constexpr u16 lid = FakeInfiniband::base_lid;

sa_path_rec second_path(const Fabric& fabric)
{
    sa_path_rec path = fabric.path;
    path.sgid = path.dgid = FakeInfiniband::gid(1);
    path.ib.slid = network_order<u16>(lid + 2);
    path.ib.dlid = network_order<u16>(lid + 3);
    path.sl = 3;
    path.packet_life_time = 12;
    return path;
}

void expect_lids(const sa_path_rec& path, u16 source, u16 destination)
{
    EXPECT_EQ(path.rec_type, SA_PATH_REC_TYPE_IB);
    EXPECT_EQ(network_order(path.ib.slid), source);
    EXPECT_EQ(network_order(path.ib.dlid), destination);
}

struct Described {
    Described(ib_cm_id* id, ib_qp_state state)
    {
        qp.qp_state = state;
        EXPECT_EQ(ib_cm_init_qp_attr(id, &qp, &mask), 0);
    }

    void expect_alternate(u16 destination) const
    {
        EXPECT(mask & IB_QP_ALT_PATH);
        EXPECT_EQ(qp.alt_ah_attr.ib.dlid, destination);
        EXPECT_EQ(qp.alt_ah_attr.sl, 3);
        EXPECT_EQ(qp.alt_port_num, 1);
        EXPECT_EQ(qp.alt_timeout, 13);
    }

    ib_qp_attr qp{};
    int mask = 0;
};

Mad lap_between(const Ends& ends)
{
    Mad mad{};
    mad.stamp(Attribute::lap, 77);
    auto& lap = mad.as<wire::LoadAlternatePath>();
    lap.local_id = network_order(ends.active->local_id);
    lap.remote_id = network_order(ends.passive->local_id);
    lap.path.local_lid = lid + 2;
    lap.path.remote_lid = lid + 3;
    lap.path.local_gid = lap.path.remote_gid = Gid::of(FakeInfiniband::gid(1));
    lap.path.service_level = 3;
    lap.path.ack_timeout = 13;
    return mad;
}

} // namespace

TEST(the_passive_end_gets_the_path_reversed)
{
    const auto cm = MUST(start_listening<FakeInfiniband>());
    MUST(cm->call(cm->request()));
    const Heard* heard = MUST(cm->hear(nullptr, IB_CM_REQ_RECEIVED));
    EXPECT_EQ(cm->latest(Attribute::req).lid, lid + 1);
    EXPECT_EQ(heard->mad.as<wire::ConnectRequest>().primary.subnet_local, 1);
    expect_lids(heard->primary, lid + 1, lid);
    const Described described(heard->id, IB_QPS_RTR);
    EXPECT_EQ(described.qp.ah_attr.ib.dlid, lid);
    EXPECT_EQ(described.qp.ah_attr.ib.src_path_bits % 4, 1);
    EXPECT(!(described.mask & IB_QP_ALT_PATH));
}

TEST(a_routed_request_takes_its_lids_from_the_packet)
{
    const auto cm = MUST(start_listening<FakeInfiniband>());
    cm->path.hop_limit = 2;
    cm->path.sl = 6;
    MUST(cm->call(cm->request()));
    const Heard* heard = MUST(cm->hear(nullptr, IB_CM_REQ_RECEIVED));
    EXPECT_EQ(cm->latest(Attribute::req).mad.as<wire::ConnectRequest>().primary.local_lid, 0xffff);
    expect_lids(heard->primary, 1, lid);
    EXPECT_EQ(heard->primary.sl, 6);
}

TEST(an_alternate_path_arms_both_qps_and_takes_over_on_migration)
{
    const auto cm = MUST(start_listening<FakeInfiniband>());
    sa_path_rec second = second_path(*cm);
    ib_cm_req_param request = cm->request();
    request.alternate_path = &second;
    ib_cm_id* active = MUST(cm->call(request));
    const Heard* heard = MUST(cm->hear(nullptr, IB_CM_REQ_RECEIVED));
    ib_cm_id* passive = heard->id;
    expect_lids(heard->alternate, lid + 3, lid + 2);
    ib_cm_rep_param reply = cm->reply();
    ASSERT_EQ(ib_send_cm_rep(passive, &reply), 0);
    MUST(cm->hear(active, IB_CM_REP_RECEIVED));
    Described(active, IB_QPS_RTR).expect_alternate(lid + 3);
    Described(passive, IB_QPS_RTR).expect_alternate(lid + 2);
    EXPECT_EQ(Described(active, IB_QPS_RTS).qp.path_mig_state, IB_MIG_REARM);

    EXPECT_EQ(ib_cm_notify(active, IB_EVENT_PATH_MIG), -EINVAL);
    ASSERT_EQ(ib_send_cm_rtu(active, nullptr, 0), 0);
    MUST(cm->hear(passive, IB_CM_RTU_RECEIVED));
    ASSERT_EQ(ib_cm_notify(active, IB_EVENT_PATH_MIG), 0);
    ASSERT_EQ(ib_send_cm_dreq(active, nullptr, 0), 0);
    MUST(cm->hear(passive, IB_CM_DREQ_RECEIVED));
    EXPECT_EQ(cm->latest(Attribute::dreq).lid, lid + 3);
}

TEST(a_path_to_a_gid_that_the_port_lacks_is_rejected)
{
    const auto cm = MUST(start_listening<FakeInfiniband>());
    sa_path_rec second = second_path(*cm);
    for (const auto reason : {IB_CM_REJ_INVALID_ALT_GID, IB_CM_REJ_INVALID_GID}) {
        (reason == IB_CM_REJ_INVALID_GID ? cm->path : second).dgid = FakeInfiniband::gid(2);
        ib_cm_req_param request = cm->request();
        request.alternate_path = &second;
        const Heard* heard = MUST(cm->hear(MUST(cm->call(request)), IB_CM_REJ_RECEIVED));
        EXPECT_EQ(heard->event.param.rej_rcvd.reason, reason);
        EXPECT_EQ(heard->event.param.rej_rcvd.ari_length, sizeof(ib_gid));
        EXPECT_EQ(Bytes(heard->mad.as<wire::Reject>().info).first(sizeof(ib_gid)),
                  Bytes(FakeInfiniband::gid(0).raw));
    }
}

TEST(a_lap_loads_a_path_once)
{
    const auto cm = MUST(start_listening<FakeInfiniband>());
    const Ends ends = MUST(cm->connect(cm->request()));
    MUST(cm->inject(lap_between(ends)));
    expect_lids(MUST(cm->hear(ends.passive, IB_CM_LAP_RECEIVED))->alternate, lid + 3, lid + 2);
    EXPECT_EQ(ends.passive->lap_state, IB_CM_LAP_RCVD);
    const Described described(ends.passive, IB_QPS_RTS);
    described.expect_alternate(lid + 2);
    EXPECT_EQ(described.mask, IB_QP_ALT_PATH | IB_QP_PATH_MIG_STATE);

    const u32 before = cm->latest(Attribute::mra).count;
    ASSERT_EQ(ib_send_cm_mra(ends.passive, IB_CM_MRA_FLAG_DELAY | 20, nullptr, 0), 0);
    MUST(cm->inject(lap_between(ends)));
    ASSERT(cm->sends(Attribute::mra, before + 1));
    EXPECT_EQ(cm->latest(Attribute::mra).mad.header.transaction_id, 77);
    EXPECT_EQ(cm->count(IB_CM_LAP_RECEIVED), 1);
}

TEST(a_lap_cannot_take_a_connection_to_another_device)
{
    const auto elsewhere = MUST(start<FakeInfiniband>());
    const auto cm = MUST(start_listening<Rxe>());
    const Ends ends = MUST(cm->connect(cm->request()));
    MUST(elsewhere->inject(lap_between(ends)));
    EXPECT(elsewhere->counts("cm_rx_drops/unexpected", 1));
    EXPECT_EQ(cm->count(IB_CM_LAP_RECEIVED), 0);
}

TEST(an_apr_answers_nothing_that_we_sent)
{
    const auto cm = MUST(start_listening<FakeInfiniband>());
    const Ends ends = MUST(cm->connect(cm->request()));
    const u32 before = cm->counter("cm_rx_drops/unexpected");
    Mad mad{};
    mad.stamp(Attribute::apr, 77);
    ids_of(mad) = ids_of(lap_between(ends));
    MUST(cm->inject(mad));
    EXPECT(cm->counts("cm_rx_drops/unexpected", before + 1));
    EXPECT_EQ(ends.passive->state, IB_CM_ESTABLISHED);
}

TEST(data_takes_the_outbound_path_and_mads_the_primary)
{
    const auto cm = MUST(start_listening<FakeInfiniband>());
    sa_path_rec outbound = second_path(*cm);
    ib_cm_req_param request = cm->request();
    request.primary_path_outbound = &outbound;
    const Ends ends = MUST(cm->accept(request));
    EXPECT_EQ(cm->latest(Attribute::req).lid, lid + 1);
    EXPECT_EQ(Described(ends.active, IB_QPS_RTR).qp.ah_attr.ib.dlid, lid + 3);
}

TEST(an_id_without_a_path_describes_no_qp)
{
    const auto cm = MUST(start<FakeInfiniband>());
    ib_cm_id* id = MUST(cm->create());
    for (const ib_qp_state state : {IB_QPS_INIT, IB_QPS_RTR, IB_QPS_RTS}) {
        ib_qp_attr qp{};
        qp.qp_state = state;
        int mask = 0;
        EXPECT_EQ(ib_cm_init_qp_attr(id, &qp, &mask), -EINVAL);
    }
}

SUITE("ib_cm_paths");
