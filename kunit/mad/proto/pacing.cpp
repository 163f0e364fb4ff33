// SPDX-License-Identifier: GPL-2.0
/// The window, the round-trip estimate and the budget for early retries.
#include "kernel/memory.hpp"
#include "kunit/test.hpp"
#include "mad/proto/flood.hpp"

using namespace cmxx;
using namespace cmxx::proto;

namespace {

constexpr u32 window = Pacer::largest_window;
constexpr Patience patience{4608 * millisecond, 15};

struct Peer {
    /// Returns how many left at once.
    u32 start(u32 count, Exchange::Kind kind = Exchange::Kind::request)
    {
        u32 sent = 0;
        while (count--)
            sent += exchanges[started++].start(kind, patience, pacer, now);
        return sent;
    }

    u32 launch()
    {
        u32 sent = 0;
        while (Exchange* next = pacer.admit())
            sent += next->launch(pacer, now);
        return sent;
    }

    /// Returns the number of retries.
    u32 pass(Micros time)
    {
        u32 retries = 0;
        for (const Micros end = now + time; now < end;) {
            now += millisecond;
            for (Exchange& exchange : std::span(exchanges).first(started))
                if (exchange.deadline() <= now)
                    retries += exchange.poll(pacer, now) == Exchange::Due::resend;
        }
        return retries;
    }

    void answer(size_t index) { exchanges[index].finish(pacer, now); }

    void converse(u32 count, Micros round_trip)
    {
        for (; count; --count) {
            start(1);
            now += round_trip;
            answer(--started);
        }
    }

    Micros now = 1000 * second;
    Pacer pacer{1};
    std::array<Exchange, 4 * size_t{window}> exchanges;
    size_t started = 0;
};

} // namespace

TEST(requests_past_the_window_wait_in_order_and_replies_do_not)
{
    const auto peer = MUST(Box<Peer>::make(GFP_KERNEL));
    EXPECT_EQ(peer->start(window + 3), window);
    EXPECT_EQ(peer->start(1, Exchange::Kind::reply), 1);
    EXPECT_EQ(peer->launch(), 0);
    peer->exchanges[window].cancel(peer->pacer);
    peer->answer(0);
    EXPECT_EQ(peer->start(1), 0);
    EXPECT_EQ(peer->launch(), 1);
    EXPECT(peer->exchanges[window + 1].sent() && !peer->exchanges[window + 2].sent());
}

TEST(a_silent_peer_holds_the_window_only_briefly)
{
    const auto peer = MUST(Box<Peer>::make(GFP_KERNEL));
    peer->start(3 * window);
    peer->pass(Pacer::longest_hold - millisecond);
    EXPECT_EQ(peer->launch(), 0);
    peer->pass(millisecond);
    EXPECT_EQ(peer->launch(), window);
}

TEST(a_peer_that_works_through_its_queue_is_neither_hurried_nor_flooded)
{
    const auto peer = MUST(Box<Peer>::make(GFP_KERNEL));
    peer->start(2 * window);
    for (u32 index = 0; index < window; ++index) {
        ASSERT_EQ(peer->pass(10 * millisecond), 0);
        peer->answer(index);
        ASSERT_EQ(peer->launch(), 1);
    }
}

TEST(losses_halve_the_window_once_and_answers_restore_it)
{
    const auto peer = MUST(Box<Peer>::make(GFP_KERNEL));
    peer->start(10);
    peer->answer(9);
    peer->pass(Pacer::longest_hold);
    EXPECT_EQ(peer->pacer.window(), window / 2);
    peer->converse(20 * window, millisecond);
    EXPECT_EQ(peer->pacer.window(), window);
}

TEST(the_first_retry_follows_the_round_trip)
{
    for (const Micros round_trip : {Micros{0}, 200 * millisecond, 3 * second}) {
        const auto peer = MUST(Box<Peer>::make(GFP_KERNEL));
        EXPECT_EQ(peer->pacer.retry_interval(), Pacer::first_retry);
        peer->converse(40, round_trip);
        const Micros interval = min(round_trip + Pacer::least_retry, Pacer::longest_retry);
        EXPECT_EQ(peer->pacer.retry_interval(), interval);
    }
}

TEST(retries_of_requests_that_were_lost_together_are_spread_out)
{
    const auto peer = MUST(Box<Peer>::make(GFP_KERNEL));
    peer->start(100);
    EXPECT_EQ(peer->pass(Pacer::first_retry - millisecond), 0);
    const u32 early = peer->pass(Pacer::first_retry / 4);
    EXPECT(early > 25 && early < 75);
    EXPECT_EQ(early + peer->pass(Pacer::first_retry / 2), 100);
}

TEST(a_look_up_is_not_repeated_in_haste)
{
    const auto peer = MUST(Box<Peer>::make(GFP_KERNEL));
    peer->start(1, Exchange::Kind::unrepeatable_request);
    EXPECT_EQ(peer->pass(Pacer::least_unrepeatable_retry - millisecond), 0);
    EXPECT_EQ(peer->pass(Pacer::least_unrepeatable_retry), 1);
}

TEST(early_retries_have_a_budget_but_none_is_later_than_a_fixed_timers)
{
    const auto peer = MUST(Box<Peer>::make(GFP_KERNEL));
    constexpr u32 count = 4 * window;
    peer->start(count, Exchange::Kind::reply);
    const u32 in_a_second = peer->pass(second);
    EXPECT(in_a_second >= Pacer::most_probes);
    EXPECT(in_a_second <= Pacer::most_probes + second / Pacer::probe_interval);
    EXPECT(in_a_second + peer->pass(patience.timeout - second) >= count);
}

TEST(most_retries_come_within_ten_seconds)
{
    const auto peer = MUST(Box<Peer>::make(GFP_KERNEL));
    peer->converse(1, 0);
    peer->start(1);
    const u32 retries = peer->pass(10 * second);
    EXPECT(retries >= 9 && retries <= 11);
}

TEST(a_window_at_a_time_is_no_flood)
{
    FloodGauge gauge;
    Micros now = second;
    for (u32 count = 1; count <= 10 * window; ++count) {
        gauge.on_request(now);
        EXPECT(!gauge.is_flooded(now));
        now += count % window ? 0 : FloodGauge::period;
    }
    for (u32 count = 0; count <= window; ++count)
        gauge.on_request(now);
    EXPECT(gauge.is_flooded(now + FloodGauge::memory - 1));
    EXPECT(!gauge.is_flooded(now + FloodGauge::memory));
}

SUITE("proto_pacing");
