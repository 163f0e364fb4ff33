// SPDX-License-Identifier: GPL-2.0
#include "cma/device.hpp"

#include "cma/module.hpp"

namespace cmxx::cma {
namespace {

const Backend& backend_for(abi::Transport transport)
{
    if (transport == abi::Transport::iwarp)
        return iwarp_backend;
    return transport == abi::Transport::roce ? roce_backend : infiniband_backend;
}

ib_gid_type preferred_gid_type(ib_device& device, u32 port)
{
    const unsigned long supported = roce_gid_type_mask_support(&device, port);
    if (supported & 1 << IB_GID_TYPE_ROCE_UDP_ENCAP)
        return IB_GID_TYPE_ROCE_UDP_ENCAP;
    return supported ? static_cast<ib_gid_type>(std::countr_zero(supported)) : IB_GID_TYPE_IB;
}

} // namespace

abi::Transport transport_of(ib_device& device, u32 port)
{
    if (rdma_cap_iw_cm(&device, port))
        return abi::Transport::iwarp;
    if (!rdma_cap_ib_cm(&device, port))
        return abi::Transport::none;
    return rdma_protocol_roce(&device, port) ? abi::Transport::roce : abi::Transport::infiniband;
}

ib_port_state DevicePort::state() const
{
    ib_port_state cached{};
    return ib_get_cached_port_state(&device->raw(), number, &cached) ? IB_PORT_DOWN : cached;
}

Device::~Device()
{
    kfree(ports_);
}

Result<> Device::open()
{
    const u32 first = rdma_start_port(&raw_);
    const u32 count = rdma_end_port(&raw_) - first + 1;
    ports_ = static_cast<DevicePort*>(kmalloc(count * sizeof(DevicePort), GFP_KERNEL));
    TRY(require(ports_, ENOMEM));
    for (u32 number = first; number < first + count; ++number) {
        if (const auto transport = transport_of(raw_, number); transport != abi::Transport::none) {
            auto* port = new (&ports_[port_count_++])
                DevicePort{this, &backend_for(transport), number, transport, {}, {}};
            port->gid_type.store(preferred_gid_type(raw_, number));
        }
    }
    TRY(require(port_count_, EOPNOTSUPP));

    // A port's state, LID, GIDs, P_Keys or subnet manager has changed.
    events_.entry.device = &raw_;
    events_.entry.handler = [](ib_event_handler* handler, ib_event*) {
        manager->paths.forget_all(handler->device);
    };
    return events_.open();
}

Result<> Device::add(ib_device& raw)
{
    auto device = TRY(Box<Device>::make(GFP_KERNEL, raw));
    TRY(device->open());
    ib_set_client_data(&raw, &manager->client.entry, device.get());

    const auto topology = manager->topology.lock();
    manager->devices.append(*device);
    Listening::extend_all_to(*topology, *device.leak());
    trace_cm_add_one(&raw);
    return {};
}

void Device::remove(Device& device)
{
    const auto owned = Box<Device>::adopt(&device);
    trace_cm_remove_one(&device.raw_);
    {
        const auto topology = manager->topology.lock();
        manager->devices.remove(device);
    }
    device.evict(Tenants::programs);
    device.evict(Tenants::everyone);
    device.users_.close();
    manager->paths.forget_all(&device.raw_);
    synchronize_rcu();
}

Device* Device::of(ib_device& raw)
{
    return static_cast<Device*>(ib_get_client_data(&raw, &manager->client.entry));
}

DevicePort* Device::port(u32 number) const
{
    for (DevicePort& each : ports())
        if (each.number == number)
            return &each;
    return nullptr;
}

Result<> Device::enter(rdma_id_private& id, DevicePort& port, GidEntry source_gid)
{
    const auto evicted = evicted_.lock();
    TRY(require(!includes(*evicted, id), ENODEV));
    // Under the lock, so that an eviction that has not kept the id out will find it.
    id.device_port = &port;
    id.id.port_num = port.number;
    id.link().transport = rdma_node_get_transport(raw_.node_type);
    id.link().sgid_attr = source_gid.leak();
    __atomic_store_n(&id.id.device, &raw_, __ATOMIC_RELEASE);
    users_.enter();
    return {};
}

void Device::leave(rdma_id_private& id)
{
    id.id.device = nullptr;
    id.device_port = nullptr;
    GidEntry::adopt(std::exchange(id.link().sgid_attr, nullptr));
    users_.leave();
}

void Device::evict(Tenants tenants)
{
    {
        const auto evicted = evicted_.lock();
        *evicted = max(*evicted, tenants);
    }
    Ref<Id> next;
    const auto is_dealt_with = [&](Id& id) {
        if (id.id.device == &raw_ && includes(tenants, id) && !std::exchange(id.is_evicted, true))
            next = share(id);
        return !next;
    };
    for (u64 position = 0; !manager->roster.walk(position, is_dealt_with);)
        std::exchange(next, {})->on_device_removal();
}

} // namespace cmxx::cma
