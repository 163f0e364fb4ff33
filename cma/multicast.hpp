// SPDX-License-Identifier: GPL-2.0
/// The groups that an id has joined.
#pragma once

#include "base/list.hpp"
#include "kernel/memory.hpp"
#include "kernel/route.hpp"

namespace cmxx::cma {

struct rdma_id_private;

struct Membership {
    Membership(rdma_id_private& member, const Address& address, u8 state, void* consumer)
        : id(member), group(address), join_state(state), context(consumer)
    {
    }

    /// The caller then raises the notice. On InfiniBand it can happen again, if the group is lost.
    void record_outcome(int outcome, const ib_sa_mcmember_rec& joined);

    rdma_id_private& id;
    const Address group;
    const u8 join_state;
    void* const context;

    /// For the back end to undo: the subnet administrator's record, or an IGMP membership.
    ib_sa_multicast* subscription = nullptr;
    int igmp_interface = 0;

    /// The rest is under the id's QP mutex.
    int status = 0;
    ib_sa_mcmember_rec record{};
    ListHook hook;
    ListHook unreported;
};

/// Made on an id's first join.
class Memberships {
public:
    static Result<> join(rdma_id_private& id, const Address& group, u8 join_state, void* context);
    /// Leaves the newest membership of `group`, or without one that with `context`. No event for it
    /// comes afterwards.
    static void leave(rdma_id_private& id, const Address* group, const void* context);
    static void leave_all(rdma_id_private& id);

    /// Delivers the outcomes that are waiting. Returns whether the consumer destroyed the id.
    bool report(rdma_id_private& id, Mutex::Guard& handler);

private:
    friend Membership;

    bool remove_newest(rdma_id_private& id, const auto& matches);

    List<Membership, &Membership::hook> all_;
    List<Membership, &Membership::unreported> unreported_;
    /// The one that the handler is being told of.
    const Membership* reporting_ = nullptr;
};

} // namespace cmxx::cma
