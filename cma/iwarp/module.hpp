// SPDX-License-Identifier: GPL-2.0
/// What all ids share.
#pragma once

#include "cma/iwarp/id.hpp"
#include "cma/iwarp/portmap/inbox.hpp"
#include "kernel/registration.hpp"

namespace cmxx::iwarp {

struct Module {
    Result<> start();
    ~Module();

    Slab<Id> ids;
    /// Drivers import nothing from this module, so only this keeps it loaded while they hold an id.
    Gate living_ids;
    Sysctl default_backlog{256};
    // Destroyed from the bottom up: the inbox queues work, which uses the port mapper.
    PortMapper port_mapper{queue};
    WorkQueue queue;
    Inbox inbox;
};

extern Global<Module> manager;

} // namespace cmxx::iwarp
