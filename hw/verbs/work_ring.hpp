// SPDX-License-Identifier: GPL-2.0
/// The kernel's side of send and receive queues.
#pragma once

#include "base/list.hpp"
#include "hw/verbs/ring.hpp"
#include "kernel/dma.hpp"
#include "kernel/lock.hpp"

namespace cmxx::hermon::verbs {

/// The WQEs of a ring, and the consumer's name for the request in each.
class Wqes : Pinned {
public:
    Result<> open(const DmaBuffer& buffer, size_t offset, RingShape shape)
    {
        buffer_ = &buffer;
        offset_ = offset;
        shape_ = shape;
        return ids_.open(shape.entries());
    }

    const RingShape& shape() const { return shape_; }
    u64& id(u32 counter) { return ids_[shape_.index(counter)]; }

    template <class T = u8> T* at(u32 counter) const
    {
        return buffer_->at<T>(offset_ + (size_t{shape_.index(counter)} << shape_.log_stride));
    }

private:
    const DmaBuffer* buffer_ = nullptr;
    size_t offset_ = 0;
    RingShape shape_;
    Array<u64> ids_;
};

/// One of a QP's two. Posters move the head, under `lock`; pollers the tail, under the CQ's.
struct WorkRing : Wqes {
    WorkRing(ib_qp& qp, LockClass kind) : qp(qp), lock(kind) {}

    bool empty() const { return head.load() == tail.load(); }

    /// Frees that WQE and the unsignalled ones before it.
    u64 retire(u32 counter)
    {
        const u64 request = id(counter);
        tail.store(counter + 1);
        return request;
    }

    ib_qp& qp;
    SpinLock lock;
    u32 capacity = 0;
    u32 max_segments = 0;
    Atomic<u32> head;
    Atomic<u32> tail;
    ListHook on_cq;
};

inline prm::DataSegment data_segment(const ib_sge& piece)
{
    prm::DataSegment segment{};
    segment.byte_count = piece.length;
    segment.lkey = piece.lkey;
    segment.address = piece.addr;
    return segment;
}

/// Fills the `room` segments of a receive WQE, which are enough.
inline void write_scatter_list(prm::DataSegment* to, u32 room, const ib_recv_wr& request)
{
    const u32 count = request.num_sge;
    for (u32 i = 0; i < count; ++i)
        prm::overwrite(to[i], data_segment(request.sg_list[i]));
    if (count < room)
        prm::overwrite(to[count], data_segment({.lkey = prm::end_of_list_lkey}));
}

/// Hands the receive WQEs up to `counter` to the card.
inline void publish_receives(DmaRecord<prm::ReceiveDoorbellRecord>& record, u32 counter)
{
    prm::ReceiveDoorbellRecord now{};
    now.posted = counter;
    dma_wmb();
    record.store(now);
}

} // namespace cmxx::hermon::verbs
