// SPDX-License-Identifier: GPL-2.0
/// Listening, on one device or on all.
#pragma once

#include "base/list.hpp"
#include "kernel/account.hpp"

namespace cmxx::cma {

class Device;
struct rdma_id_private;
struct Topology;

/// What an id has once it listens. A wildcard listener has a child id on each device, which holds
/// that device's listener and is what `rdma resource show` lists. Requests go to the parent.
class Listening : Pinned {
public:
    explicit Listening(rdma_id_private& owner) : owner_(owner) {}
    ~Listening();

    static Result<> start(rdma_id_private& id, int backlog);
    /// For an id that is being destroyed, before and after its own transport's listener goes.
    void stop();
    void close_lobby();

    static void extend_all_to(Topology& topology, Device& device);
    /// For a child whose device is going. Returns whether it is the caller's to destroy.
    bool leave_parent();

    /// Keeps a program's backlog. Kernel consumers take each request as it comes.
    cmxx_lobby* lobby = nullptr;
    /// Pays for the ids of a program's requests, which the backlog bounds.
    Account account;
    Ref<rdma_id_private> parent;
    int backlog = 0;
    /// On the list of wildcard listeners, or on the parent's list. Under the topology mutex.
    ListHook hook;

private:
    Result<> start_everywhere();
    Result<> start_on(Device& device);
    Result<> add_child(Device& device);
    void stop_children();

    rdma_id_private& owner_;
    List<Listening, &Listening::hook> children_;
};

} // namespace cmxx::cma
