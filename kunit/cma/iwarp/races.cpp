// SPDX-License-Identifier: GPL-2.0
/// Destroying an id while its driver or its handler is busy.
#include "kunit/cma/iwarp/fakes.hpp"

namespace cmxx::test {
namespace {

/// With the handler stuck, checks that destroying `id` waits for it.
void expect_destroy_waits(Bench& bench, OwnedId& id)
{
    EXPECT(bench.consumer.is_stuck());
    const Thread destroyer([&] {
        id.destroy();
        EXPECT_EQ(bench.consumer.handled.load(), bench.consumer.begun.load());
    });
    let_work_run();
    EXPECT(!destroyer.finished());
    bench.consumer.paused.store(false);
}

void dawdle(Random& random)
{
    if (random.below(4) == 0)
        msleep(1);
}

} // namespace

TEST(destroy_waits_for_the_handler_and_drops_what_is_queued)
{
    auto bench = MUST(Bench::make());
    OwnedId id(bench->connecting());
    bench->consumer.paused.store(true);
    bench->driver.raise(id, IW_CM_EVENT_CONNECT_REPLY);
    bench->driver.raise(id, IW_CM_EVENT_CLOSE);
    expect_destroy_waits(*bench, id);
    EXPECT(bench->consumer.has_handled(1));
}

TEST(a_handlers_error_during_destroy_does_not_destroy_twice)
{
    auto bench = MUST(Bench::make());
    OwnedId id(bench->connecting());
    bench->consumer.reaction = [](iw_cm_id*, const iw_cm_event&) { return -ECONNABORTED; };
    bench->consumer.paused.store(true);
    bench->driver.raise(id, IW_CM_EVENT_CONNECT_REPLY);
    expect_destroy_waits(*bench, id);
    EXPECT_EQ(bench->driver.abrupt_closes.load(), 1);
}

TEST(destroying_a_listener_rejects_the_requests_that_wait)
{
    auto bench = MUST(Bench::make());
    OwnedId listener(bench->listening());
    bench->consumer.paused.store(true);
    for (u16 tag = 1; tag <= 3; ++tag)
        bench->driver.request(listener, tag);
    expect_destroy_waits(*bench, listener);
    EXPECT_EQ(bench->driver.rejects.load(), 2);
    ASSERT(bench->consumer.has_handled(1));
    const OwnedId survivor(bench->consumer.seen[0].id);
}

TEST(destroying_a_request_waits_for_its_own_announcement)
{
    static constinit Atomic<iw_cm_id*> announced;
    auto bench = MUST(Bench::make());
    const OwnedId listener(bench->listening());
    announced.store(nullptr);
    listener->cm_handler = [](iw_cm_id* id, iw_cm_event* event) {
        announced.store(id);
        return FakeConsumer::handle(id, event);
    };
    bench->consumer.paused.store(true);
    bench->driver.request(listener);
    ASSERT(bench->consumer.is_stuck());
    OwnedId id(announced.load());
    expect_destroy_waits(*bench, id);
    EXPECT_EQ(bench->driver.rejects.load(), 1);
}

TEST(a_stuck_handler_holds_up_no_other_id)
{
    auto slow = MUST(Bench::make());
    auto quick = MUST(Bench::make());
    const OwnedId stuck(slow->connecting());
    slow->consumer.paused.store(true);
    slow->driver.raise(stuck, IW_CM_EVENT_CONNECT_REPLY);
    EXPECT(slow->consumer.is_stuck());

    OwnedId(quick->established()).destroy();
    EXPECT_EQ(slow->consumer.handled.load(), 0);
    slow->consumer.paused.store(false);
}

TEST(destroy_leaves_a_silent_peer_to_the_driver)
{
    for (const int status : {0, -ETIMEDOUT}) {
        auto bench = MUST(Bench::make());
        iw_cm_id* id = bench->connecting();
        iw_destroy_cm_id(id);
        EXPECT_EQ(bench->driver.qp_holds.load(), 1);
        EXPECT_EQ(count_device_users(&bench->driver.device), 2);

        bench->driver.raise(id, IW_CM_EVENT_CONNECT_REPLY, status);
        EXPECT(eventually([&] { return bench->driver.qp_holds.load() == 0; }));
        EXPECT_EQ(bench->driver.abrupt_closes.load(), status == 0);
        EXPECT(bench->consumer.has_handled(0));
    }
}

TEST(random_events_race_with_disconnect_and_destroy)
{
    for (u64 seed = 0; seed < 100; ++seed) {
        const Note note("seed", seed);
        auto bench = MUST(Bench::make());
        bench->consumer.reaction = [](iw_cm_id*, const iw_cm_event& event) {
            if (event.status)
                msleep(1);
            return 0;
        };
        iw_cm_id* id = bench->connecting();
        int at_destroy = 0;
        {
            const Thread driver([&] {
                Random random(seed);
                for (int i = 0; i < 5; ++i) {
                    const u32 type = IW_CM_EVENT_CONNECT_REPLY + random.below(4);
                    bench->driver.raise(id, static_cast<iw_cm_event_type>(type),
                                        random.below(3) ? 0 : -ECONNRESET);
                    dawdle(random);
                }
                bench->driver.raise(id, IW_CM_EVENT_CLOSE);
            });
            Random random(~seed);
            dawdle(random);
            if (random.below(2))
                EXPECT_EQ(iw_cm_disconnect(id, random.below(2)), 0);
            dawdle(random);
            iw_destroy_cm_id(id);
            at_destroy = bench->consumer.handled.load();
        }
        EXPECT(eventually([&] { return bench->driver.qp_holds.load() == 0; }));
        EXPECT_EQ(bench->consumer.begun.load(), at_destroy);
        EXPECT(bench->driver.graceful_closes.load() + bench->driver.abrupt_closes.load() <= 1);
        ASSERT(at_destroy <= 2);
        for (int i = 0; i < at_destroy; ++i)
            EXPECT_EQ(bench->consumer.seen[i].event.event,
                      i == 0 ? IW_CM_EVENT_CONNECT_REPLY : IW_CM_EVENT_CLOSE);
    }
}

TEST(every_request_taken_from_a_dying_listener_is_answered)
{
    for (u64 seed = 0; seed < 30; ++seed) {
        const Note note("seed", seed);
        auto bench = MUST(Bench::make());
        bench->consumer.reaction = [](iw_cm_id*, const iw_cm_event&) {
            msleep(1);
            return -ECONNABORTED;
        };
        iw_cm_id* listener = bench->listening();
        int taken = 0;
        int answered = 0;
        {
            const Thread driver([&] {
                Random random(seed);
                for (int i = 0; i < 12; ++i) {
                    taken += bench->driver.request(listener) == 0;
                    dawdle(random);
                }
            });
            msleep(Random(~seed).below(20));
            iw_destroy_cm_id(listener);
            answered = bench->driver.rejects.load();
        }
        EXPECT_EQ(answered, taken);
    }
}

SUITE("iw_cm_races");

} // namespace cmxx::test
