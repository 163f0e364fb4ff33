// SPDX-License-Identifier: GPL-2.0
/// The C interface.
#include "cma/module.hpp"

using namespace cmxx;
using namespace cmxx::cma;
using abi::Call;

namespace {

/// In the order of rdma_cm_event_type. Consumers print these, so even the stray blank is Linux's.
constexpr std::array event_names{
    "address resolved", "address error",    "route resolved ", "route error",
    "connect request",  "connect response", "connect error",   "unreachable",
    "rejected",         "established",      "disconnected",    "device removal",
    "multicast join",   "multicast error",  "address change",  "timewait exit",
};

/// `module_name` is null for a program's id, which is listed under the calling process.
Result<rdma_cm_id*> create(net& space, rdma_cm_event_handler handler, void* context,
                           rdma_ucm_port_space port_space, ib_qp_type qp_type, Role role,
                           const char* module_name)
{
    Id* id = TRY(Id::create(GFP_KERNEL, space, role, handler, context, port_space, qp_type));
    rdma_restrack_set_name(&id->res, module_name);
    return &id->id;
}

/// Makes a call whose failure the administrator may want explained. After one that succeeds, a
/// handler may already have destroyed the id.
int attempt(rdma_cm_id* handle, abi::Call call, auto run)
{
    Id& id = Id::of(handle);
    id.history.begin(call);
    const Result<> result = run(id);
    if (!result)
        id.history.on_failed_call(result.status());
    return result.status();
}

} // namespace

rdma_cm_id* __rdma_create_kernel_id(net* space, rdma_cm_event_handler handler, void* context,
                                    rdma_ucm_port_space port_space, ib_qp_type qp_type,
                                    const char* caller)
{
    return pointer_or_error(
        create(*space, handler, context, port_space, qp_type, Role::kernel, caller));
}

rdma_cm_id* rdma_create_user_id(rdma_cm_event_handler handler, void* context,
                                rdma_ucm_port_space port_space, ib_qp_type qp_type)
{
    return pointer_or_error(
        create(*current_net(), handler, context, port_space, qp_type, Role::kernel, nullptr));
}

rdma_cm_id* cmxx_rdma_create_prompt_id(rdma_cm_event_handler handler, void* context,
                                       rdma_ucm_port_space port_space, ib_qp_type qp_type)
{
    return pointer_or_error(
        create(*current_net(), handler, context, port_space, qp_type, Role::user, nullptr));
}

void rdma_destroy_id(rdma_cm_id* id)
{
    Id::of(id).destroy();
}

int rdma_bind_addr(rdma_cm_id* id, sockaddr* address)
{
    return attempt(id, Call::bind,
                   [&](Id& self) { return self.bind(Address::of(*address), nullptr); });
}

int rdma_resolve_addr(rdma_cm_id* id, sockaddr* source, const sockaddr* destination,
                      unsigned long timeout_ms)
{
    const Address* local = source ? &Address::of(*source) : nullptr;
    return attempt(id, Call::resolve_address, [&](Id& self) {
        return self.resolve_address(local, Address::of(*destination), timeout_ms);
    });
}

int rdma_resolve_ib_service(rdma_cm_id* id, rdma_ucm_ib_service* wanted)
{
    return attempt(id, Call::resolve_address,
                   [&](Id& self) { return ServiceQuery::start(self, *wanted); });
}

int rdma_resolve_route(rdma_cm_id* id, unsigned long timeout_ms)
{
    return attempt(id, Call::resolve_route,
                   [&](Id& self) { return self.resolve_route(timeout_ms); });
}

int rdma_set_ib_path(rdma_cm_id* id, sa_path_rec* path)
{
    return attempt(id, Call::resolve_route, [&](Id& self) { return self.set_path(*path); });
}

int rdma_listen(rdma_cm_id* id, int backlog)
{
    return attempt(id, Call::listen, [&](Id& self) { return Listening::start(self, backlog); });
}

int rdma_connect_locked(rdma_cm_id* id, rdma_conn_param* parameters)
{
    return attempt(id, Call::connect, [&](Id& self) {
        return self.connect(parameters ? *parameters : rdma_conn_param{});
    });
}

int rdma_connect(rdma_cm_id* id, rdma_conn_param* parameters)
{
    const auto handler = Id::of(id).handler_mutex.lock();
    return rdma_connect_locked(id, parameters);
}

int rdma_connect_ece(rdma_cm_id* id, rdma_conn_param* parameters, rdma_ucm_ece* ece)
{
    Id::of(id).options.ece = *ece;
    return rdma_connect(id, parameters);
}

int rdma_accept(rdma_cm_id* id, rdma_conn_param* parameters)
{
    return attempt(id, Call::accept, [&](Id& self) { return self.accept(parameters); });
}

int rdma_accept_ece(rdma_cm_id* id, rdma_conn_param* parameters, rdma_ucm_ece* ece)
{
    Id::of(id).options.ece = *ece;
    return rdma_accept(id, parameters);
}

int rdma_reject(rdma_cm_id* id, const void* data, u8 size, u8 reason)
{
    return attempt(id, Call::reject,
                   [&](Id& self) { return self.reject(bytes_at(data, size), reason); });
}

int rdma_notify(rdma_cm_id* id, ib_event_type event)
{
    Id& self = Id::of(id);
    return self.transport ? self.backend().notify(self, event).status() : -EINVAL;
}

int rdma_disconnect(rdma_cm_id* id)
{
    Id& self = Id::of(id);
    self.history.on_disconnect();
    return self.transport ? self.backend().disconnect(self).status() : -EINVAL;
}

