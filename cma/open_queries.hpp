// SPDX-License-Identifier: GPL-2.0
/// The queries that the subnet administrator has yet to answer.
#pragma once

#include "base/ref.hpp"
#include "kernel/table.hpp"

namespace cmxx::cma {

/// ib_core calls back a second time if a send fails, or is cancelled, after its answer has come.
/// So the callback's context is only a ticket, which the first call uses up.
template <class Query> class OpenQueries : Pinned {
public:
    explicit OpenQueries(LockClass kind) : table_(kind) {}

    /// For a new query's serial(). No two are the same.
    u64 next_serial() { return made_.add(1); }

    /// Returns the ticket, which holds a reference.
    void* open(Query& query)
    {
        table_.insert(*share(query).leak());
        return std::bit_cast<void*>(query.serial());
    }

    /// Takes over that reference. Empty if that has been done.
    Ref<Query> close(void* ticket)
    {
        auto slot = table_.lock(std::bit_cast<u64>(ticket));
        Query* query = slot.find();
        if (query)
            slot.erase(*query);
        return Ref<Query>::adopt(query);
    }

private:
    Table<Query, &Query::by_serial, &Query::serial> table_;
    Atomic<u64> made_;
};

} // namespace cmxx::cma
