// SPDX-License-Identifier: GPL-2.0
#include "mad/module.hpp"

namespace cmxx::mad {

constinit Global<Module> manager;

namespace {

/// Handlers sleep in firmware commands, so a few at once on each CPU get more done than one.
constexpr int handlers_per_cpu = 4;

Result<> add_device(ib_device& device)
{
    auto ours = TRY(Box<Device>::make(GFP_KERNEL));
    TRY(ours->open(device));
    manager->devices.lock()->push_back(*ours.leak());
    return {};
}

void remove_device(ib_device*, void* data)
{
    const auto ours = Box<Device>::adopt(static_cast<Device*>(data));
    const auto devices = manager->devices.lock();
    ours->hook.unlink();
}

void expire_all(work_struct*)
{
    manager->expired.drain([](const Ref<Connection>& connection) {
        connection->expire();
        cond_resched();
    });
}

int on_interface_event(notifier_block*, unsigned long event, void*)
{
    if (one_of(event, NETDEV_CHANGEADDR, NETDEV_BONDING_FAILOVER, NETDEV_CHANGELOWERSTATE,
               NETDEV_CHANGEUPPER)) {
        const auto devices = manager->devices.lock();
        for (Device& device : *devices)
            device.flush_peers();
    }
    return NOTIFY_DONE;
}

} // namespace

Result<> Module::start()
{
    TRY(connections.open("cmxx_connection"));
    TRY(events.open("ib_cm", 0, handlers_per_cpu));
    init_work(&expiry, expire_all);
    TRY(expiries.open("ib_cm_expiry", 0, 0));
    TRY(resolutions.open("ib_cm_resolve", WQ_UNBOUND, 0));
    interfaces.entry.notifier_call = on_interface_event;
    TRY(interfaces.open());

    client.entry.name = "cm";
    client.entry.add = [](ib_device* device) {
        return client_verdict(*device, add_device(*device));
    };
    client.entry.remove = remove_device;
    return client.open();
}

} // namespace cmxx::mad

int cmxx_module_start()
{
    return cmxx::mad::manager.start().status();
}

void cmxx_module_stop()
{
    cmxx::mad::manager.stop();
}
