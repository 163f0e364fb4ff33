// SPDX-License-Identifier: GPL-2.0
/// Listeners, handlers, lobbies and destruction, through rxe.
#include "kunit/mad/consumer.hpp"

using namespace cmxx;
using namespace cmxx::test;

namespace {

/// Holds up the handler of the first event of this kind until `released`.
void block_at(Consumer& cm, ib_cm_event_type kind)
{
    cm.react([&cm, kind](ib_cm_id*, const ib_cm_event& event) {
        if (event.event == kind && !cm.entered.exchange(true))
            EXPECT(eventually([&] { return cm.released.load(); }));
        return 0;
    });
}

void expect_destroy_to_wait(Consumer& cm, ib_cm_id* id)
{
    ASSERT(eventually([&] { return cm.entered.load(); }));
    const Thread destroyer([&] {
        cm.destroy(id);
        EXPECT(cm.released.load());
    });
    msleep(30);
    cm.released.store(true);
}

/// A prompt listener whose lobby has no places yet.
Result<ib_cm_id*> listen_with_lobby(ConsumerOn<Rxe>& cm)
{
    cm.lobby = cmxx_lobby_open();
    TRY(require(cm.lobby, ENOMEM));
    cm.react([&cm](ib_cm_id* id, const ib_cm_event& event) {
        return event.event == IB_CM_REQ_RECEIVED ? cmxx_lobby_enter(cm.lobby, id) : 0;
    });
    return cm.own(cmxx_ib_cm_listen_prompt(cm.device, Consumer::handler, service));
}

Result<ib_cm_id*> park_one(Consumer& cm)
{
    const u32 before = cm.count(IB_CM_REQ_RECEIVED);
    ib_cm_id* active = TRY(cm.call(cm.request()));
    TRY(require(eventually([&] { return cm.count(IB_CM_REQ_RECEIVED) > before; }), ETIMEDOUT));
    return active;
}

void expect_admission(Consumer& cm, const ib_cm_id* active)
{
    EXPECT_EQ(MUST(cm.hear(nullptr, IB_CM_REQ_RECEIVED))->id->remote_id, active->local_id);
}

} // namespace

TEST(a_shared_listener_lasts_until_its_last_user_goes)
{
    const auto cm = MUST(start<Rxe>());
    const auto insert = [&](ib_cm_handler handler) {
        return cm->own(ib_cm_insert_listen(cm->device, handler, service));
    };
    ib_cm_id* shared = MUST(insert(Consumer::handler));
    EXPECT_EQ(MUST(insert(Consumer::handler)), shared);
    EXPECT_EQ(insert([](auto...) { return 0; }), -EINVAL);
    EXPECT_EQ(cm->listen(), -EBUSY);
    cm->destroy(shared);
    MUST(cm->offer(cm->request()));
    cm->destroy(shared);
    MUST(cm->hear(MUST(cm->call(cm->request())), IB_CM_REJ_RECEIVED));

    MUST(cm->listen());
    EXPECT_EQ(insert(Consumer::handler), -EINVAL);
}

TEST(the_manager_assigns_service_ids)
{
    const auto cm = MUST(start<Rxe>());
    constexpr u64 assign = network_order(0x02ULL << 56);
    ib_cm_id* first = MUST(cm->create());
    ib_cm_id* second = MUST(cm->create());
    EXPECT_EQ(ib_cm_listen(first, assign | network_order(1ULL)), -EINVAL);
    ASSERT_EQ(ib_cm_listen(first, assign), 0);
    ASSERT_EQ(ib_cm_listen(second, assign), 0);
    EXPECT(first->service_id != second->service_id);
    ib_cm_req_param request = cm->request();
    request.service_id = second->service_id;
    MUST(cm->offer(request));
}

TEST(a_notification_from_atomic_context_establishes)
{
    const auto cm = MUST(start_listening<Rxe>());
    const auto [active, passive] = MUST(cm->accept(cm->request()));
    cmxx_ib_cm_set_prompt(passive);
    SpinLock atomic(lock_class<"test.atomic">);
    {
        const auto guard = atomic.lock();
        EXPECT_EQ(ib_cm_notify(passive, IB_EVENT_COMM_EST), 0);
        EXPECT_EQ(ib_cm_notify(passive, IB_EVENT_COMM_EST), -EISCONN);
        EXPECT_EQ(ib_cm_notify(passive, IB_EVENT_QP_FATAL), -EINVAL);
    }
    EXPECT(MUST(cm->hear(passive, IB_CM_USER_ESTABLISHED))->may_block);
    ASSERT_EQ(ib_send_cm_rtu(active, nullptr, 0), 0);
    ASSERT_EQ(ib_send_cm_dreq(active, nullptr, 0), 0);
    MUST(cm->hear(passive, IB_CM_DREQ_RECEIVED));
}

