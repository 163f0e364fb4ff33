// SPDX-License-Identifier: GPL-2.0
/// Through rxe, the calls that made Linux send captured.hpp give the same bytes, and the events and
/// QP attributes that Linux gave.
#include "kunit/mad/consumer.hpp"

using namespace cmxx;
using namespace cmxx::test;

namespace {

constexpr int initial_mask = 0x39;
constexpr int all_access = 0x30e;

/// Only the ids may differ.
void expect_sent(const Heard& heard, Mad expected, const ib_cm_id* local, const ib_cm_id* remote)
{
    expected.header.transaction_id = u64{heard.mad.header.transaction_id};
    ids_of(expected).local = network_order(local->local_id);
    if (remote)
        ids_of(expected).remote = network_order(remote->local_id);
    EXPECT_EQ(captured::bytes_of(heard.mad), captured::bytes_of(expected));
}

ib_qp_attr attributes(ib_cm_id* id, ib_qp_state state, int expected_mask)
{
    ib_qp_attr made{};
    int mask = 0;
    made.qp_state = state;
    EXPECT_EQ(ib_cm_init_qp_attr(id, &made, &mask), 0);
    EXPECT_EQ(mask, expected_mask);
    return made;
}

struct Receiving {
    int mask;
    u32 remote_qpn, psn, reads;
};

struct Sending {
    int mask;
    u32 psn, reads, retries, rnr_retries;
};

void expect_receiving(ib_cm_id* id, const Receiving& expected)
{
    const ib_qp_attr got = attributes(id, IB_QPS_RTR, expected.mask);
    EXPECT_EQ(got.dest_qp_num, expected.remote_qpn);
    EXPECT_EQ(got.rq_psn, expected.psn);
    EXPECT_EQ(got.max_dest_rd_atomic, expected.reads);
    EXPECT_EQ(got.path_mtu, IB_MTU_1024);
    EXPECT_EQ(got.ah_attr.grh.hop_limit, 64);
    EXPECT_EQ(got.ah_attr.grh.traffic_class, 0x68);
    EXPECT_EQ(got.ah_attr.grh.flow_label, 0xabcde);
    EXPECT_EQ(got.ah_attr.sl, 5);
    EXPECT_EQ(got.ah_attr.static_rate, IB_RATE_40_GBPS);
}

void expect_sending(ib_cm_id* id, const Sending& expected)
{
    const ib_qp_attr got = attributes(id, IB_QPS_RTS, expected.mask);
    EXPECT_EQ(got.sq_psn, expected.psn);
    EXPECT_EQ(got.max_rd_atomic, expected.reads);
    EXPECT_EQ(got.retry_cnt, expected.retries);
    EXPECT_EQ(got.rnr_retry, expected.rnr_retries);
    EXPECT_EQ(got.timeout, 16);
}

void expect_request(const Heard& heard)
{
    const ib_cm_req_event_param& got = heard.event.param.req_rcvd;
    EXPECT_EQ(heard.id->service_id, service);
    EXPECT_EQ(got.port, 1);
    EXPECT_EQ(got.bth_pkey, 0xffff);
    EXPECT_EQ(got.alternate_path, nullptr);
    EXPECT_EQ(got.remote_ca_guid, network_order(captured::guid));
    EXPECT_EQ(got.remote_qpn, 0xa1a2a3);
    EXPECT_EQ(got.qp_type, IB_QPT_RC);
    EXPECT_EQ(got.starting_psn, 0xb1b2b3);
    EXPECT_EQ(got.responder_resources, 9);
    EXPECT_EQ(got.initiator_depth, 4);
    EXPECT(got.local_cm_response_timeout == 20 && got.remote_cm_response_timeout == 19);
    EXPECT(got.retry_count == 6 && got.rnr_retry_count == 5 && got.flow_control && got.srq);
    EXPECT(got.ece.vendor_id == 0xc1c2c3 && got.ece.attr_mod == 0xd1d2d3d4);
    EXPECT_EQ(Gid::of(heard.primary.sgid).ipv4(), 0xc0000202);
    EXPECT_EQ(Gid::of(heard.primary.dgid).ipv4(), 0xc0000201);
    EXPECT_EQ(heard.primary.rec_type, SA_PATH_REC_TYPE_ROCE_V2);
    EXPECT_EQ(heard.primary.packet_life_time, 15);
}

void expect_reply(const ib_cm_rep_event_param& got)
{
    EXPECT_EQ(got.remote_ca_guid, network_order(captured::guid));
    EXPECT_EQ(got.remote_qpn, 0x515253);
    EXPECT_EQ(got.starting_psn, 0x616263);
    EXPECT_EQ(got.responder_resources, 3);
    EXPECT_EQ(got.initiator_depth, 7);
    EXPECT(got.target_ack_delay == 15 && got.failover_accepted == 2 && got.rnr_retry_count == 3);
    EXPECT(got.flow_control && got.srq);
    EXPECT(got.ece.vendor_id == 0x717273 && got.ece.attr_mod == 0x81828384);
}

} // namespace

