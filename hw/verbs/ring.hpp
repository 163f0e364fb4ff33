// SPDX-License-Identifier: GPL-2.0
/// The arithmetic of work queues and completion queues.
#pragma once

#include "hw/prm/completion.hpp"
#include "hw/prm/qp.hpp"

namespace cmxx::hermon::verbs {

/// The logarithm of the least power of two that is no smaller than `count`.
constexpr u8 log_to_hold(u32 count)
{
    return count > 1 ? std::bit_width(count - 1) : 0;
}

/// A ring of 2^log_entries entries of 2^log_stride bytes, addressed by free-running counters.
struct RingShape {
    constexpr u32 entries() const { return 1U << log_entries; }
    constexpr u32 stride() const { return 1U << log_stride; }
    constexpr size_t bytes() const { return size_t{entries()} << log_stride; }
    constexpr u32 index(u32 counter) const { return counter & (entries() - 1); }

    u8 log_entries = 0;
    u8 log_stride = 0;
};

/// A send WQE has at least one whole block of those that the card prefetches.
inline constexpr u8 log_send_block = 6;
inline constexpr u32 send_block = 1U << log_send_block;

/// The WQEs of a send ring that stay empty, so that the card prefetches none of the last lap.
constexpr u32 send_headroom(u8 log_stride)
{
    return (prm::send_prefetch_bytes >> log_stride) + 1;
}

constexpr RingShape send_ring_for(u32 requests, u32 wqe_bytes)
{
    const u8 log_stride = max(log_to_hold(wqe_bytes), log_send_block);
    return {log_to_hold(max(requests, 1) + send_headroom(log_stride)), log_stride};
}

constexpr RingShape receive_ring_for(u32 requests, u32 segments)
{
    return {log_to_hold(requests), log_to_hold(max(segments, 1) * sizeof(prm::DataSegment))};
}

/// One WQE always stays on the free list, for the others to be linked to when they return.
constexpr RingShape shared_ring_for(u32 requests, u32 segments)
{
    return {log_to_hold(requests + 1),
            log_to_hold(sizeof(prm::SrqLinkSegment) + max(segments, 1) * sizeof(prm::DataSegment))};
}

/// One entry more leaves room for the marker of a resize.
constexpr RingShape completion_ring_for(u32 completions)
{
    return {log_to_hold(completions + 1), log_to_hold(sizeof(prm::Cqe))};
}

/// How the rings of a QP share its buffer.
struct QpShape {
    constexpr size_t receive_bytes() const { return has_receive ? receive.bytes() : 0; }
    constexpr size_t bytes() const { return send.bytes() + receive_bytes(); }
    constexpr bool receive_is_first() const { return receive.log_stride > send.log_stride; }
    constexpr size_t send_offset() const { return receive_is_first() ? receive_bytes() : 0; }
    constexpr size_t receive_offset() const { return receive_is_first() ? 0 : send.bytes(); }

    RingShape send;
    RingShape receive;
    bool has_receive = false;
};

/// The counter at or after `oldest` that a completion's 16 bits stand for.
constexpr u32 widen_counter(u32 oldest, u16 reported)
{
    return oldest + static_cast<u16>(reported - oldest);
}

/// Takes the completions that are `unwanted` out of those from `first` up to `end`, by moving older
/// ones over them. Returns the counter of the oldest that is left. `entry` maps counters to Cqes.
u32 remove_completions(u32 first, u32 end, const auto& entry, const auto& unwanted)
{
    u32 kept = end;
    for (u32 at = end; at-- != first;) {
        if (unwanted(entry(at)) || --kept == at)
            continue;
        // The owner bit belongs to the place, and must never read as the other lap's.
        prm::Cqe moved = entry(at);
        moved.owner = u8{entry(kept).owner};
        prm::overwrite(entry(kept), moved);
    }
    return kept;
}

} // namespace cmxx::hermon::verbs
