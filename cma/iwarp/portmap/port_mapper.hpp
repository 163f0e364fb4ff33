// SPDX-License-Identifier: GPL-2.0
/// iWARP devices share TCP ports with the host without the host knowing. Where iwpmd runs, it
/// reserves a port for each id, and asks the peer's iwpmd which port a listener really has.
#pragma once

#include "cma/iwarp/portmap/daemon.hpp"
#include "cma/iwarp/portmap/peers.hpp"
#include "kernel/memory.hpp"
#include "kernel/work.hpp"

namespace cmxx::iwarp {

enum class Side : u8 { passive, active };

/// A port that the daemon holds for an id.
struct Mapping {
    Mapping(const Address& local, u32 flags) : local(local), mapped(local), flags(flags) {}

    ListHook hook;
    Address local;
    Address mapped;
    u32 flags;
};

class PortMapper : Pinned {
public:
    explicit PortMapper(WorkQueue& queue);

    /// Fills in the id's mapped addresses. If no daemon helps, they are the plain ones and the
    /// result is empty; otherwise it must go to unmap().
    Result<Box<Mapping>> map(iw_cm_id& id, Side side);
    void unmap(Box<Mapping> mapping);

    /// Fills in the plain addresses of a connection request from its mapped ones.
    void identify(iw_cm_id& request, const iw_cm_id& listener);

    /// Tells a daemon that has just started about every mapping.
    void schedule_resync() { queue_.queue(resync_work_, *this); }

    // For the work queue, which this outlives.
    void acquire() {}
    void release() {}

    Daemon daemon;
    Peers peers;

private:
    Result<Translation> translate(Contact contact, const iw_cm_id& id, Side side, u32 flags);
    Result<> send_mappings();
    void resync();

    WorkQueue& queue_;
    work_struct resync_work_;
    /// Held throughout a resync, so that a mapping's removal cannot overtake it.
    Guarded<List<Mapping, &Mapping::hook>, Mutex> mappings_{lock_class<"iw_cm.mappings">};
};

} // namespace cmxx::iwarp
