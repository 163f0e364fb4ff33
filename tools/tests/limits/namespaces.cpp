// SPDX-License-Identifier: GPL-2.0
#include <sched.h>

#include "programs.hpp"
#include "tools/tests/ucm/stage.hpp"

namespace cmxx::limits {

void probe_namespaces()
{
    using namespace ucm;
    const Service service;
    const Endpoint client = create(service.clients);
    Endpoint traveller = create(service.clients);

    check(unshare(CLONE_NEWNET), "entering a new network namespace");
    const Channel foreign;
    const Channel foreign_too;
    Endpoint guessed{&foreign, service.listener.handle};
    show("query", guessed.query());
    show("destroy", guessed.destroy());
    show("migrate", guessed.migrate(foreign_too));

    const Endpoint rival = create(foreign);
    show("same port", rival.bind(Address::ip("0.0.0.0", port)));
    must(rival.listen());
    show("same address", create(foreign).bind(server_address));
    show("foreign client", create(foreign).resolve(server_address));

    // Like a socket, an id that is handed over with its channel stays where it was made.
    must(traveller.migrate(foreign_too));
    show("handed over", traveller.bind(server_address));

    must(client.resolve(server_address));
    must(client.resolve_route());
    must(client.connect(1));
    read_all(service.clients);
    show_events("listener", service.server);
    show_events("rival", foreign);
}

} // namespace cmxx::limits
