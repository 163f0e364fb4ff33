// SPDX-License-Identifier: GPL-2.0
/// An id's life and its events.
#include "cma/id.hpp"

#include "cma/ib_backend.hpp"
#include "cma/module.hpp"

namespace cmxx::cma {
namespace {

/// A kernel consumer's handler may wait for the very receive callback that calls a user's.
LockClass handler_class(Role role)
{
    constexpr std::array classes{lock_class<"rdma_cm.handler">, lock_class<"rdma_cm.user_handler">,
                                 lock_class<"rdma_cm.device_listener">};
    return classes[number(role)];
}

rdma_cm_event simple_event(rdma_cm_event_type kind, int status = 0)
{
    rdma_cm_event event{};
    event.event = kind;
    event.status = status;
    return event;
}

} // namespace

rdma_id_private::rdma_id_private(net& space, Role kind)
    : role(kind), handler_mutex(handler_class(kind))
{
    link().net = get_net(&space);
    rdma_restrack_new(&res, RDMA_RESTRACK_CM_ID);
    // The public struct has a work item that is for the connection manager's own use.
    init_work(&id.net_work, [](work_struct* work) {
        Ref<rdma_id_private>::adopt(&of(&owner_of(&rdma_cm_id::net_work, *work)))
            ->deliver_notices();
    });
}

rdma_id_private::~rdma_id_private()
{
    put_net(&network());
}

void rdma_id_private::dispose(rdma_id_private* id)
{
    manager->ids.free(id);
}

Result<rdma_id_private*> rdma_id_private::create(Gfp flags, net& space, Role kind,
                                                 rdma_cm_event_handler handler, void* context,
                                                 rdma_ucm_port_space port_space, ib_qp_type qp_type)
{
    rdma_id_private* made = TRY(manager->ids.make(flags, space, kind));
    made->id.event_handler = handler;
    made->id.context = context;
    made->id.ps = port_space;
    made->id.qp_type = qp_type;
    manager->roster.insert(*made);
    return made;
}

Result<rdma_id_private*> rdma_id_private::spawn(Gfp flags, Role kind, ib_qp_type qp_type)
{
    rdma_id_private* child =
        TRY(create(flags, network(), kind, id.event_handler, id.context, id.ps, qp_type));
    rdma_restrack_parent_name(&child->res, &res);
    return child;
}

void rdma_id_private::destroy()
{
    auto handler = handler_mutex.lock();
    destroy(handler);
}

void rdma_id_private::destroy(Mutex::Guard& handler)
{
    const auto self = Ref<rdma_id_private>::adopt(this);
    trace<trace_cm_id_destroy>();
    history.on_destroy();
    // Whatever gets the mutex from here on sees this and calls no handler.
    state.force(State::destroying);
    handler.unlock();
    manager->roster.erase(*this);

    if (has_address_query)
        rdma_addr_cancel(&link());
    PathClaim::end(*this);
    if (route_extras && route_extras->service_query)
        route_extras->service_query->cancel();
    if (listening)
        listening->stop();
    // Before the transport's id goes: a driver may look at that while it describes this one.
    rdma_restrack_del(&res);
    if (transport)
        backend().close(*this);
    if (listening)
        listening->close_lobby();
    Memberships::leave_all(*this);
    neighbour_watch.stop();
    binding.release();
    detach();
}

u64 rdma_id_private::service_id(const Address& address) const
{
    return address.family == AF_IB ? u64{address.ib.service_id} : u64{id.ps} << 16 | address.port();
}

const Backend& rdma_id_private::backend() const
{
    return *device_port->backend;
}

Result<> rdma_id_private::attach(DevicePort& port, GidEntry source_gid)
{
    return port.device->enter(*this, port, std::move(source_gid));
}

void rdma_id_private::publish()
{
    rdma_restrack_add(&res);
    trace<trace_cm_id_attach>();
}

void rdma_id_private::detach()
{
    if (device_port)
        device_port->device->leave(*this);
}

void rdma_id_private::on_device_removal()
{
    if (role == Role::device_listener) {
        if (listening->leave_parent())
            destroy();
        return;
    }
    auto handler = handler_mutex.lock();
    // A consumer may learn that the id has a device only from an event that is still queued.
    if (deliver_notices(handler) || !state.is_live())
        return;
    state.force(State::device_removal);
    rdma_cm_event event = simple_event(RDMA_CM_EVENT_DEVICE_REMOVAL);
    deliver(event, handler);
}

int rdma_id_private::call_handler(rdma_cm_event& event)
{
    trace<trace_cm_event_handler>(event.event, event.status);
    history.on_event(event);
    const int verdict = id.event_handler(&id, &event);
    trace<trace_cm_event_done>(event.event, verdict);
    return verdict;
}

bool rdma_id_private::deliver(rdma_cm_event& event, Mutex::Guard& handler)
{
    if (call_handler(event) == 0)
        return false;
    destroy(handler);
    return true;
}

int rdma_id_private::deliver_from_transport(rdma_cm_event& event, Mutex::Guard& handler)
{
    const int verdict = call_handler(event);
    if (verdict != 0) {
        transport = nullptr;
        destroy(handler);
    }
    return verdict;
}

void rdma_id_private::raise(Notice notice)
{
    if (!is_user()) {
        raise_later(notice);
        return;
    }
    notices.set_bits(number(notice));
    deliver_notices();
}

void rdma_id_private::raise_later(Notice notice)
{
    // A kernel consumer may destroy the id the moment that it hears.
    const auto self = share(*this);
    notices.set_bits(number(notice));
    manager->events.queue(id.net_work, *this);
}

std::optional<rdma_cm_event> rdma_id_private::event_for(Notice notice)
{
    const bool failed = query_status != 0;
    switch (notice) {
    case Notice::address_done:
        if (!state.move(State::address_query,
                        failed ? State::address_bound : State::address_resolved))
            return {};
        return simple_event(failed ? RDMA_CM_EVENT_ADDR_ERROR : RDMA_CM_EVENT_ADDR_RESOLVED,
                            query_status);
    case Notice::route_done:
        if (!state.move(State::route_query,
                        failed ? State::address_resolved : State::route_resolved))
            return {};
        return simple_event(failed ? RDMA_CM_EVENT_ROUTE_ERROR : RDMA_CM_EVENT_ROUTE_RESOLVED,
                            query_status);
    case Notice::service_done: {
        const int status = route_extras->service_query->apply_to(*this);
        state.force(status ? State::address_bound : State::service_resolved);
        return simple_event(status ? RDMA_CM_EVENT_ADDRINFO_ERROR : RDMA_CM_EVENT_ADDRINFO_RESOLVED,
                            status);
    }
    case Notice::address_changed:
        return simple_event(RDMA_CM_EVENT_ADDR_CHANGE);
    case Notice::neighbour_moved:
        history.blame(-ETIMEDOUT, abi::Cause::neighbour_moved);
        return simple_event(RDMA_CM_EVENT_UNREACHABLE, -ETIMEDOUT);
    case Notice::path_doubted:
        return IbBackend::review_path(*this);
    default:
        return {};
    }
}

void rdma_id_private::deliver_notices()
{
    auto handler = handler_mutex.lock();
    deliver_notices(handler);
}

bool rdma_id_private::deliver_notices(Mutex::Guard& handler)
{
    while (const u32 waiting = notices.load()) {
        const auto notice = static_cast<Notice>(waiting & -waiting);
        notices.clear_bits(number(notice));
        if (!state.is_live())
            continue;
        if (notice == Notice::membership && memberships->report(*this, handler))
            return true;
        if (auto event = event_for(notice); event && deliver(*event, handler))
            return true;
    }
    return false;
}

} // namespace cmxx::cma
