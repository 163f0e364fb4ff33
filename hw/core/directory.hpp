// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "hw/prm/event.hpp"
#include "kernel/array.hpp"

namespace cmxx::hermon {

/// A QP, CQ or SRQ, as events see it.
class EventSink {
public:
    /// In an interrupt handler. A CQ gets prm::EventType::completion too.
    virtual void on_event(prm::EventType type) = 0;
    /// For a CQ, in place of an event that may have been lost. Likewise with interrupts masked.
    virtual void on_lost_events() {}

protected:
    ~EventSink() = default;
};

/// Finds a queue by its number, without a lock. Its pages stay until it goes.
class Directory : Pinned {
public:
    ~Directory();

    Result<> open(u32 size);
    Result<> add(u32 number, EventSink& sink);
    void remove(u32 number);

    /// Null if there is none. The caller must know why the queue cannot go meanwhile.
    EventSink* find(u32 number) const
    {
        if (number / page_entries >= pages_.size())
            return nullptr;
        const Page* page = pages_[number / page_entries].load();
        return page ? (*page)[number % page_entries].load() : nullptr;
    }

private:
    static constexpr u32 page_entries = 512;
    using Page = std::array<Atomic<EventSink*>, page_entries>;

    Array<Atomic<Page*>> pages_;
};

} // namespace cmxx::hermon
