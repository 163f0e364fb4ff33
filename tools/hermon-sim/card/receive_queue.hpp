// SPDX-License-Identifier: GPL-2.0
/// Receive WQEs, in the ring of one QP or in the list of a shared receive queue.
#pragma once

#include "card/scatter_list.hpp"
#include "hw/prm/qp.hpp"

namespace cmxx::sim {

class Hca;

struct ReceiveRequest {
    /// What its completion calls it.
    u16 index;
    ScatterList data;
};

/// A ring of WQEs, as a context describes it.
struct WqeRing {
    WqeRing(const Buffer& buffer, unsigned log_wqes, unsigned log_stride);

    u32 size() const { return 1U << log_wqes; }
    u64 offset_of(u32 counter) const { return u64{counter % size()} * stride; }

    Buffer buffer;
    unsigned log_wqes;
    u32 stride;
};

class ReceiveQueue {
public:
    ReceiveQueue(Hca& hca, const WqeRing& ring, u64 doorbell_record);

    /// How many are posted and not yet taken.
    u16 available() const;
    u16 consumed() const { return consumed_; }
    /// Nothing if none is posted.
    std::optional<ReceiveRequest> take(const Accessor& owner);
    /// Takes one without reading it, and returns its index.
    u16 discard() { return consumed_++; }

protected:
    ScatterList read_segments(const Accessor& owner, u32 index, u32 first_byte) const;

    Hca& hca_;
    WqeRing ring_;

private:
    u64 doorbell_record_;
    u16 consumed_ = 0;
};

class SharedReceiveQueue : ReceiveQueue, Pinned {
public:
    SharedReceiveQueue(Hca& hca, u32 number, const prm::SrqContext& context);

    /// The keys are checked against the SRQ's domain, not the QP's.
    std::optional<ReceiveRequest> take_for(Accessor qp);
    void arm(u64 limit);
    prm::SrqContext query() const;

private:
    u32 number_;
    prm::SrqContext context_;
    u16 head_ = 0;
};

} // namespace cmxx::sim
