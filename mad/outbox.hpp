// SPDX-License-Identifier: GPL-2.0
/// A port's way out. It decides when each packet goes to the device.
///
/// Each send wakes the device or its thread, and each arrival wakes the peer's program. While a
/// program works through a queue of events, one such round for many packets costs far less, so the
/// outbox can be corked.
#pragma once

#include "kernel/work.hpp"
#include "mad/counters.hpp"
#include "mad/peer.hpp"
#include "mad/proto/flood.hpp"
#include "mad/send_queue.hpp"

namespace cmxx::mad {

class Outbox : Pinned {
public:
    /// Whoever corked it need not come back: this is the most that a packet waits for that.
    static constexpr u64 longest_wait_us = 500;
    static constexpr u32 largest_batch = 64;
    /// A software device sends all that it has before it receives again, and a flood overruns its
    /// receive queue meanwhile. Sends and receives complete in one queue, so holding back until
    /// earlier sends have completed makes the two take turns.
    static constexpr u32 most_at_device = 64;
    static constexpr u32 most_at_device_in_flood = 4;
    /// One more for each so many that wait, so that an endless flood does not silence the port.
    static constexpr u32 queued_for_one_more = 256;
    /// Past these a packet counts as lost. Answers to strangers must not delay all the others.
    static constexpr u32 most_queued = 65536;
    static constexpr u32 most_queued_for_one = 16384;
    static constexpr u32 most_queued_before_stranger = 1024;

    explicit Outbox(Counters& counters);

    /// Packets for one destination leave in the order of these calls.
    void send(Envelope envelope, bool again, u32 most_before = most_queued);
    /// For each packet that the device has finished with.
    void on_sent();
    /// For each request that arrives, from the port's receive callback.
    void on_request();
    void cork();
    void flush();
    /// Afterwards it holds nothing back.
    void close();

private:
    struct Queue : SendQueue {
        Queue() : SendQueue(get_random_u64()) {}

        /// How many wait for the cork.
        u32 held = 0;
        u32 at_device = 0;
        bool closed = false;
    };

    void on_timer();
    void feed_device(Queue& queue);

    Counters& counters_;
    proto::FloodGauge arrivals_;
    /// Changes under the queue's lock.
    Atomic<bool> corked_;
    Guarded<Queue> queue_{lock_class<"ib_cm.outbox">};
    PreciseTimer timer_;
    work_struct overdue_{};
};

} // namespace cmxx::mad
