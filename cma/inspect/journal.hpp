// SPDX-License-Identifier: GPL-2.0
/// One network namespace's recent failures, and how many there have been of each kind.
#pragma once

#include <optional>

#include "cma/inspect/party.hpp"
#include "kernel/lock.hpp"
#include "kernel/memory.hpp"

namespace cmxx::cma {

/// A failure as the kernel keeps it. The record's owners and times are filled in for each reader.
struct Incident {
    abi::Failure record{};
    Party owner{};
    Party other{};
    u64 first_at = 0;
    u64 last_at = 0;
};

/// Each user has a ring, so that a flood of failures pushes out nobody else's. The kernel's
/// consumers share one, and so do the requests that reached no listener.
class Journal : Pinned {
public:
    static constexpr u32 ring_size = 256;
    /// Besides root. One more takes the place of the one who has gone longest without a failure.
    static constexpr u32 most_users = 64;
    /// A repeat of one of a ring's latest so many is merged with it.
    static constexpr u32 merge_depth = 16;

    /// Does not sleep. When memory is short the incident is only counted.
    void add(Incident& incident, u64 now);
    /// The first failure from `position` on that the reader may see. `position` is left on it.
    std::optional<abi::Failure> find(u32& position, const Reader& reader, u64 now);
    /// Fills in the rejects and failures of the record's transport.
    void count(abi::Statistics& statistics);

private:
    struct Ring {
        Box<Incident>& latest(u32 back) { return slots[(written - 1 - back) % ring_size]; }
        void add(Incident& incident);

        u32 uid = 0;
        u32 written = 0;
        u64 last_at = 0;
        std::array<Box<Incident>, ring_size> slots;
    };

    struct Counts {
        decltype(abi::Statistics::rejects) rejects{};
        decltype(abi::Statistics::failures) failures{};
    };

    struct Contents {
        Box<Ring>& ring_for(const Party& owner);

        /// Nobody's, root's and the kernel's come first, in the order of Party::Kind.
        std::array<Box<Ring>, 3 + most_users> rings;
        std::array<Counts, abi::transport_count> counts;
    };

    Guarded<Contents, TaskSpinLock> contents_{lock_class<"rdma_cm.journal">};
};

} // namespace cmxx::cma
