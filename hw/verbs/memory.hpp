// SPDX-License-Identifier: GPL-2.0
/// Memory whose pages the card finds in its translation table.
#pragma once

#include "hw/core/card.hpp"

namespace cmxx::hermon::verbs {

/// A range of the calling process's memory, pinned and listed in the largest pages that fit it.
class UserMemory : Pinned {
public:
    ~UserMemory() { ib_umem_release(pinned_); }

    /// Either both steps, or open_ring(). A failed pin() may be tried again.
    Result<> pin(ib_device* core, u64 address, u64 length, int access);
    /// The card will know the first byte as `iova`.
    Result<> list(ib_device* core, u64 length, u64 iova);
    Result<> open_ring(ib_device* core, u64 address, u64 length, int access);

    const PageList& pages() const { return pages_; }

private:
    ib_umem* pinned_ = nullptr;
    PageList pages_;
};

/// The rings and the doorbell record of a kernel queue. Each step notes its place in a context.
template <class Record> class KernelRings : Pinned {
public:
    Result<> open(Card& card, size_t size, auto& context)
    {
        TRY(rings.open(card.chip.device(), size));
        TRY(pages_.open(card.mtts, rings));
        pages_.describe(context.pages);
        return {};
    }

    Result<> open_record(Card& card, auto& context)
    {
        TRY(record.open(card.doorbell_records));
        context.doorbell_record = record.bus_address();
        return {};
    }

    DmaBuffer rings;
    DmaRecord<Record> record;

private:
    PageList pages_;
};

} // namespace cmxx::hermon::verbs
