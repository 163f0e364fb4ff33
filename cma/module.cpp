// SPDX-License-Identifier: GPL-2.0
#include "cma/module.hpp"

namespace cmxx::cma {

constinit Global<Module> manager;

namespace {

/// Consumers create their QPs in these handlers, and sleep in firmware commands as they do.
constexpr int handlers_per_cpu = 4;

/// Tells the ids on a bond whose MAC has changed.
void on_failover(const net_device& bond)
{
    u64 position = 0;
    manager->roster.walk(position, [&](Id& id) {
        const rdma_dev_addr& link = id.link();
        if (id.id.device && link.bound_dev_if == bond.ifindex && link.net == dev_net(&bond) &&
            __builtin_memcmp(link.src_dev_addr, bond.dev_addr, bond.addr_len) != 0)
            id.raise_later(Notice::address_changed);
        return true;
    });
}

int on_interface_event(notifier_block*, unsigned long event, void* info)
{
    const net_device* interface = notified_net_device(info);
    if (event == NETDEV_BONDING_FAILOVER && netif_is_bond_master(interface))
        on_failover(*interface);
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
    TRY(configfs.open());
    refusals.start();
    return netlink.open();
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
