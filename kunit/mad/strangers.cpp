// SPDX-License-Identifier: GPL-2.0
/// Packets through rxe that no connection is waiting for.
#include "kunit/mad/consumer.hpp"

using namespace cmxx;
using namespace cmxx::test;

namespace {

void expect_rejection(Consumer& cm, ib_cm_id* id, ib_cm_rej_reason reason)
{
    EXPECT_EQ(MUST(cm.hear(id, IB_CM_REJ_RECEIVED))->event.param.rej_rcvd.reason, reason);
}

} // namespace

TEST(nobody_listens)
{
    const auto cm = MUST(start<Rxe>());
    expect_rejection(*cm, MUST(cm->call(cm->request())), IB_CM_REJ_INVALID_SERVICE_ID);

    ib_cm_id* asking = MUST(cm->create());
    ib_cm_sidr_req_param question = cm->look_up();
    ASSERT_EQ(ib_send_cm_sidr_req(asking, &question), 0);
    const Heard* heard = MUST(cm->hear(asking, IB_CM_SIDR_REP_RECEIVED));
    EXPECT_EQ(heard->event.param.sidr_rep_rcvd.status, IB_SIDR_UNSUPPORTED);
}

TEST(a_second_request_from_a_qp_ends_its_stale_connection)
{
    const auto cm = MUST(start_listening<Rxe>());
    const ib_cm_req_param request = cm->request();
    const auto [active, passive] = MUST(cm->connect(request));
    expect_rejection(*cm, MUST(cm->call(request)), IB_CM_REJ_STALE_CONN);
    MUST(cm->hear(active, IB_CM_DREQ_RECEIVED));
    ASSERT_EQ(ib_send_cm_drep(active, nullptr, 0), 0);
    MUST(cm->hear(passive, IB_CM_DREP_RECEIVED));
    MUST(cm->connect(request));
}

TEST(a_second_reply_from_a_qp_ends_its_stale_connection)
{
    const auto cm = MUST(start_listening<Rxe>());
    const Ends stale = MUST(cm->connect(cm->request()));
    const Ends fresh = MUST(cm->offer(cm->request()));
    ib_cm_rep_param reply = cm->reply();
    --reply.qp_num;
    ASSERT_EQ(ib_send_cm_rep(fresh.passive, &reply), 0);
    expect_rejection(*cm, fresh.passive, IB_CM_REJ_STALE_CONN);
    MUST(cm->hear(stale.passive, IB_CM_DREQ_RECEIVED));
}

TEST(a_stale_reply_stays_rejected_when_its_qp_has_come_free)
{
    const auto cm = MUST(start_listening<FakeInfiniband>());
    const Ends stale = MUST(cm->connect(cm->request()));
    const Ends fresh = MUST(cm->offer(cm->request()));
    ib_cm_rep_param reply = cm->reply();
    --reply.qp_num;
    cm->lose(Attribute::rej, ~0U);
    ASSERT_EQ(ib_send_cm_rep(fresh.passive, &reply), 0);
    MUST(cm->hear(stale.passive, IB_CM_DREQ_RECEIVED));
    ASSERT_EQ(ib_send_cm_drep(stale.passive, nullptr, 0), 0);
    MUST(cm->hear(stale.active, IB_CM_DREP_RECEIVED));

    cm->lose(Attribute::rej, 0);
    MUST(cm->inject(cm->latest(Attribute::rep).mad));
    expect_rejection(*cm, fresh.passive, IB_CM_REJ_STALE_CONN);
    EXPECT_EQ(cm->count(IB_CM_REP_RECEIVED), 1);
}

TEST(a_duplicate_request_gets_an_mra_and_a_reply_to_nobody_is_rejected)
{
    const auto cm = MUST(start_listening<Rxe>());
    MUST(cm->inject(captured::req));
    ib_cm_id* passive = MUST(cm->hear(nullptr, IB_CM_REQ_RECEIVED))->id;
    MUST(cm->inject(captured::req));
    ASSERT(cm->counts("cm_rx_duplicates/req", 1));
    EXPECT_EQ(cm->counter("cm_tx_msgs/mra"), 1);

    ib_cm_rep_param reply = cm->reply();
    ASSERT_EQ(ib_send_cm_rep(passive, &reply), 0);
    expect_rejection(*cm, passive, IB_CM_REJ_INVALID_COMM_ID);
    EXPECT_EQ(cm->count(IB_CM_REQ_RECEIVED), 1);
}

