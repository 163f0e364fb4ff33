// SPDX-License-Identifier: GPL-2.0
#include "mad/send_queue.hpp"

#include "kernel/array.hpp"
#include "kunit/test.hpp"

using namespace cmxx;
using namespace cmxx::test;
using mad::SendQueue;

TEST(a_quiet_destination_passes_a_busy_one_and_each_keeps_its_order)
{
    constexpr u32 many = 3 * SendQueue::few;
    const auto queue = MUST(Box<SendQueue>::make(GFP_KERNEL, 0x9e3779b97f4a7c15));
    Array<ib_mad_send_buf> packets;
    MUST(packets.open(many + 2));
    ib_mad_send_buf& quiet = packets[many + 1];
    quiet.context[1] = std::bit_cast<void*>(u64{1});

    for (u32 index = 0; index < many; ++index)
        queue->push(packets[index]);
    queue->push(quiet);
    EXPECT_EQ(queue->count_like(packets[0]), many);
    EXPECT_EQ(queue->count_like(quiet), 1);
    for (u32 index = 0; index <= many; ++index) {
        if (index == SendQueue::few) {
            ASSERT(&queue->pop() == &quiet);
            // The busy one has nothing ahead now, and still must not pass its own.
            queue->push(packets[many]);
        }
        ASSERT(&queue->pop() == &packets[index]);
    }
    EXPECT_EQ(queue->size(), 0);
}

SUITE("ib_cm_send_queue");
