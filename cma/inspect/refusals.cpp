// SPDX-License-Identifier: GPL-2.0
#include "cma/inspect/refusals.hpp"

#include "cma/ip_header.hpp"
#include "cma/module.hpp"

namespace cmxx::cma {

using abi::Cause;

Visitor Visitor::of(ib_device& device, u32 port, u64 service_id, const void* private_data,
                    bool datagram, net_device* interface)
{
    const auto& header = *static_cast<const IpHeader*>(private_data);
    Address by_service = Address::any(AF_IB);
    by_service.ib.service_id = service_id;
    by_service.ib.service_mask = ~0ULL;
    return {.device = device,
            .port = port,
            .port_space = static_cast<u16>(service_id >> 16),
            .local = header.is_present() ? header.receiver(service_id) : by_service,
            .remote = header.is_present() ? header.sender() : Address(),
            .datagram = datagram,
            .interface = interface};
}

void Visitor::record(Cause cause, Id* listener, int status, u32 count) const
{
    Incident incident;
    abi::Failure& failure = incident.record;
    failure.local = endpoint_of(local);
    failure.remote = endpoint_of(remote);
    set_text(failure.device, ib_device_name(&device));
    failure.port_space = port_space;
    failure.port = static_cast<u8>(port);
    failure.transport = transport_of(device, port);
    failure.passive = true;
    failure.datagram = datagram;
    failure.count = count;
    failure.status = status;
    failure.cause = cause;
    if (interface)
        set_text(failure.interface, interface->name);
    if (listener)
        incident.owner = manager->roster.owner_of(*listener);

    // This keeps the interface's namespace from going away.
    const RcuSection rcu;
    net& space = listener ? listener->network() : interface ? *dev_net(interface) : init_net;
    Namespace::of(space).journal.add(incident, precise_now());
}

void RefusalWatch::on_refusal(const cmxx_refusal* refusal)
{
    constexpr std::array causes{Cause::refused_no_listener, Cause::refused_stale,
                                Cause::refused_path, Cause::overloaded};
    // The other services are those of SRP, IPoIB and the like.
    if (!PortSpace::has_service(refusal->service_id))
        return;
    net_device* interface =
        refusal->source ? check(rdma_read_gid_attr_ndev_rcu(refusal->source)).take() : nullptr;
    Visitor::of(*refusal->device, refusal->port, refusal->service_id, refusal->private_data,
                refusal->is_look_up, interface)
        .record(causes[refusal->reason], nullptr);
}

} // namespace cmxx::cma