TEST(a_request_that_claims_another_address_is_rejected)
{
    const auto cm = MUST(start_listening<Rxe>());
    Mad mad = captured::req;
    auto& claimed = mad.as<wire::ConnectRequest>().primary.local_gid;
    claimed.low = claimed.low + 8;
    MUST(cm->inject(mad));
    ASSERT(cm->counts("cm_rx_msgs/rej", 1));
    EXPECT_EQ(cm->count(IB_CM_REQ_RECEIVED), 0);
}

TEST(malformed_mads_are_dropped_and_counted)
{
    const auto cm = MUST(start_listening<Rxe>());
    for (const size_t size : {sizeof(wire::MadHeader), size_t{100}, wire::mad_size - 4})
        MUST(cm->inject(captured::req, size));
    Mad mad = captured::req;
    for (const u16 attribute : {0x0000, 0x000f, 0x001b, 0xffff}) {
        mad.header.attribute_id = attribute;
        MUST(cm->inject(mad));
    }
    mad = captured::consumer_rej;
    mad.as<wire::Reject>().info_length = 73;
    MUST(cm->inject(mad));

    // Packets are taken in order.
    MUST(cm->connect(cm->request()));
    EXPECT_EQ(cm->counter("cm_rx_drops/malformed"), 8);
    EXPECT_EQ(cm->count(IB_CM_REQ_RECEIVED), 1);
}

TEST(answers_to_nobody_are_dropped_and_counted)
{
    const auto cm = MUST(start<Rxe>());
    for (const Mad* mad : {&captured::mra, &captured::rtu, &captured::drep, &captured::sidr_rep,
                           &captured::consumer_rej, &captured::timeout_rej})
        MUST(cm->inject(*mad));
    ASSERT(cm->counts("cm_rx_drops/unexpected", 6));
    MUST(cm->inject(captured::dreq));
    EXPECT(cm->counts("cm_rx_msgs/drep", 2));
    EXPECT_EQ(cm->counter("cm_tx_msgs/drep"), 1);
    EXPECT_EQ(cm->counter("cm_tx_msgs/rej"), 0);
}

TEST(a_connection_ignores_what_is_not_from_its_peer_or_not_for_roce)
{
    const auto cm = MUST(start_listening<Rxe>());
    const auto [active, passive] = MUST(cm->connect(cm->request()));
    const u32 before = cm->counter("cm_rx_drops/unexpected");
    Mad mad = captured::rep_rej;
    ids_of(mad).remote = network_order(passive->local_id);
    MUST(cm->inject(mad));
    ids_of(mad).local = network_order(active->local_id);
    mad.header.attribute_id = number(Attribute::lap);
    MUST(cm->inject(mad));
    ASSERT(cm->counts("cm_rx_drops/unexpected", before + 2));
    EXPECT_EQ(passive->state, IB_CM_ESTABLISHED);
    EXPECT_EQ(passive->lap_state, IB_CM_LAP_UNINIT);
}

TEST(random_messages_harm_nothing)
{
    const auto cm = MUST(start_listening<Rxe>());
    const Ends bystander = MUST(cm->connect(cm->request()));
    Random random(1);
    for (u32 round = 0; round < 200; ++round) {
        Mad mad = captured::req;
        ids_of(mad).local = random.next();
        mad.as<wire::ConnectRequest>().local_qpn = round;
        if (random.below(2))
            mad.header.attribute_id = number(Attribute::req) + random.below(wire::attribute_count);
        // The addresses stay, so that nothing is looked for elsewhere.
        for (int change = 0; change < 6; ++change)
            mad.payload[random.below(2) ? 36 + random.below(20) : 88 + random.below(8)] =
                static_cast<u8>(random.next());
        MUST(cm->inject(mad));
    }
    ASSERT_EQ(ib_send_cm_dreq(bystander.active, nullptr, 0), 0);
    EXPECT(eventually([&] { return cm->count(IB_CM_DREQ_RECEIVED) == 1; }));
    EXPECT(cm->count(IB_CM_REQ_RECEIVED) > 1);
}

SUITE("ib_cm_strangers");
