// SPDX-License-Identifier: GPL-2.0
/// rdma_cm, and the helpers of ib_core, as rdma_ucm sees them.
#include "cma/user/module.hpp"
#include "kernel/user_memory.hpp"
#include "tools/fuzz/kernel/commands.hpp"

namespace cmxx::fuzz::manager {
namespace {

struct Id : rdma_cm_id {
    std::array<sa_path_rec, 2> paths{};
    std::vector<void*> groups;
    mutex handler{};
    bool listens = false;
    bool evicted = false;
};

std::vector<Id*> ids;
file* caller = nullptr;

Id& make_id(const rdma_cm_id& like)
{
    Id& id = *ids.emplace_back(new Id{like});
    id.route.path_rec = id.paths.data();
    return id;
}

Id& own(rdma_cm_id* id)
{
    kernel.expect_may_sleep();
    insist(!caller ||
               &static_cast<user::Context*>(id->context)->channel() == &user::channel_of(*caller),
           "a program reaches only the ids of its own file");
    return *static_cast<Id*>(id);
}

Id& attached(rdma_cm_id* id)
{
    insist(own(id).device, "this call is made only for an id with a device");
    return own(id);
}

int verdict()
{
    return kernel.fails_now() ? -EIO : 0;
}

/// Reads all that rdma_cm would, for the sanitizer to see.
void read(const void* data, size_t size)
{
    std::array<u8, 256> copy;
    insist(copy_into(copy, bytes_at(data, size)), "private data is short");
    asm volatile("" : : "r"(copy.data()) : "memory");
}

void keep(__kernel_sockaddr_storage& kept, const sockaddr* given)
{
    const Address& address = Address::of(*given);
    insist(address.size(), "an address is of a known family");
    Address::of(kept).assign(address);
}

void attach(Id& id)
{
    id.device = &device();
    id.port_num = 1;
}

int send(rdma_cm_id* id, const rdma_conn_param* parameters)
{
    const bool has_qkey = Address::of(attached(id).route.addr.src_addr).family == AF_IB;
    if (parameters) {
        read(parameters->private_data, parameters->private_data_len);
        insist(parameters->qp_num < 1 << 24 && (has_qkey || !parameters->qkey),
               "a connection's parameters are in range");
    }
    return verdict();
}

int tell(Id& id, rdma_cm_event& event)
{
    const user::HandlerLock lock(&id);
    return id.event_handler(&id, &event);
}

void offer_request(Id& listener, rdma_cm_event& event)
{
    Id& child = make_id(listener);
    attach(child);
    const user::HandlerLock lock(&listener);
    if (tell(child, event))
        rdma_destroy_id(&child);
}

} // namespace

void report(const News& news, Bytes private_data)
{
    if (ids.empty())
        return;
    Id& id = *ids[news.id % ids.size()];
    Zeroed<rdma_cm_event> event;
    event.event = static_cast<rdma_cm_event_type>(news.kind % (RDMA_CM_EVENT_TIMEWAIT_EXIT + 1));
    event.status = news.status;
    event.param.conn.private_data = private_data.data();
    event.param.conn.private_data_len = private_data.size();

    if (id.evicted || event.event == RDMA_CM_EVENT_DEVICE_REMOVAL)
        return;
    if (event.event == RDMA_CM_EVENT_CONNECT_REQUEST) {
        if (id.listens)
            offer_request(id, event);
        return;
    }
    if (!id.device)
        return;
    if (one_of(event.event, RDMA_CM_EVENT_MULTICAST_JOIN, RDMA_CM_EVENT_MULTICAST_ERROR)) {
        if (id.groups.empty())
            return;
        event.param.ud.private_data = id.groups[news.paths % id.groups.size()];
        event.param.ud.private_data_len = 0;
    }
    if (event.event == RDMA_CM_EVENT_ROUTE_RESOLVED)
        id.route.num_pri_alt_paths = 1 + news.paths % id.paths.size();
    insist(tell(id, event) == 0, "the handler refuses only requests");
}

void expect_calls_from(file* opened)
{
    caller = opened;
}

void expect_no_ids()
{
    insist(ids.empty(), "closing the files destroys every id");
}

ib_device& device()
{
    static ib_device only{};
    return only;
}

} // namespace cmxx::fuzz::manager

using namespace cmxx;
using namespace cmxx::fuzz;
using namespace cmxx::fuzz::manager;

rdma_cm_id* cmxx_rdma_create_prompt_id(rdma_cm_event_handler handler, void* context,
                                       rdma_ucm_port_space space, ib_qp_type qp_type)
{
    insist(one_of(space, RDMA_PS_IPOIB, RDMA_PS_IB, RDMA_PS_TCP, RDMA_PS_UDP),
           "a port space is one of the four");
    if (kernel.fails_now())
        return pointer_or_error<rdma_cm_id>(Error{ENOMEM});
    return &make_id(
        {.context = context, .event_handler = handler, .ps = space, .qp_type = qp_type});
}

void rdma_destroy_id(rdma_cm_id* id)
{
    // It waits for the handler.
    rdma_lock_handler(id);
    rdma_unlock_handler(id);
    insist(std::erase(ids, id) == 1, "an id is destroyed once");
    delete static_cast<Id*>(id);
}

void rdma_lock_handler(rdma_cm_id* id)
{
    mutex_lock_nested(&static_cast<Id*>(id)->handler, 0);
}

