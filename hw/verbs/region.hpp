// SPDX-License-Identifier: GPL-2.0
/// Memory regions and windows.
#pragma once

#include "hw/verbs/context.hpp"
#include "hw/verbs/memory.hpp"
#include "kernel/memory.hpp"

namespace cmxx::hermon::verbs {

/// ib_access_flags as prm::right.
constexpr u8 rights_of(int access)
{
    const auto grant = [access](int flag, u8 right) { return access & flag ? right : 0; };
    return prm::right::local_read | grant(IB_ACCESS_LOCAL_WRITE, prm::right::local_write) |
           grant(IB_ACCESS_REMOTE_READ, prm::right::remote_read) |
           grant(IB_ACCESS_REMOTE_WRITE, prm::right::remote_write) |
           grant(IB_ACCESS_REMOTE_ATOMIC, prm::right::atomic) |
           grant(IB_ACCESS_MW_BIND, prm::right::bind);
}

/// An entry of the protection table, and the key that names it.
class Key : Pinned {
public:
    ~Key() { ignore(disable()); }

    Result<> open(Card& card);
    u32 value() const { return prm::public_key(stored_); }

    Result<> enable(ib_pd* domain, prm::Mpt& entry);
    /// EBUSY while windows are bound to it.
    Result<> disable();

private:
    Card* card_ = nullptr;
    ContextNumber index_;
    u32 stored_ = 0;
    bool enabled_ = false;
};

class Region : public Extension<Region, ib_mr> {
public:
    /// Allocates a region, and opens it with that method.
    template <auto Open> static ib_mr* make(ib_pd* domain, auto... arguments);
    static int deregister(ib_mr* core, ib_udata*);

    /// All of the bus's addresses.
    Result<> open_physical(ib_pd* domain, int access);
    Result<> open_user(ib_pd* domain, u64 address, u64 length, u64 iova, int access);
    /// Empty, for a work request to register the pages that map() has listed.
    Result<> open_fast(ib_pd* domain, ib_mr_type type, u32 pages);

    Result<> reregister(int changes, u64 address, u64 length, u64 iova, int access, ib_pd* domain);

    int map(scatterlist* list, int count, unsigned* offset);
    u64 page_list_address() const { return fast_->list.bus_address(0); }

private:
    struct Range {
        UserMemory memory;
        u64 length = 0;
        u64 iova = 0;
        bool writable = false;
    };

    struct FastPages {
        PageList entries; ///< that the card copies the list to
        DmaBuffer list;
        u32 capacity = 0;
        u32 count = 0;
    };

    static Result<Box<Range>> pin(ib_pd* domain, u64 address, u64 length, u64 iova, int access);
    Result<> enable(ib_pd* domain, const Range& range, int access);
    Result<> append(u64 page);

    int access_ = 0;
    Box<Range> range_;
    Box<FastPages> fast_;
    Key key_; ///< goes first, and the memory after it
};

} // namespace cmxx::hermon::verbs