TEST(a_handler_that_refuses_destroys_the_id)
{
    const auto cm = MUST(start_listening<Rxe>());
    cm->react([&room = cm->room](ib_cm_id*, const ib_cm_event& event) {
        return static_cast<int>(event.event) == room.load() ? -EINVAL : 0;
    });
    cm->room.store(IB_CM_REQ_RECEIVED);
    const Heard* heard = MUST(cm->hear(MUST(cm->call(cm->request())), IB_CM_REJ_RECEIVED));
    EXPECT_EQ(heard->event.param.rej_rcvd.reason, IB_CM_REJ_CONSUMER_DEFINED);
    cm->room.store(IB_CM_REP_RECEIVED);
    MUST(cm->hear(MUST(cm->accept(cm->request())).passive, IB_CM_REJ_RECEIVED));
    cm->room.store(IB_CM_RTU_RECEIVED);
    MUST(cm->hear(MUST(cm->connect(cm->request())).active, IB_CM_DREQ_RECEIVED));
}

TEST(a_handler_that_is_out_of_memory_is_offered_the_retry)
{
    const auto cm = MUST(start_listening<Rxe>());
    cm->react([&cm = *cm](ib_cm_id*, const ib_cm_event& event) {
        if (event.event != IB_CM_REQ_RECEIVED || cm.entered.exchange(true))
            return 0;
        // Not even an MRA may turn the drop into a rejection.
        EXPECT(eventually([&] { return cm.count(IB_CM_MRA_RECEIVED) > 0; }));
        return -ENOMEM;
    });
    MUST(cm->connect(cm->request()));
    EXPECT_EQ(cm->count(IB_CM_REQ_RECEIVED), 2);
    EXPECT_EQ(cm->counter("cm_tx_msgs/rej"), 0);
}

TEST(events_wait_their_turn_behind_a_handler)
{
    const auto cm = MUST(start_listening<Rxe>());
    const auto [active, passive] = MUST(cm->accept(cm->request()));
    block_at(*cm, IB_CM_RTU_RECEIVED);
    ASSERT_EQ(ib_send_cm_rtu(active, nullptr, 0), 0);
    ASSERT_EQ(ib_send_cm_dreq(active, nullptr, 0), 0);
    ASSERT(cm->counts("cm_rx_msgs/dreq", 1));
    // Other ids carry on.
    MUST(cm->accept(cm->request()));
    EXPECT_EQ(cm->count(IB_CM_DREQ_RECEIVED), 0);
    cm->released.store(true);
    MUST(cm->hear(passive, IB_CM_RTU_RECEIVED));
    MUST(cm->hear(passive, IB_CM_DREQ_RECEIVED));
}

TEST(destroy_waits_for_the_handler_and_drops_what_is_queued)
{
    const auto cm = MUST(start_listening<Rxe>());
    const auto [active, passive] = MUST(cm->accept(cm->request()));
    block_at(*cm, IB_CM_RTU_RECEIVED);
    ASSERT_EQ(ib_send_cm_rtu(active, nullptr, 0), 0);
    ASSERT_EQ(ib_send_cm_dreq(active, nullptr, 0), 0);
    ASSERT(eventually([&] { return passive->state == IB_CM_DREQ_RCVD; }));
    expect_destroy_to_wait(*cm, passive);
    MUST(cm->hear(active, IB_CM_DREP_RECEIVED));
    EXPECT_EQ(cm->count(IB_CM_DREQ_RECEIVED), 0);
}

TEST(a_listeners_destroy_waits_for_the_request_in_hand)
{
    const auto cm = MUST(start<Rxe>());
    ib_cm_id* listener = MUST(cm->listen());
    block_at(*cm, IB_CM_REQ_RECEIVED);
    MUST(cm->call(cm->request()));
    expect_destroy_to_wait(*cm, listener);
    EXPECT_EQ(MUST(cm->hear(nullptr, IB_CM_REQ_RECEIVED))->id->service_id, service);
}