TEST(a_life_with_private_data_in_every_message)
{
    const auto cm = MUST(start<Rxe>());
    ib_cm_id* listener = MUST(cm->listen());
    cm->react([](ib_cm_id* id, const ib_cm_event& event) {
        return event.event == IB_CM_REQ_RECEIVED ? ib_send_cm_mra(id, 21, data, 222) : 0;
    });
    ib_cm_id* active = MUST(cm->call(cm->request()));
    const Heard* heard = MUST(cm->hear(nullptr, IB_CM_REQ_RECEIVED));
    ib_cm_id* passive = heard->id;
    expect_sent(*heard, captured::req, active, nullptr);
    expect_request(*heard);
    EXPECT_EQ(heard->event.param.req_rcvd.listen_id, listener);
    EXPECT_EQ(passive->context, listener->context);

    heard = MUST(cm->hear(active, IB_CM_MRA_RECEIVED));
    expect_sent(*heard, captured::mra, passive, active);
    EXPECT_EQ(heard->event.param.mra_rcvd.service_timeout, 21);

    ib_cm_rep_param reply = cm->reply();
    ASSERT_EQ(ib_send_cm_rep(passive, &reply), 0);
    heard = MUST(cm->hear(active, IB_CM_REP_RECEIVED));
    expect_sent(*heard, captured::rep, passive, active);
    expect_reply(heard->event.param.rep_rcvd);

    ASSERT_EQ(ib_send_cm_rtu(active, data, 224), 0);
    expect_sent(*MUST(cm->hear(passive, IB_CM_RTU_RECEIVED)), captured::rtu, active, passive);
    EXPECT(active->state == IB_CM_ESTABLISHED && passive->state == IB_CM_ESTABLISHED);
    EXPECT(active->remote_id == passive->local_id && passive->remote_id == active->local_id);

    ASSERT_EQ(ib_send_cm_dreq(active, data, 220), 0);
    expect_sent(*MUST(cm->hear(passive, IB_CM_DREQ_RECEIVED)), captured::dreq, active, passive);
    ASSERT_EQ(ib_send_cm_drep(passive, data, 224), 0);
    expect_sent(*MUST(cm->hear(active, IB_CM_DREP_RECEIVED)), captured::drep, passive, active);
    MUST(cm->hear(active, IB_CM_TIMEWAIT_EXIT));
    MUST(cm->hear(passive, IB_CM_TIMEWAIT_EXIT));
}

TEST(qp_attributes)
{
    const auto cm = MUST(start_listening<Rxe>());
    const auto [active, passive] = MUST(cm->accept(cm->request()));
    EXPECT_EQ(attributes(active, IB_QPS_INIT, initial_mask).qp_access_flags, all_access);
    EXPECT_EQ(attributes(passive, IB_QPS_INIT, initial_mask).qp_access_flags, all_access);
    expect_receiving(active, {0x129181, 0x515253, 0xb1b2b3, 3});
    expect_receiving(passive, {0x129181, 0xa1a2a3, 0x616263, 7});
    expect_sending(active, {0x12e01, 0x616263, 7, 6, 3});
    expect_sending(passive, {0x12e01, 0xb1b2b3, 3, 6, 5});
}

TEST(xrc)
{
    const auto cm = MUST(start_listening<Rxe>());
    ib_cm_req_param request = cm->request();
    request.qp_type = IB_QPT_XRC_INI;
    ib_cm_id* active = MUST(cm->call(request));
    const Heard* heard = MUST(cm->hear(nullptr, IB_CM_REQ_RECEIVED));
    ib_cm_id* passive = heard->id;
    expect_sent(*heard, captured::xrc_req, active, nullptr);
    EXPECT_EQ(heard->event.param.req_rcvd.qp_type, IB_QPT_XRC_TGT);
    ib_cm_rep_param reply = cm->reply();
    ASSERT_EQ(ib_send_cm_rep(passive, &reply), 0);
    heard = MUST(cm->hear(active, IB_CM_REP_RECEIVED));
    expect_sent(*heard, captured::xrc_rep, passive, active);
    EXPECT_EQ(heard->event.param.rep_rcvd.remote_qpn, 0x515253);

    EXPECT_EQ(attributes(active, IB_QPS_INIT, initial_mask).qp_access_flags,
              IB_ACCESS_REMOTE_WRITE);
    EXPECT_EQ(attributes(passive, IB_QPS_INIT, initial_mask).qp_access_flags, all_access);
    expect_receiving(active, {0x101181, 0x515253, 0xb1b2b3, 0});
    expect_receiving(passive, {0x129181, 0xa1a2a3, 0x616263, 7});
    expect_sending(active, {0x12e01, 0x616263, 7, 6, 3});
    expect_sending(passive, {0x10201, 0xb1b2b3, 0, 0, 0});

    const ib_cm_id gone = *active;
    cm->destroy(active);
    expect_sent(*MUST(cm->hear(passive, IB_CM_REJ_RECEIVED)), captured::rep_rej, &gone, passive);
}

