// SPDX-License-Identifier: GPL-2.0
/// The timers and the window at work, on a device that loses what it is told to.
#include "kunit/mad/consumer.hpp"
#include "mad/outbox.hpp"

using namespace cmxx;
using namespace cmxx::test;

constexpr u32 all = ~0U;

TEST(a_life_survives_the_loss_of_each_message)
{
    const auto cm = MUST(start_listening<FakeInfiniband>());
    // Timewait must outlast a retry, for the DREP to be repeated with its data.
    cm->path.packet_life_time = 20;
    for (const Attribute attribute :
         {Attribute::req, Attribute::rep, Attribute::rtu, Attribute::dreq, Attribute::drep})
        cm->lose(attribute, 1);
    const auto [active, passive] = MUST(cm->connect(cm->request()));
    ASSERT_EQ(ib_send_cm_dreq(active, data, 220), 0);
    EXPECT_EQ(private_data(MUST(cm->hear(passive, IB_CM_DREQ_RECEIVED))->mad),
              private_data(captured::dreq));
    ASSERT_EQ(ib_send_cm_drep(passive, data, 224), 0);
    cm->destroy(passive);
    EXPECT_EQ(private_data(MUST(cm->hear(active, IB_CM_DREP_RECEIVED))->mad),
              private_data(captured::drep));
    for (const char* name : {"cm_tx_retries/req", "cm_tx_retries/rep", "cm_tx_retries/rtu",
                             "cm_tx_retries/dreq", "cm_tx_retries/drep"})
        EXPECT(cm->counts(name, 1));
}

TEST(a_prepared_mra_answers_the_repeated_request)
{
    const auto cm = MUST(start_listening<FakeInfiniband>());
    cm->react([](ib_cm_id* id, const ib_cm_event& event) {
        if (event.event == IB_CM_REQ_RECEIVED)
            EXPECT_EQ(ib_prepare_cm_mra(id), 0);
        return 0;
    });
    const auto [active, passive] = MUST(cm->offer(cm->request()));
    EXPECT_EQ(MUST(cm->hear(active, IB_CM_MRA_RECEIVED))->event.param.mra_rcvd.service_timeout, 24);
    EXPECT_EQ(passive->state, IB_CM_MRA_REQ_SENT);
    EXPECT_EQ(ib_prepare_cm_mra(active), -EINVAL);
}

TEST(a_dreq_outlives_its_id)
{
    const auto cm = MUST(start_listening<FakeInfiniband>());
    const auto [active, passive] = MUST(cm->connect(cm->request()));
    cm->lose(Attribute::dreq, 2);
    cm->destroy(active);
    MUST(cm->hear(passive, IB_CM_DREQ_RECEIVED));
    EXPECT(cm->latest(Attribute::dreq).count >= 3);
}

TEST(a_lost_rejection_is_repeated_without_a_second_event)
{
    const auto cm = MUST(start_listening<FakeInfiniband>());
    const auto [active, passive] = MUST(cm->offer(cm->request()));
    cm->lose(Attribute::rej, 1);
    ASSERT_EQ(ib_send_cm_rej(passive, IB_CM_REJ_NO_QP, nullptr, 0, data, 148), 0);
    cm->destroy(passive);
    const Heard* heard = MUST(cm->hear(active, IB_CM_REJ_RECEIVED));
    EXPECT_EQ(heard->event.param.rej_rcvd.reason, IB_CM_REJ_NO_QP);
    EXPECT_EQ(private_data(heard->mad), private_data(captured::consumer_rej));
    EXPECT_EQ(cm->count(IB_CM_REQ_RECEIVED), 1);
}

TEST(silence_ends_in_an_error_after_the_advertised_retries)
{
    const auto cm = MUST(start_listening<FakeInfiniband>());
    ib_cm_req_param request = cm->request();
    request.remote_cm_response_timeout = 15;
    request.max_cm_retries = 2;
    cm->lose(Attribute::req, all);
    ib_cm_id* active = MUST(cm->call(request));
    EXPECT_EQ(MUST(cm->hear(active, IB_CM_REQ_ERROR))->event.param.send_status,
              IB_WC_RESP_TIMEOUT_ERR);
    EXPECT(cm->latest(Attribute::req).count <= 3);

    cm->lose(Attribute::req, 0);
    request = cm->request();
    ASSERT_EQ(ib_send_cm_req(active, &request), 0);
    MUST(cm->hear(nullptr, IB_CM_REQ_RECEIVED));
}

TEST(more_requests_than_the_window_holds_all_arrive)
{
    const auto cm = MUST(start_listening<FakeInfiniband>());
    constexpr u32 count = 3 * proto::Pacer::largest_window;
    for (u32 made = 0; made < count; ++made)
        MUST(cm->call(cm->request()));
    EXPECT(eventually([&] { return cm->count(IB_CM_REQ_RECEIVED) == count; }, 30'000));
}

TEST(sends_wait_for_a_busy_device)
{
    const auto cm = MUST(start_listening<FakeInfiniband>());
    constexpr u32 count = mad::Outbox::most_at_device + 20;
    cm->stall(true);
    for (u32 made = 0; made < count; ++made)
        EXPECT(bool{cm->call(cm->request())});
    EXPECT_EQ(cm->latest(Attribute::req).count, mad::Outbox::most_at_device);
    cm->stall(false);
    EXPECT(eventually([&] { return cm->count(IB_CM_REQ_RECEIVED) == count; }, 30'000));
}

TEST(a_device_goes_while_its_ids_retry_or_are_idle)
{
    const auto cm = MUST(start_listening<FakeInfiniband>());
    const Ends orphaned = MUST(cm->connect(cm->request()));
    const Ends connected = MUST(cm->connect(cm->request()));
    cm->lose(Attribute::dreq, all);
    cm->lose(Attribute::req, all);
    cm->destroy(orphaned.active);
    MUST(cm->call(cm->request()));
    cm->remove();

    const u32 sent = cm->latest(Attribute::dreq).count;
    ib_qp_attr attributes{};
    int mask = 0;
    EXPECT_EQ(ib_cm_init_qp_attr(connected.active, &attributes, &mask), -ENODEV);
    cm->destroy(connected.active);
    EXPECT_EQ(cm->latest(Attribute::dreq).count, sent);
}

SUITE("ib_cm_losses");
