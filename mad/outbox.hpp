// SPDX-License-Identifier: GPL-2.0
/// A port's way out, which can be corked so that packets leave together.
///
/// Each send wakes the device or its thread, and each arrival wakes the peer's program. While a
/// program works through a queue of events, one such round for many packets costs far less.
#pragma once

#include "kernel/work.hpp"
#include "mad/counters.hpp"
#include "mad/peer.hpp"

namespace cmxx::mad {

class Outbox : Pinned {
public:
    /// Whoever corked it need not come back: this is the most that a packet waits.
    static constexpr u64 longest_wait_us = 500;
    static constexpr u32 largest_batch = 64;

    explicit Outbox(Counters& counters);

    /// Packets leave in the order of these calls.
    void send(Envelope envelope, bool again);
    void cork();
    void flush();
    /// Afterwards it cannot be corked.
    void close();

private:
    struct Held {
        Envelope envelope;
        bool again = false;
    };

    struct Batch {
        std::array<Held, largest_batch> packets;
        u32 size = 0;
        bool closed = false;
    };

    void on_timer();
    void post(Envelope envelope, bool again);
    void post_all(Batch& batch);

    Counters& counters_;
    /// Changes under the batch's lock, and is cleared only once the batch has left.
    Atomic<bool> corked_;
    Guarded<Batch> batch_{lock_class<"ib_cm.outbox">};
    PreciseTimer timer_;
    work_struct overdue_{};
};

} // namespace cmxx::mad
