// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "card/packets.hpp"

namespace cmxx::sim {

/// Whether `psn` is in the half of the sequence space before `other`.
constexpr bool precedes(u32 psn, u32 other)
{
    return (psn - other) >> 23 & 1;
}

/// What a reliable responder owes its peer. Reads are served as the link has room, so that a long
/// one takes no memory.
class Replies : Pinned {
public:
    struct Reply {
        u32 psn;
        Aeth aeth;
        /// What a read has yet to return.
        std::optional<KeyedRange> read{};
        std::optional<u64> original_value{};
        /// It answers a duplicate, so the peer may not be counting it as outstanding.
        bool is_repeat = false;
        bool begun = false;
    };

    explicit Replies(QueuePair& qp);

    /// Replaces replies at or after its PSN, which the peer is no longer waiting for.
    void add(const Reply& reply);
    /// Ends with a fatal NAK, which follows what is owed for earlier requests.
    void end_with(u32 psn, const Aeth& nak);
    /// Sends no more, unless a fatal NAK is still to go.
    void abandon();
    void resume();
    /// Reads and atomics not yet fully answered.
    size_t resources_in_use() const;

private:
    void work();
    /// True if that was its last packet.
    bool send_part(Reply& reply);

    QueuePair& qp_;
    std::vector<Reply> waiting_;
    bool is_ending_ = false;
    Timer work_;
};

} // namespace cmxx::sim
