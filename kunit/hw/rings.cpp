// SPDX-License-Identifier: GPL-2.0
#include "hw/core/event_ring.hpp"
#include "hw/verbs/ring.hpp"
#include "kernel/array.hpp"
#include "kunit/test.hpp"

using namespace cmxx;
using namespace cmxx::hermon;
using namespace cmxx::hermon::verbs;
using namespace cmxx::test;

TEST(events_are_read_once_and_in_order_lap_after_lap)
{
    Random random(1);
    // Chosen at run time, as in the driver: see prm::is_written().
    const unsigned log_entries = 8 + random.below(2);
    EventRing ring(log_entries);
    Array<prm::Eqe> entries;
    MUST(entries.open(ring.entries()));
    for (prm::Eqe& entry : entries)
        entry.owner = 1;

    u32 written = 0;
    u32 read = 0;
    u32 reported = 0;
    const auto write_one = [&] {
        EXPECT(written - reported < ring.entries());
        prm::Eqe& entry = entries[written % ring.entries()];
        entry.queue.number = written;
        entry.owner = written / ring.entries() % 2;
        ++written;
    };
    while (read < 20 * ring.entries()) {
        for (u32 burst = random.below(ring.capacity() + 1); burst; --burst)
            write_one();
        while (ring.is_written(entries[ring.offset() / sizeof(prm::Eqe)])) {
            ASSERT_EQ(entries[ring.offset() / sizeof(prm::Eqe)].queue.number, read++);
            // A CQ may be armed again, and fire, before the card hears that its event was read.
            if (random.below(4))
                write_one();
            if (ring.advance())
                reported = ring.report(false).consumer_counter;
        }
        ASSERT_EQ(read, written);
        reported = ring.report(true).consumer_counter;
        ASSERT_EQ(reported, read);
    }
}

TEST(only_a_reader_that_was_lapped_skips_ahead)
{
    EventRing ring(8);
    EXPECT(!ring.catch_up(0));
    EXPECT(!ring.catch_up(256));
    EXPECT(ring.catch_up(257));
    EXPECT_EQ(ring.offset(), sizeof(prm::Eqe));
    EXPECT(ring.catch_up(prm::mask24));
    EXPECT(!ring.catch_up(5));
    EXPECT_EQ(ring.report(false).consumer_counter, prm::mask24);
}

TEST(a_send_ring_keeps_the_prefetched_bytes_empty)
{
    for (const u32 requests : std::array{0, 1, 30, 31, 32, 1000}) {
        for (const u32 bytes : std::array{16, 64, 65, 1008}) {
            const RingShape ring = send_ring_for(requests, bytes);
            EXPECT(ring.stride() >= max(bytes, 64));
            EXPECT((ring.entries() - max(requests, 1)) * ring.stride() > prm::send_prefetch_bytes);
        }
    }
}

TEST(the_ring_with_the_larger_stride_comes_first)
{
    const QpShape send_first{{6, 6}, {3, 6}, true};
    EXPECT_EQ(send_first.send_offset(), 0);
    EXPECT_EQ(send_first.receive_offset(), 4096);
    const QpShape receive_first{{6, 6}, {3, 7}, true};
    EXPECT_EQ(receive_first.receive_offset(), 0);
    EXPECT_EQ(receive_first.send_offset(), 1024);
    EXPECT_EQ(receive_first.bytes(), 5120);
}

TEST(a_short_counter_is_widened_across_its_wrap)
{
    EXPECT_EQ(widen_counter(0x1fffe, 0xfffe), 0x1fffe);
    EXPECT_EQ(widen_counter(0x1fffe, 3), 0x20003);
    EXPECT_EQ(widen_counter(0xffffffff, 1), 1);
}

TEST(removing_completions_keeps_the_others_in_order)
{
    constexpr unsigned log_entries = 4;
    Random random(2);
    for (u32 round = 0; round < 500; ++round) {
        const Note note("round", round);
        std::array<prm::Cqe, 1 << log_entries> ring{};
        const auto entry = [&](u32 counter) -> prm::Cqe& { return ring[counter % ring.size()]; };
        const u32 first = random.below(64) - 32;
        const u32 end = first + random.below(ring.size() + 1);
        std::array<u32, ring.size()> wanted{};
        u32 count = 0;
        for (u32 at = first; at != end; ++at) {
            entry(at).qpn = random.below(2);
            entry(at).byte_count = at;
            entry(at).owner = prm::owner_bit(at, log_entries);
            if (entry(at).qpn == 0)
                wanted[count++] = at;
        }

        const u32 oldest =
            remove_completions(first, end, entry, [](const prm::Cqe& cqe) { return cqe.qpn == 1; });
        ASSERT_EQ(end - oldest, count);
        for (u32 index = 0; index < count; ++index) {
            EXPECT_EQ(entry(oldest + index).byte_count, wanted[index]);
            EXPECT(prm::is_written(entry(oldest + index).owner, oldest + index, log_entries));
        }
    }
}

SUITE("hermon_rings");
