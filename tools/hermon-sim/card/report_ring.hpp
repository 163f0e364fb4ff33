// SPDX-License-Identifier: GPL-2.0
/// The ring under an event queue or a completion queue: the card writes it, the driver reads.
#pragma once

#include "card/icm.hpp"
#include "hw/prm/completion.hpp"

namespace cmxx::sim {

class ReportRing {
public:
    /// Marks every entry as unwritten, which drivers leave to the firmware.
    ReportRing(const Buffer& buffer, unsigned log_entries, u32 producer);

    /// Both kinds of entry have their owner bit in the same place.
    template <class Entry> void push(Entry entry)
    {
        static_assert(sizeof entry == entry_size);
        entry.owner = prm::owner_bit(producer_, log_entries_);
        write(bytes_at(&entry, sizeof entry));
    }

    u32 size() const { return 1U << log_entries_; }
    u32 producer() const { return producer_; }
    u32 unread(u32 consumer) const { return (producer_ - consumer) & prm::mask24; }

private:
    static constexpr u64 entry_size = 32;

    void write(Bytes entry);
    void blank(u32 first, u32 end, bool owner) const;

    Buffer buffer_;
    unsigned log_entries_;
    u32 producer_;
};

/// The status that a ring is left in when a write to it is refused.
prm::RingStatus ring_status_after(const Refusal& refusal);

} // namespace cmxx::sim
