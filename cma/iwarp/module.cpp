// SPDX-License-Identifier: GPL-2.0
#include "cma/iwarp/module.hpp"

namespace cmxx::iwarp {

constinit Global<Module> manager;

Result<> Module::start()
{
    TRY(ids.open("iw_cm_id"));
    // Unbound: with a queue for each CPU, a connection over siw takes more context switches.
    TRY(queue.open("iw_cm", IWARP_QUEUE_FLAGS, 0));
    TRY(default_backlog.open("net/iw_cm", "default_backlog"));
    inbox.open(port_mapper);
    return {};
}

Module::~Module()
{
    living_ids.close();
    // The driver that let go last may not have returned from our code yet.
    wait_for_tasks_to_yield();
}

} // namespace cmxx::iwarp

int cmxx_module_start()
{
    return cmxx::iwarp::manager.start().status();
}

void cmxx_module_stop()
{
    cmxx::iwarp::manager.stop();
}
