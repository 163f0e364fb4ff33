// SPDX-License-Identifier: GPL-2.0
/// Connections through iw_cm. TCP does the routing and the retrying.
#include "cma/module.hpp"
#include "cma/offer.hpp"

namespace cmxx::cma {
namespace {

using abi::Cause;

iw_cm_id* transport_of(Id& id)
{
    return static_cast<iw_cm_id*>(id.transport);
}

rdma_cm_event consumer_event(rdma_cm_event_type kind, const iw_cm_event& from)
{
    rdma_cm_event event{};
    event.event = kind;
    event.status = from.status;
    event.param.conn.private_data = from.private_data;
    event.param.conn.private_data_len = from.private_data_len;
    if (one_of(kind, RDMA_CM_EVENT_CONNECT_REQUEST, RDMA_CM_EVENT_ESTABLISHED)) {
        event.param.conn.initiator_depth = from.ird;
        event.param.conn.responder_resources = from.ord;
    }
    return event;
}

void take_addresses(Id& id, const iw_cm_event& from)
{
    id.source().assign(Address::of(from.local_addr));
    id.destination().assign(Address::of(from.remote_addr));
}

rdma_cm_event_type outcome_of_connect(int status)
{
    if (one_of(status, -ECONNREFUSED, -ECONNRESET))
        return RDMA_CM_EVENT_REJECTED;
    if (status == -ETIMEDOUT)
        return RDMA_CM_EVENT_UNREACHABLE;
    return status ? RDMA_CM_EVENT_CONNECT_ERROR : RDMA_CM_EVENT_ESTABLISHED;
}

/// A software driver connects its socket within the call, and a card does so afterwards.
Cause cause_of_tcp_failure(int status, Cause otherwise)
{
    switch (status) {
    case -ECONNREFUSED:
        return Cause::peer_has_no_listener;
    case -ETIMEDOUT:
        return Cause::no_answer;
    case -EHOSTUNREACH:
    case -ENETUNREACH:
        return Cause::no_route;
    case -EADDRINUSE:
        return Cause::tcp_port_in_use;
    default:
        return otherwise;
    }
}

int on_event(iw_cm_id* transport, iw_cm_event* from)
{
    Id& id = *static_cast<Id*>(transport->context);
    auto handler = id.handler_mutex.lock();
    if (!id.state.is(State::connect) || from->event == IW_CM_EVENT_DISCONNECT)
        return 0;
    rdma_cm_event_type kind =
        from->event == IW_CM_EVENT_CLOSE ? RDMA_CM_EVENT_DISCONNECTED : RDMA_CM_EVENT_ESTABLISHED;
    if (from->event == IW_CM_EVENT_CONNECT_REPLY) {
        take_addresses(id, *from);
        kind = outcome_of_connect(from->status);
    }
    rdma_cm_event event = consumer_event(kind, *from);
    return id.deliver_from_transport(event, handler);
}

/// A wildcard socket takes connections to any interface, even one that is not its device's. The id
/// stays on that device all the same, because its connection is there.
Result<> attach_accepted(Id& child, Id& receiver)
{
    for (DevicePort& port : receiver.port().device->ports())
        if (auto source = port.backend->find_source(port, child))
            return child.attach(port, source.take());
    DevicePort& port = receiver.port();
    return child.attach(port, TRY(adopt(rdma_get_gid_attr(&port.device->raw(), port.number, 0))));
}

Result<Id*> make_child(Offer& offer, Id& receiver, const iw_cm_event& from)
{
    Id& child = *TRY(offer.make_child(IB_QPT_RC));
    child.id.ps = RDMA_PS_TCP;
    take_addresses(child, from);
    TRY(check(rdma_translate_ip(child.source().raw(), &child.link())));
    TRY(attach_accepted(child, receiver));
    // Only this back end can drive the transport's id.
    TRY(require(&child.backend() == &iwarp_backend, ENODEV));
    return &child;
}

Visitor visitor_of(Id& receiver, const Address& local, const Address& remote)
{
    return {
        *receiver.id.device, receiver.port().number, RDMA_PS_TCP, local, remote, false, nullptr};
}

/// `receiver` is the listener, or its child on the device that the request came to.
Result<> offer_request(Id& receiver, iw_cm_id& transport, const iw_cm_event& from)
{
    Id& listener = receiver.listening->parent ? *receiver.listening->parent : receiver;
    const auto visitor = [&] {
        return visitor_of(receiver, Address::of(from.local_addr), Address::of(from.remote_addr));
    };
    // iw_cm refuses those in the driver's context, where it can only count them.
    if (const u32 count = cmxx_iw_cm_take_overflows(transport_of(receiver)))
        visitor_of(receiver, listener.source(), {})
            .record(Cause::backlog_overflow, &listener, 0, count);

    Offer offer(listener);
    TRY(check(offer.reserve(nullptr, visitor)));
    Result<Id*> made = make_child(offer, receiver, from);
    if (!made)
        visitor().record(Cause::refused_for_error, &listener, made.status());
    Id& child = *TRY(made);
    child.transport = &transport;
    transport.context = &child;
    transport.cm_handler = on_event;
    rdma_cm_event event = consumer_event(RDMA_CM_EVENT_CONNECT_REQUEST, from);
    return check(offer.make(event));
}

int on_request(iw_cm_id* transport, iw_cm_event* from)
{
    return offer_request(*static_cast<Id*>(transport->context), *transport, *from).status();
}

Result<> open(Id& id, decltype(iw_cm_id::cm_handler) handler)
{
    iw_cm_id* transport = TRY(check(iw_create_cm_id(id.id.device, handler, &id)));
    transport->tos = id.options.service_type.value_or(0);
    transport->tos_set = id.options.service_type.has_value();
    transport->afonly = id.binding.family_only;
    Address::of(transport->local_addr).assign(id.source());
    id.transport = transport;
    return {};
}

iw_cm_conn_param transport_parameters(Id& id, const rdma_conn_param& from)
{
    return {.private_data = from.private_data,
            .private_data_len = from.private_data_len,
            .ord = from.initiator_depth,
            .ird = from.responder_resources,
            .qpn = id.qp_num};
}

/// One may be a VLAN on the other.
bool on_same_link(const net_device& one, const net_device& other)
{
    return &one == &other || (is_vlan_dev(&one) && vlan_dev_real_dev(&one) == &other) ||
           (is_vlan_dev(&other) && vlan_dev_real_dev(&other) == &one);
}

class Iwarp final : public Backend {
public:
    Result<GidEntry> find_source(const DevicePort& port, Id& id) const override
    {
        TRY(require(id.link().dev_type != ARPHRD_INFINIBAND, ENODEV));
        auto entry = TRY(adopt(rdma_get_gid_attr(&port.device->raw(), port.number, 0)));
        const RcuSection rcu;
        const net_device* wanted = dev_get_by_index_rcu(&id.network(), id.link().bound_dev_if);
        // Older kernels do not record an iWARP port's interface. Its GID is that interface's MAC.
        auto own = check(rdma_read_gid_attr_ndev_rcu(entry.get()));
        TRY(require(own ? wanted && dev_net(*own) == &id.network() && on_same_link(**own, *wanted)
                        : Gid::of(entry->gid) == Gid::of(gid_of(id, true)),
                    ENODEV));
        return entry;
    }