void rdma_unlock_handler(rdma_cm_id* id)
{
    mutex_unlock(&static_cast<Id*>(id)->handler);
}

void cmxx_rdma_evict_user_ids(ib_device*)
{
    for (Id* id : ids) {
        Zeroed<rdma_cm_event> event;
        event.event = RDMA_CM_EVENT_DEVICE_REMOVAL;
        if (id->device && !std::exchange(id->evicted, true))
            tell(*id, event);
    }
}

int rdma_bind_addr(rdma_cm_id* id, sockaddr* address)
{
    keep(own(id).route.addr.src_addr, address);
    if (!Address::of(*address).is_wildcard())
        attach(own(id));
    return verdict();
}

int rdma_resolve_addr(rdma_cm_id* id, sockaddr* source, const sockaddr* destination, unsigned long)
{
    // A source of no size is passed on unchecked, as Linux does, and rdma_cm looks at its family.
    keep(own(id).route.addr.src_addr, Address::of(*source).size() ? source : destination);
    keep(id->route.addr.dst_addr, destination);
    attach(own(id));
    return verdict();
}

int rdma_listen(rdma_cm_id* id, int backlog)
{
    insist(backlog > 0 && backlog <= user::manager->max_backlog.value(), "a backlog is in range");
    const int status = verdict();
    own(id).listens |= status == 0;
    return status;
}

int rdma_connect_ece(rdma_cm_id* id, rdma_conn_param* parameters, rdma_ucm_ece*)
{
    return send(id, parameters);
}

int rdma_accept_ece(rdma_cm_id* id, rdma_conn_param* parameters, rdma_ucm_ece*)
{
    return send(id, parameters);
}

int rdma_reject(rdma_cm_id* id, const void* data, u8 size, u8 reason)
{
    read(data, size);
    insist(one_of(reason, IB_CM_REJ_CONSUMER_DEFINED, IB_CM_REJ_VENDOR_OPTION_NOT_SUPPORTED),
           "a program gives only its own reasons");
    return send(id, nullptr);
}

int rdma_init_qp_attr(rdma_cm_id* id, ib_qp_attr* attributes, int*)
{
    insist(attributes->qp_state <= IB_QPS_ERR, "a QP's state exists");
    return send(id, nullptr);
}

int rdma_join_multicast(rdma_cm_id* id, sockaddr* address, u8 state, void* context)
{
    __kernel_sockaddr_storage group;
    keep(group, address);
    insist(one_of(state, 1 << FULLMEMBER_JOIN, 1 << SENDONLY_FULLMEMBER_JOIN),
           "a membership is of a known kind");
    const int status = verdict();
    if (status == 0)
        attached(id).groups.push_back(context);
    return status;
}

void cmxx_rdma_leave_multicast(rdma_cm_id* id, void* context)
{
    insist(std::erase(own(id).groups, context) == 1, "only a group that was joined is left");
}

int rdma_set_ib_path(rdma_cm_id* id, sa_path_rec* path)
{
    attached(id).paths[0] = *path;
    id->route.num_pri_alt_paths = 1;
    return verdict();
}

void cmxx_rdma_backlog_has_room(rdma_cm_id* listener)
{
    insist(static_cast<Id*>(listener)->listens, "only a listener has a backlog");
}

// clang-format off
int rdma_resolve_route(rdma_cm_id* id, unsigned long) { return send(id, nullptr); }
int rdma_disconnect(rdma_cm_id* id) { return send(id, nullptr); }
int rdma_notify(rdma_cm_id* id, ib_event_type) { return send(id, nullptr); }
int rdma_set_ack_timeout(rdma_cm_id* id, u8) { return own(id), verdict(); }
int rdma_set_afonly(rdma_cm_id* id, int) { return own(id), verdict(); }
int rdma_set_reuseaddr(rdma_cm_id* id, int) { return own(id), verdict(); }
void rdma_set_service_type(rdma_cm_id* id, int) { own(id); }
u64 rdma_get_service_id(rdma_cm_id* id, sockaddr*) { return own(id).ps; }
void rdma_read_gids(rdma_cm_id* id, ib_gid*, ib_gid*) { own(id); }
void cmxx_rdma_cork(rdma_cm_id* id) { attached(id); }
void cmxx_rdma_flush() {}
void cmxx_rdma_blame_foreign_channel() {}

// A script picks the kind of port as it picks failures. The converters leave their zeros.
bool rdma_cap_ib_cm(const ib_device*, unsigned) { return !kernel.fails_now(); }
bool rdma_cap_opa_ah(ib_device*, unsigned) { return kernel.fails_now(); }
bool rdma_protocol_roce(const ib_device*, unsigned) { return kernel.fails_now(); }
u16 ib_addr_get_pkey(rdma_dev_addr*) { return 0xffff; }
void ib_copy_ah_attr_to_user(ib_device*, ib_uverbs_ah_attr*, rdma_ah_attr*) {}
void ib_copy_path_rec_to_user(ib_user_path_rec* to, sa_path_rec* from) { to->mtu = from->mtu; }
void ib_copy_qp_attr_to_user(ib_device*, ib_uverbs_qp_attr*, ib_qp_attr*) {}
void ib_sa_unpack_path(void*, sa_path_rec*) {}
void sa_convert_path_ib_to_opa(sa_path_rec*, sa_path_rec*) {}
void sa_convert_path_opa_to_ib(sa_path_rec*, sa_path_rec*) {}
// clang-format on
