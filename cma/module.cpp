// SPDX-License-Identifier: GPL-2.0
#include "cma/module.hpp"

namespace cmxx::cma {

constinit Global<Module> manager;

namespace {

/// Consumers create their QPs in these handlers, and sleep in firmware commands as they do.
constexpr int handlers_per_cpu = 4;

int on_interface_event(notifier_block*, unsigned long event, void* info)
{
    const net_device* interface = notified_net_device(info);
    if (event == NETDEV_BONDING_FAILOVER && netif_is_bond_master(interface)) {
        const RcuSection rcu;
        for (Device& device : manager->devices)
            device.on_failover(*interface);
    }
    return NOTIFY_DONE;
}

} // namespace

Result<> Module::start()
{
    TRY(ids.open("cmxx_id"));
    TRY(events.open("rdma_cm", 0, handlers_per_cpu));

    TRY(namespaces.open());
    TRY(subnet_client.open());
    interfaces.entry.notifier_call = on_interface_event;
    TRY(interfaces.open());
    neighbour_events.entry.notifier_call = on_neighbour_event;
    TRY(neighbour_events.open());

    client.entry.name = "cma";
    client.entry.add = [](ib_device* device) {
        return client_verdict(*device, Device::add(*device));
    };
    client.entry.remove = [](ib_device*, void* ours) {
        Device::remove(*static_cast<Device*>(ours));
    };
    TRY(client.open());
    return configfs.open();
}

} // namespace cmxx::cma

int cmxx_module_start()
{
    return cmxx::cma::manager.start().status();
}

void cmxx_module_stop()
{
    cmxx::cma::manager.stop();
}