    Result<> resolve_route(Id& id, unsigned long) const override
    {
        id.finish_route(0);
        return {};
    }

    Result<> listen(Id& id, int backlog) const override
    {
        TRY(open(id, on_request));
        const Result<> listening = check(iw_cm_listen(transport_of(id), backlog));
        if (!listening)
            close(id);
        return listening;
    }

    Result<> connect(Id& id, const rdma_conn_param& parameters) const override
    {
        TRY(open(id, on_event));
        Address::of(transport_of(id)->remote_addr).assign(id.destination());
        TRY(id.qp_to_receive(&parameters));
        iw_cm_conn_param request = transport_parameters(id, parameters);
        const Result<> begun = check(iw_cm_connect(transport_of(id), &request));
        return id.history.blame(begun, cause_of_tcp_failure(begun.status(), Cause::call_failed));
    }

    Result<> accept(Id& id, const rdma_conn_param* parameters) const override
    {
        TRY(require(parameters, EINVAL));
        TRY(id.qp_to_receive(parameters));
        iw_cm_conn_param reply = transport_parameters(id, *parameters);
        return check(iw_cm_accept(transport_of(id), &reply));
    }

    Result<> reject(Id& id, Bytes private_data, u8) const override
    {
        return check(iw_cm_reject(transport_of(id), private_data.data(),
                                  static_cast<u8>(private_data.size())));
    }

    Result<> disconnect(Id& id) const override
    {
        return check(iw_cm_disconnect(transport_of(id), 0));
    }

    /// TCP delivers in order, so data cannot overtake the end of the handshake.
    Result<> notify(Id&, ib_event_type) const override { return {}; }

    Result<> describe_qp(Id& id, ib_qp_attr& attributes, int& mask) const override
    {
        if (id.transport) {
            TRY(check(iw_cm_init_qp_attr(transport_of(id), &attributes, &mask)));
        } else {
            attributes.qp_access_flags = 0;
            mask = IB_QP_STATE | IB_QP_ACCESS_FLAGS;
        }
        attributes.port_num = id.id.port_num;
        mask |= IB_QP_PORT;
        return {};
    }

    void close(Id& id) const override
    {
        iw_destroy_cm_id(transport_of(id));
        id.transport = nullptr;
    }

    Cause cause_of(Id&, const rdma_cm_event& event) const override
    {
        return event.event == RDMA_CM_EVENT_REJECTED
                   ? Cause::peer_rejected_or_closed
                   : cause_of_tcp_failure(event.status, Cause::handshake_failed);
    }

    const char* reject_text(int reason) const override { return iwcm_reject_msg(reason); }
    int consumer_reject_status() const override { return -ECONNREFUSED; }
    iw_cm_id* iwarp_id(Id& id) const override { return transport_of(id); }
};

constinit const Iwarp iwarp;

} // namespace

constinit const Backend& iwarp_backend = iwarp;

} // namespace cmxx::cma
