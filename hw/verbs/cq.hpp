// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "hw/verbs/context.hpp"
#include "hw/verbs/memory.hpp"
#include "hw/verbs/work_ring.hpp"
#include "kernel/memory.hpp"

namespace cmxx::hermon::verbs {

class Device;

/// A process polls and arms its own. For the kernel's, once the card has failed, the driver
/// completes every request as flushed, so that consumers see what a QP in error would show them.
class CompletionQueue final : public Extension<CompletionQueue, ib_cq>, EventSink {
public:
    CompletionQueue();
    ~CompletionQueue();

    Result<> open(const ib_cq_init_attr* wanted, ib_udata* user);
    Result<> resize(int completions, ib_udata* user);
    Result<> moderate(u16 count, u16 microseconds);
    u32 number() const { return number_.value(); }

    // The rest is for the kernel's.
    int poll(int most, ib_wc* out);
    Result<> arm(ib_cq_notify_flags flags);

    void attach(WorkRing& ring);
    void detach(WorkRing& ring);
    /// Forgets the requests and completions of a ring whose QP has been reset.
    void purge(WorkRing& ring, u32 qpn);

    void on_failure();
    /// There may be requests to flush. In any context.
    void notify_flush();

    ListHook on_device;

private:
    void on_event(prm::EventType type) override;
    void on_lost_events() override;
    void call_handler();
    Result<> open_for_kernel(prm::CqContext& context);
    Result<> open_for_user(prm::CqContext& context, ib_udata& user);
    Result<Box<UserMemory>> pin_ring(u64 address, RingShape shape, prm::CqContext& context);

    prm::Cqe& entry(u32 counter) const { return *entries_.at<prm::Cqe>(counter); }
    bool is_written(u32 counter) const;
    void consume_up_to(u32 counter);
    bool report(const prm::Cqe& entry, ib_wc& out);
    int flush(std::span<ib_wc> out);
    bool has_unreported();
    void run_flush_notice();

    Device& device_;
    Card& card_;
    RingShape shape_;
    ContextNumber number_;
    bool enabled_ = false;

    Mutex resizing_{lock_class<"hermon.resize">};
    Box<UserMemory> user_ring_;
    UserRecord user_record_;
    Atomic<bool> armed_by_process_; ///< for all that the driver knows, once it is open
    /// The doorbell record's arm word, and the count of events, at the last spare event.
    u32 spared_arm_ = 0;
    u32 spared_at_ = 0;

    KernelRings<prm::CqDoorbellRecord> memory_;
    RingView entries_;
    SpinLock lock_{lock_class<"hermon.cq">};
    Atomic<u32> consumer_;
    List<WorkRing, &WorkRing::on_cq> rings_;
    Atomic<u32> events_;
    Atomic<bool> armed_;
    work_struct flush_notice_;

    Subscription subscription_;
};

} // namespace cmxx::hermon::verbs