TEST(a_rejection_by_the_consumer)
{
    const auto cm = MUST(start_listening<Rxe>());
    cm->react([](ib_cm_id* id, const ib_cm_event& event) {
        char info[] = "hello";
        if (event.event == IB_CM_REQ_RECEIVED)
            EXPECT_EQ(ib_send_cm_rej(id, IB_CM_REJ_CONSUMER_DEFINED, info, 5, data, 148), 0);
        return 0;
    });
    ib_cm_id* active = MUST(cm->call(cm->request()));
    const Heard* heard = MUST(cm->hear(active, IB_CM_REJ_RECEIVED));
    const ib_cm_id untold{};
    expect_sent(*heard, captured::consumer_rej, &untold, active);
    EXPECT_EQ(heard->event.param.rej_rcvd.reason, IB_CM_REJ_CONSUMER_DEFINED);
    EXPECT_EQ(heard->event.param.rej_rcvd.ari_length, 5);
    EXPECT_EQ(active->state, IB_CM_IDLE);
}

TEST(a_caller_that_goes_away_rejects_with_its_guid)
{
    const auto cm = MUST(start_listening<Rxe>());
    const auto [active, passive] = MUST(cm->offer(cm->request()));
    const ib_cm_id gone = *active;
    cm->destroy(active);
    expect_sent(*MUST(cm->hear(passive, IB_CM_REJ_RECEIVED)), captured::timeout_rej, &gone,
                nullptr);
    ib_cm_rep_param reply = cm->reply();
    EXPECT_EQ(ib_send_cm_rep(passive, &reply), -EINVAL);
}

TEST(a_service_look_up)
{
    const auto cm = MUST(start_listening<Rxe>());
    ib_cm_id* active = MUST(cm->create());
    ib_cm_sidr_req_param question = cm->look_up();
    ASSERT_EQ(ib_send_cm_sidr_req(active, &question), 0);
    const Heard* heard = MUST(cm->hear(nullptr, IB_CM_SIDR_REQ_RECEIVED));
    expect_sent(*heard, captured::sidr_req, active, nullptr);
    EXPECT_EQ(heard->event.param.sidr_req_rcvd.service_id, service);
    EXPECT_EQ(heard->event.param.sidr_req_rcvd.pkey, 0xffff);

    ib_cm_sidr_rep_param answer{0x515253, 0x91929394, IB_SIDR_NO_QP, "hello",
                                5,        data,       136,           {0x717273, 0x81828384}};
    ASSERT_EQ(ib_send_cm_sidr_rep(heard->id, &answer), 0);
    heard = MUST(cm->hear(active, IB_CM_SIDR_REP_RECEIVED));
    // We send the two things that Linux leaves out.
    Mad expected = captured::sidr_rep;
    expected.as<wire::ServiceReply>().info_length = 5;
    expected.as<wire::ServiceReply>().vendor_high = 0x7172;
    expect_sent(*heard, expected, active, nullptr);
    const ib_cm_sidr_rep_event_param& got = heard->event.param.sidr_rep_rcvd;
    EXPECT(got.status == IB_SIDR_NO_QP && got.qpn == 0x515253 && got.qkey == 0x91929394);
    EXPECT_EQ(got.info_len, 5);
}

TEST(calls_that_make_no_sense_are_refused)
{
    const auto cm = MUST(start_listening<Rxe>());
    ib_cm_id* idle = MUST(cm->create());
    ib_cm_rep_param reply = cm->reply();
    ib_qp_attr attributes{};
    int mask = 0;
    EXPECT_EQ(ib_send_cm_rep(idle, &reply), -EINVAL);
    EXPECT_EQ(ib_send_cm_rtu(idle, nullptr, 0), -EINVAL);
    EXPECT_EQ(ib_send_cm_dreq(idle, nullptr, 0), -EINVAL);
    EXPECT_EQ(ib_cm_notify(idle, IB_EVENT_COMM_EST), -EINVAL);
    EXPECT_EQ(ib_cm_init_qp_attr(idle, &attributes, &mask), -EINVAL);

    ib_cm_req_param request = cm->request();
    request.qp_type = IB_QPT_UD;
    EXPECT_EQ(cm->call(request), -EINVAL);
    request = cm->request();
    ++request.private_data_len;
    EXPECT_EQ(cm->call(request), -EINVAL);

    request = cm->request();
    const auto [active, passive] = MUST(cm->accept(request));
    EXPECT_EQ(ib_send_cm_req(active, &request), -EINVAL);
    EXPECT_EQ(ib_cm_listen(active, service + 1), -EINVAL);
    EXPECT_EQ(ib_send_cm_rtu(active, data, 225), -EINVAL);
    EXPECT_EQ(ib_send_cm_rtu(active, nullptr, 225), 0);
    MUST(cm->hear(passive, IB_CM_RTU_RECEIVED));
}

SUITE("ib_cm_messages");
