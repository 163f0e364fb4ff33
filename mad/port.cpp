// SPDX-License-Identifier: GPL-2.0
#include "mad/port.hpp"

#include "mad/module.hpp"
#include "mad/receive.hpp"

namespace cmxx::mad {
namespace {

/// A failed send is a lost packet, which the timers make up for.
void on_sent(ib_mad_agent* agent, ib_mad_send_wc* completion)
{
    const Envelope spent(completion->send_buf);
    Port& port = *static_cast<Port*>(agent->context);
    if (completion->status != IB_WC_SUCCESS)
        port.counters.add(SendFailure::completed_in_error);
    port.outbox.on_sent();
}

void on_received(ib_mad_agent* agent, ib_mad_send_buf*, ib_mad_recv_wc* completion)
{
    receive(*static_cast<Port*>(agent->context), Packet(completion));
}

} // namespace

Port::Port(ib_device& device, u32 number)
    : device_(device), number_(number), roce_(rdma_protocol_roce(&device, number))
{
}

Port* Port::find(ib_device& device, u32 number)
{
    if (auto* ours = static_cast<Device*>(ib_get_client_data(&device, &manager->client.entry)))
        for (Port& port : ours->ports)
            if (port.number_ == number)
                return &port;
    return nullptr;
}

Result<> Port::open()
{
    TRY(check(ib_port_register_client_groups(&device_, number_, manager->counter_files.groups())));
    has_files_ = true;

    ib_mad_reg_req wanted{};
    wanted.mgmt_class = wire::cm_class;
    wanted.mgmt_class_version = wire::cm_class_version;
    wanted.method_mask[0] = 1UL << wire::method_send;
    agent_.store(TRY(check(ib_register_mad_agent(&device_, number_, IB_QPT_GSI, &wanted, 0, on_sent,
                                                 on_received, this, 0))));
    advertise(true);
    return {};
}

void Port::close()
{
    closing_.store(true);
    outbox.close();
    reception.close();
    Connection::halt_all(device_);

    if (ib_mad_agent* agent = agent_.exchange(nullptr)) {
        advertise(false);
        synchronize_rcu();
        manager->expiries.flush();
        ib_unregister_mad_agent(agent);
    }
    peers.close();
    if (has_files_)
        ib_port_unregister_client_groups(&device_, number_, manager->counter_files.groups());
}

void Port::advertise(bool supported)
{
    ib_port_modify change{};
    (supported ? change.set_port_cap_mask : change.clr_port_cap_mask) = PORT_SUPPORTS_CM;
    const int status = ib_modify_port(&device_, number_, 0, &change);
    if (status && supported)
        log_warning(ib_device_name(&device_), "the port cannot advertise its CM", status);
}

Result<> Device::open(ib_device& device)
{
    const u32 last = rdma_end_port(&device);
    for (u32 number = rdma_start_port(&device); number <= last; ++number)
        if (rdma_cap_ib_cm(&device, number))
            ports.push_back(*TRY(make_ref<Port>(GFP_KERNEL, device, number)).leak());
    TRY(require(!ports.empty(), EOPNOTSUPP));

    ib_set_client_data(&device, &manager->client.entry, this);
    for (Port& port : ports)
        TRY(port.open());

    events_.entry.device = &device;
    events_.entry.handler = [](ib_event_handler* handler, ib_event*) {
        owner_of(&Device::events_, owner_of(&decltype(events_)::entry, *handler)).flush_peers();
    };
    return events_.open();
}

Device::~Device()
{
    events_.close();
    for (Port& port : ports)
        port.close();
    while (Port* port = ports.pop_front())
        Ref<Port>::adopt(port);
}

void Device::flush_peers()
{
    for (Port& port : ports)
        port.peers.flush();
}

} // namespace cmxx::mad
