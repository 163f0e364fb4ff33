// SPDX-License-Identifier: GPL-2.0
/// Paths from the subnet administrator, asked for once and shared.
#pragma once

#include "cma/open_queries.hpp"
#include "cma/path_claim.hpp"
#include "kernel/address.hpp"
#include "kernel/table.hpp"

namespace cmxx::cma {

/// Everything that a query depends on.
struct PathKey {
    bool operator==(const PathKey&) const = default;

    ib_device* device;
    Gid source;
    Gid destination;
    u64 service_id;
    u32 port;
    u16 pkey;
    /// A QoS class for IPv4, and a traffic class otherwise.
    u8 service_class;
    u8 is_ipv4;
};

/// One query, and then its answer, which never changes.
class Path : public Counted<Path> {
public:
    Path(const PathKey& key, unsigned long timeout_ms);
    PathKey key() const { return key_; }
    u64 serial() const { return serial_; }

    /// The last waiter to go cancels the query.
    void stop_waiting(PathClaim& waiter);

    int status() const { return status_; }
    /// These two are for a status of zero. ibacm may add an inbound and an outbound record.
    const sa_path_rec& primary() const { return records_[0]; }
    std::span<const sa_path_rec> records() const { return std::span(records_).first(count_); }

    /// Counts the peer's answers along this path, each of which shows that it still leads there.
    Atomic<u32> proofs;
    TableHook hook;
    TableHook by_serial;

private:
    friend class PathCache;
    enum class Phase : u8 { asking, cancelled, ended };

    /// Nothing if this path will not do. Otherwise as PathCache::find().
    std::optional<bool> serve(PathClaim& waiter, bool from_memory);
    Result<> ask();
    Result<> store(std::span<const sa_path_rec> answers);
    void end(int status, bool may_call_handlers);
    bool has_ended();

    const PathKey key_;
    const u64 serial_;
    const u64 asked_at_;
    const unsigned long timeout_ms_;
    SpinLock lock_{lock_class<"rdma_cm.path">};
    List<PathClaim, &PathClaim::hook> waiters_;
    ib_sa_query* query_ = nullptr;
    int query_id_ = 0;
    Phase phase_ = Phase::asking;
    u8 count_ = 1;
    int status_ = 0;
    std::array<sa_path_rec, 3> records_;
};

class PathCache : Pinned {
public:
    /// It is emptied each time that it has been given this many.
    static constexpr u32 most_paths = 16384;
    /// A subnet manager may change a path's class or MTU and tell nobody.
    static constexpr u64 lifetime_us = 60'000'000;

    /// Gives the waiter a path, and returns whether it must wait to be told of the answer. Without
    /// `from_memory` that is one which has yet to arrive.
    Result<bool> find(const PathKey& key, PathClaim& waiter, bool from_memory);
    /// With any others for its key, unless it has been forgotten already.
    void forget(Path& path);
    /// With no device, forgets all.
    void forget_all(const ib_device* device);

private:
    friend Path;
    using Paths = Table<Path, &Path::hook, &Path::key>;

    /// Queries for one key that could not be shared. Any more are not offered to others.
    static constexpr u32 most_alike = 16;

    static void drop(Paths::Slot& slot, Path& path);
    static void add(Paths::Slot& slot, Path& path);

    Paths table_{lock_class<"rdma_cm.paths">};
    OpenQueries<Path> queries_{lock_class<"rdma_cm.path_queries">};
};

} // namespace cmxx::cma
