// SPDX-License-Identifier: GPL-2.0
/// Tables of contexts. The model keeps a queue's state itself, but like the hardware it cannot
/// use a queue whose place in ICM is not mapped.
#pragma once

#include "card/icm.hpp"

#include <memory>
#include <unordered_map>

namespace cmxx::sim {

class IcmTable {
public:
    IcmTable(const Icm& icm, const limits::Table& kind, u64 base, unsigned log_entries)
        : icm_(icm), kind_(kind), base_(base), log_entries_(log_entries)
    {
        insist(log_entries <= kind.log_max && log_entries >= kind.log_reserved,
               Verdict{Violation::bounds, prm::Status::exceeds_limit}, "a table of 2^{} {}s",
               log_entries, kind.name);
        icm.require(base, u64{kind.entry_size} << kind.log_reserved, "firmware's part of a table");
    }

    /// Another table with the same index, whose entry has to be mapped too.
    void add_companion(const char* name, u64 base, u32 entry_size)
    {
        companions_.push_back({name, base, entry_size});
    }

    u32 index_mask() const { return (1ULL << log_entries_) - 1; }
    u32 index_of(u32 number) const { return kind_.numbers_wrap ? number & index_mask() : number; }
    bool is_for_driver(u32 index) const
    {
        return index <= index_mask() && index >> kind_.log_reserved;
    }

    /// The entry's address. Refuses one that is out of range, reserved or not mapped.
    u64 locate(u32 number) const
    {
        const u32 index = index_of(number);
        insist(index <= index_mask(), Violation::bounds, "there is no {} {:#x}", name(), index);
        insist(is_for_driver(index), Verdict{Violation::ownership, prm::Status::bad_resource},
               "{} {:#x} is reserved", name(), index);
        const u64 address = base_ + u64{index} * kind_.entry_size;
        icm_.require(address, kind_.entry_size, name());
        for (const Companion& other : companions_)
            icm_.require(other.base + u64{index} * other.entry_size, other.entry_size, other.name);
        return address;
    }

    const char* name() const { return kind_.name; }

private:
    struct Companion {
        const char* name;
        u64 base;
        u32 entry_size;
    };

    const Icm& icm_;
    limits::Table kind_;
    u64 base_;
    unsigned log_entries_;
    std::vector<Companion> companions_;
};

/// Whoever keeps a pointer from `get` keeps the queue from being removed.
template <class Queue> class QueueTable : public IcmTable {
public:
    QueueTable(const Icm& icm, const limits::Table& kind, const prm::TablePlacement& placement)
        : IcmTable(icm, kind, placement.address(), placement.log_entries)
    {
    }

    void add(auto& hca, u32 number, const auto& context)
    {
        locate(number);
        insist(!contains(number), Violation::ownership, "the card owns {} {:#x} already", name(),
               number);
        queues_.emplace(index_of(number), std::make_shared<Queue>(hca, number, context));
    }

    bool contains(u32 number) const { return queues_.contains(index_of(number)); }

    const std::shared_ptr<Queue>& get(u32 number) const
    {
        locate(number);
        const auto found = queues_.find(index_of(number));
        insist(found != queues_.end(), Violation::ownership, "the card does not own {} {:#x}",
               name(), number);
        return found->second;
    }

    /// Null if there is none. It makes no checks.
    Queue* find(u32 number) const
    {
        const auto found = queues_.find(index_of(number));
        return found == queues_.end() ? nullptr : found->second.get();
    }

    void remove(u32 number)
    {
        insist(get(number).use_count() == 1, Verdict{Violation::order, prm::Status::resource_busy},
               "another queue still uses {} {:#x}", name(), number);
        queues_.erase(index_of(number));
    }

private:
    std::unordered_map<u32, std::shared_ptr<Queue>> queues_;
};

} // namespace cmxx::sim
