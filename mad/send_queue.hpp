// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "mad/allowance.hpp"

namespace cmxx::mad {

/// The packets that wait for a device. Those for one destination leave in order, and a destination
/// with only a few passes those that have many. `context[1]` of a packet is a digest of its own.
class SendQueue {
public:
    static constexpr u32 few = 64;

    explicit SendQueue(u64 secret) : destinations_(secret) {}

    u32 size() const { return size_; }

    u32 count_like(const ib_mad_send_buf& packet)
    {
        const Waiting& waiting = waiting_like(packet);
        return waiting.ahead + waiting.behind;
    }

    void push(ib_mad_send_buf& packet)
    {
        Waiting& waiting = waiting_like(packet);
        const bool passes = waiting.behind == 0 && waiting.ahead < few;
        ++(passes ? waiting.ahead : waiting.behind);
        (passes ? ahead_ : behind_).push(packet);
        ++size_;
    }

    ib_mad_send_buf& pop()
    {
        const bool passed = ahead_.first;
        ib_mad_send_buf& packet = (passed ? ahead_ : behind_).pop();
        Waiting& waiting = waiting_like(packet);
        --(passed ? waiting.ahead : waiting.behind);
        --size_;
        return packet;
    }

private:
    struct Line {
        void push(ib_mad_send_buf& packet)
        {
            (first ? last->next : first) = &packet;
            last = &packet;
        }

        ib_mad_send_buf& pop()
        {
            ib_mad_send_buf& packet = *first;
            // ib_core would post the whole chain.
            first = std::exchange(packet.next, nullptr);
            return packet;
        }

        ib_mad_send_buf* first = nullptr;
        ib_mad_send_buf* last = nullptr;
    };

    struct Waiting {
        u32 ahead = 0;
        u32 behind = 0;
    };

    Waiting& waiting_like(const ib_mad_send_buf& packet)
    {
        return destinations_[std::bit_cast<u64>(packet.context[1])];
    }

    Line ahead_;
    Line behind_;
    u32 size_ = 0;
    ForEachHost<Waiting> destinations_;
};

} // namespace cmxx::mad
