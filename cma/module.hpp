// SPDX-License-Identifier: GPL-2.0
/// Everything that rdma_cm has one of.
#pragma once

#include "cma/backend.hpp"
#include "cma/configfs.hpp"
#include "cma/inspect/netlink.hpp"
#include "cma/inspect/refusals.hpp"
#include "cma/namespace.hpp"
#include "cma/path_cache.hpp"
#include "cma/roster.hpp"

namespace cmxx::cma {

/// What changes only when a device or a wildcard listener comes or goes.
struct Topology {
    List<Listening, &Listening::hook> wildcard_listeners;
};

/// Members are torn down from the last to the first.
struct Module {
    Result<> start();

    Slab<rdma_id_private> ids;
    Roster roster;
    Binding::Lists bind_lists{lock_class<"rdma_cm.bind_lists">};
    Table<Neighbour, &Neighbour::hook, &Neighbour::key> neighbours{
        lock_class<"rdma_cm.neighbours">};
    Guarded<Topology, Mutex> topology{lock_class<"rdma_cm.topology">};
    DeviceList devices;
    PathCache paths;
    OpenQueries<ServiceQuery> service_queries{lock_class<"rdma_cm.service_queries">};

    /// Calls kernel consumers' handlers.
    WorkQueue events;
    unsigned namespace_id = 0;
    Registration<pernet_operations, register_pernet_subsys, unregister_pernet_subsys> namespaces{
        {.init = Namespace::open,
         .exit = Namespace::close,
         .id = &namespace_id,
         .size = sizeof(Namespace)}};
    Registration<ib_sa_client, ib_sa_register_client, ib_sa_unregister_client> subnet_client;
    NetDeviceNotifier interfaces;
    Registration<notifier_block, register_netevent_notifier, unregister_netevent_notifier>
        neighbour_events;
    IbClient client;
    Configfs configfs;
    RefusalWatch refusals;
    Netlink netlink;
};

extern constinit Global<Module> manager;

} // namespace cmxx::cma
