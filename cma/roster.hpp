// SPDX-License-Identifier: GPL-2.0
/// Every id, from its creation until its destruction begins.
#pragma once

#include "cma/id.hpp"

namespace cmxx::cma {

/// While an id's part of the roster is locked, the id keeps its owner, its lobby and its namespace.
class Roster : public Table<Id, &Id::roster_hook, &Id::roster_key, TaskSpinLock> {
public:
    Roster() : Table(lock_class<"rdma_cm.roster">) {}

    /// Fills in all of `subject` but its owner and its sends. Fails once the id has left.
    bool describe(Id& id, abi::Subject& subject, Party& owner);
    Party owner_of(Id& id);

    /// For an id that a walk has reached. Nothing for one that a listing leaves out.
    static std::optional<abi::Id> list(Id& id, const net& space, const Reader& reader);
};

abi::Endpoint endpoint_of(const Address& address);
/// Adds what only the transport knows. The caller holds the handler mutex.
void describe_sends(Id& id, abi::Subject& subject);

} // namespace cmxx::cma
