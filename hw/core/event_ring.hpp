// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "hw/prm/event.hpp"
#include "hw/prm/registers.hpp"

namespace cmxx::hermon {

/// The consumer's place in an event queue.
class EventRing {
public:
    /// The card counts an entry as unread until it is told otherwise, at least this often.
    static constexpr u32 report_interval = 64;

    EventRing() = default;
    explicit EventRing(unsigned log_entries) : log_entries_(log_entries) {}

    u32 entries() const { return 1U << log_entries_; }
    /// How many events may be waiting at once.
    u32 capacity() const { return entries() - 2 * report_interval; }

    /// Of the next entry, in bytes.
    size_t offset() const { return (consumed_ & (entries() - 1)) * sizeof(prm::Eqe); }
    bool is_written(const prm::Eqe& next) const
    {
        return prm::is_written(next.owner, consumed_, log_entries_);
    }

    /// Returns whether a report is due.
    bool advance() { return ++consumed_ % report_interval == 0; }

    /// If the card has written over unread entries, skips all that it wrote and returns true.
    bool catch_up(u32 producer_counter)
    {
        const u32 unread = (producer_counter - consumed_) & prm::mask24;
        if (unread <= entries())
            return false;
        consumed_ += unread;
        return true;
    }

    prm::EqDoorbell report(bool arm) const
    {
        prm::EqDoorbell doorbell{};
        doorbell.arm = arm;
        doorbell.consumer_counter = consumed_;
        return doorbell;
    }

private:
    unsigned log_entries_ = 0;
    u32 consumed_ = 0;
};

} // namespace cmxx::hermon
