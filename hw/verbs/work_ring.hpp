// SPDX-License-Identifier: GPL-2.0
/// The rings of the kernel's own queues.
#pragma once

#include "base/list.hpp"
#include "hw/verbs/ring.hpp"
#include "kernel/dma.hpp"
#include "kernel/lock.hpp"

namespace cmxx::hermon::verbs {

/// The entries of a ring, by counter. It keeps what makes finding one cheap.
class RingView : Pinned {
public:
    /// The ring is `offset` bytes into the buffer, at a multiple of its stride.
    Result<> open(const DmaBuffer& buffer, u32 offset, RingShape shape)
    {
        shape_ = shape;
        mask_ = shape.entries() - 1;
        offset_ = offset;
        TRY(pages_.open(buffer.size() / PAGE_SIZE));
        for (size_t page = 0; page < pages_.size(); ++page)
            pages_[page] = buffer.at(page * PAGE_SIZE);
        return {};
    }

    const RingShape& shape() const { return shape_; }
    u32 index(u32 counter) const { return counter & mask_; }

    template <class T = u8> T* at(u32 counter) const
    {
        const u32 place = offset_ + (index(counter) << shape_.log_stride);
        return reinterpret_cast<T*>(pages_[place / PAGE_SIZE] + place % PAGE_SIZE);
    }

private:
    Array<u8*> pages_;
    u32 mask_ = 0;
    u32 offset_ = 0;
    RingShape shape_;
};

/// A ring of WQEs, and the consumer's name for the request in each.
class Wqes : public RingView {
public:
    Result<> open(const DmaBuffer& buffer, u32 offset, RingShape shape)
    {
        TRY(RingView::open(buffer, offset, shape));
        return ids_.open(shape.entries());
    }

    u64& id(u32 counter) { return ids_[index(counter)]; }

private:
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
