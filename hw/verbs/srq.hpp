// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "hw/verbs/context.hpp"
#include "hw/verbs/memory.hpp"
#include "hw/verbs/work_ring.hpp"

namespace cmxx::hermon::verbs {

/// A shared receive queue. Its WQEs complete in any order, so the free ones form a list.
class SharedQueue final : public Extension<SharedQueue, ib_srq>, EventSink {
public:
    SharedQueue();
    ~SharedQueue();

    Result<> open(ib_srq_init_attr* wanted, ib_udata* user);
    Result<> modify(ib_srq_attr* wanted, ib_srq_attr_mask mask, ib_udata*);
    Result<> query(ib_srq_attr* attributes);
    u32 number() const { return number_.value(); }

    // For the kernel's.
    Result<> post(const ib_recv_wr* request, const ib_recv_wr** refused);
    /// Frees a WQE, and returns the id of its request.
    u64 retire(u16 index);

private:
    struct FreeList {
        u32 first = 0;
        u32 last = 0;
        u32 posted = 0;
    };

    void on_event(prm::EventType type) override;
    Result<> open_for_kernel(prm::SrqContext& context);
    Result<> open_for_user(prm::SrqContext& context, ib_udata& user);

    Card& card_;
    RingShape shape_;
    u32 max_segments_ = 0;
    ContextNumber number_;
    bool enabled_ = false;

    UserMemory user_ring_;
    UserRecord user_record_;

    KernelRings<prm::ReceiveDoorbellRecord> memory_;
    Wqes wqes_;
    Guarded<FreeList> free_{lock_class<"hermon.srq">};

    Subscription subscription_;
};

} // namespace cmxx::hermon::verbs