TEST(no_event_follows_a_destroy_that_races_with_it)
{
    const auto cm = MUST(start_listening<Rxe>());
    // The passive ends run by themselves. An active end is alive while `room` holds its id.
    cm->react([&cm = *cm](ib_cm_id* id, const ib_cm_event& event) {
        if (id->context == &cm.room) {
            if (cmxx_ib_cm_may_block(id))
                msleep(1);
            EXPECT_EQ(static_cast<u32>(cm.room.load()), id->local_id);
            return ib_send_cm_rtu(id, nullptr, 0), 0;
        }
        ib_cm_rep_param reply = cm.reply();
        return event.event == IB_CM_REQ_RECEIVED   ? ib_send_cm_rep(id, &reply)
               : event.event == IB_CM_RTU_RECEIVED ? (ib_send_cm_dreq(id, nullptr, 0), 0)
                                                   : 0;
    });
    Random random(1);
    for (int round = 0; round < 120; ++round) {
        ib_cm_id* id = MUST(cm->create());
        id->context = &cm->room;
        if (random.below(2))
            cmxx_ib_cm_set_prompt(id);
        cm->room.store(static_cast<int>(id->local_id));
        ib_cm_req_param request = cm->request();
        ASSERT_EQ(ib_send_cm_req(id, &request), 0);
        const auto awaited = std::array{IB_CM_REQ_SENT, IB_CM_REP_RCVD, IB_CM_ESTABLISHED,
                                        IB_CM_DREQ_RCVD}[random.below(4)];
        ASSERT(eventually([&] { return id->state >= awaited; }));
        cm->destroy(id);
        cm->room.store(0);
    }
}

TEST(a_prompt_handler_runs_in_the_receive_callback_and_may_ask_to_block)
{
    const auto cm = MUST(start<Rxe>());
    MUST(cm->own(cmxx_ib_cm_listen_prompt(cm->device, Consumer::handler, service)));
    MUST(cm->call(cm->request()));
    EXPECT(!MUST(cm->hear(nullptr, IB_CM_REQ_RECEIVED))->may_block);

    cm->react([](ib_cm_id* id, const ib_cm_event& event) {
        const bool later = event.event == IB_CM_REQ_RECEIVED && !cmxx_ib_cm_may_block(id);
        return later ? int{CMXX_REQUEST_RETRY_BLOCKING} : 0;
    });
    ib_cm_id* active = MUST(cm->call(cm->request()));
    const Heard* heard = MUST(cm->hear(nullptr, IB_CM_REQ_RECEIVED));
    EXPECT(heard->may_block);
    EXPECT_EQ(heard->event.param.req_rcvd.remote_qpn, 0xa1a2a4);
    cm->destroy(active);
    EXPECT(MUST(cm->hear(heard->id, IB_CM_REJ_RECEIVED))->may_block);
}

TEST(a_lobby_admits_the_oldest_request_that_still_stands)
{
    const auto cm = MUST(start<Rxe>());
    MUST(listen_with_lobby(*cm));
    ib_cm_id* first = MUST(park_one(*cm));
    ib_cm_id* leaving = MUST(park_one(*cm));
    ib_cm_id* last = MUST(park_one(*cm));
    MUST(cm->hear(last, IB_CM_MRA_RECEIVED));
    cm->destroy(leaving);
    ASSERT(cm->counts("cm_rx_msgs/rej", 1));

    cmxx_lobby_resize(cm->lobby, 1);
    expect_admission(*cm, first);
    // A newcomer does not pass those that wait.
    ib_cm_id* newcomer = MUST(park_one(*cm));
    EXPECT_EQ(cmxx_lobby_enter(cm->lobby, nullptr), -EBUSY);
    for (const ib_cm_id* next : {last, newcomer}) {
        cmxx_lobby_leave(cm->lobby);
        expect_admission(*cm, next);
    }
    cmxx_lobby_leave(cm->lobby);
    EXPECT_EQ(cmxx_lobby_enter(cm->lobby, nullptr), 0);
}

TEST(room_that_appears_while_a_request_is_turned_away_is_not_lost)
{
    const auto cm = MUST(start<Rxe>());
    MUST(listen_with_lobby(*cm));
    cm->react([&cm = *cm](ib_cm_id* id, const ib_cm_event&) {
        const int verdict = cmxx_lobby_enter(cm.lobby, id);
        cmxx_lobby_resize(cm.lobby, 1);
        return verdict;
    });
    MUST(cm->offer(cm->request()));
}

TEST(closing_a_lobby_rejects_the_requests_of_a_listener_that_has_gone)
{
    const auto cm = MUST(start<Rxe>());
    ib_cm_id* listener = MUST(listen_with_lobby(*cm));
    const std::array parked{MUST(park_one(*cm)), MUST(park_one(*cm))};
    cm->destroy(listener);
    cmxx_lobby_close(std::exchange(cm->lobby, nullptr));
    for (ib_cm_id* active : parked)
        EXPECT_EQ(MUST(cm->hear(active, IB_CM_REJ_RECEIVED))->event.param.rej_rcvd.reason,
                  IB_CM_REJ_INVALID_SERVICE_ID);
}

SUITE("ib_cm_delivery");
