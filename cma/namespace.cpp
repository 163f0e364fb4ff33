// SPDX-License-Identifier: GPL-2.0
#include "cma/namespace.hpp"

#include "cma/module.hpp"

namespace cmxx::cma {

Namespace::~Namespace()
{
    for (auto& ports : spaces)
        deallocate(ports.load());
}

Namespace& Namespace::of(net& space)
{
    return *static_cast<Namespace*>(net_generic(&space, manager->namespace_id));
}

int Namespace::open(net* space)
{
    return (new (&of(*space)) Namespace)->traffic.open().status();
}

void Namespace::close(net* space)
{
    of(*space).~Namespace();
}

} // namespace cmxx::cma