int rdma_create_qp(rdma_cm_id* id, ib_pd* domain, ib_qp_init_attr* wanted)
{
    return attempt(id, Call::create_qp, [&](Id& self) { return self.create_qp(*domain, *wanted); });
}

void rdma_destroy_qp(rdma_cm_id* id)
{
    Id::of(id).destroy_qp();
}

int rdma_init_qp_attr(rdma_cm_id* id, ib_qp_attr* attributes, int* mask)
{
    return Id::of(id).describe_qp(*attributes, *mask).status();
}

int rdma_join_multicast(rdma_cm_id* id, sockaddr* group, u8 join_state, void* context)
{
    return attempt(id, Call::join, [&](Id& self) {
        return Memberships::join(self, Address::of(*group), join_state, context);
    });
}

void rdma_leave_multicast(rdma_cm_id* id, sockaddr* group)
{
    Memberships::leave(Id::of(id), &Address::of(*group), nullptr);
}

void cmxx_rdma_leave_multicast(rdma_cm_id* id, void* context)
{
    Memberships::leave(Id::of(id), nullptr, context);
}

void rdma_lock_handler(rdma_cm_id* id)
{
    Id::of(id).handler_mutex.enter();
}

void rdma_unlock_handler(rdma_cm_id* id)
{
    Id::of(id).handler_mutex.leave();
}

void rdma_set_service_type(rdma_cm_id* id, int service_type)
{
    Id::of(id).options.service_type = static_cast<u8>(service_type);
}

int rdma_set_reuseaddr(rdma_cm_id* id, int reuse)
{
    Id& self = Id::of(id);
    // Others may already be relying on a bound id's consent.
    if (reuse ? self.state.is(State::listen) : !self.state.is(State::idle))
        return -EINVAL;
    self.binding.reuse_address = reuse;
    return 0;
}

int rdma_set_afonly(rdma_cm_id* id, int only)
{
    Id& self = Id::of(id);
    if (!self.state.is(State::idle, State::address_bound))
        return -EINVAL;
    self.binding.family_only = only;
    self.binding.family_only_chosen = true;
    return 0;
}

int rdma_restrict_node_type(rdma_cm_id* id, u8 node_type)
{
    if (!one_of<int>(node_type, RDMA_NODE_UNSPECIFIED, RDMA_NODE_IB_CA, RDMA_NODE_RNIC))
        return -EINVAL;
    if (!Id::of(id).state.is(State::idle))
        return -EALREADY;
    Id::of(id).options.node_type = node_type;
    return 0;
}

int rdma_set_ack_timeout(rdma_cm_id* id, u8 timeout)
{
    if (!one_of(id->qp_type, IB_QPT_RC, IB_QPT_XRC_INI))
        return -EINVAL;
    Id::of(id).options.ack_timeout = timeout;
    return 0;
}

int rdma_set_min_rnr_timer(rdma_cm_id* id, u8 timer)
{
    if (timer > 31 || !one_of(id->qp_type, IB_QPT_RC, IB_QPT_XRC_TGT))
        return -EINVAL;
    Id::of(id).options.min_rnr_timer = timer;
    return 0;
}

u64 rdma_get_service_id(rdma_cm_id* id, sockaddr* address)
{
    return network_order(Id::of(id).service_id(Address::of(*address)));
}

void rdma_read_gids(rdma_cm_id* id, ib_gid* source, ib_gid* destination)
{
    Id& self = Id::of(id);
    if (source)
        *source = id->device ? self.backend().gid_of(self, true) : ib_gid{};
    if (destination)
        *destination = id->device ? self.backend().gid_of(self, false) : ib_gid{};
}

const char* rdma_event_msg(rdma_cm_event_type event)
{
    return event < event_names.size() ? event_names[event] : "unrecognized event";
}

const char* rdma_reject_msg(rdma_cm_id* id, int reason)
{
    return id->device ? Id::of(id).backend().reject_text(reason) : "unrecognized transport";
}

const void* rdma_consumer_reject_data(rdma_cm_id* id, rdma_cm_event* event, u8* size)
{
    const bool from_consumer =
        id->device && event->status == Id::of(id).backend().consumer_reject_status();
    *size = from_consumer ? event->param.conn.private_data_len : 0;
    return from_consumer ? event->param.conn.private_data : nullptr;
}

iw_cm_id* rdma_iw_cm_id(rdma_cm_id* id)
{
    return id->device ? Id::of(id).backend().iwarp_id(Id::of(id)) : nullptr;
}

rdma_cm_id* rdma_res_to_id(rdma_restrack_entry* entry)
{
    return &owner_of(&Id::res, *entry).id;
}

void cmxx_rdma_backlog_has_room(rdma_cm_id* listener)
{
    cmxx_lobby_leave(Id::of(listener).listening->lobby);
}

void cmxx_rdma_blame_foreign_channel()
{
    Incident incident{.owner = Party::of(*current_task())};
    incident.record.cause = abi::Cause::foreign_channel;
    incident.record.status = -EACCES;
    incident.record.count = 1;
    Namespace::of(*current_net()).journal.add(incident, precise_now());
}

void cmxx_rdma_cork(rdma_cm_id* id)
{
    if (id->device)
        cmxx_ib_cm_cork(id->device, id->port_num);
}

void cmxx_rdma_flush()
{
    const RcuSection rcu;
    for (Device& device : manager->devices)
        for (const DevicePort& port : device.ports())
            cmxx_ib_cm_flush(&device.raw(), port.number);
}

void cmxx_rdma_evict_user_ids(ib_device* device)
{
    if (Device* ours = Device::of(*device))
        ours->evict(Device::Tenants::programs);
}
