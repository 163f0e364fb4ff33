// SPDX-License-Identifier: GPL-2.0
/// A connection manager id.
#pragma once

#include <optional>

#include "cma/binding.hpp"
#include "cma/inspect/history.hpp"
#include "cma/listen.hpp"
#include "cma/multicast.hpp"
#include "cma/neighbours.hpp"
#include "cma/path_claim.hpp"
#include "cma/service_query.hpp"
#include "cma/state.hpp"
#include "core_layout.hpp"
#include "kernel/work.hpp"

namespace cmxx::cma {

class Backend;
struct DevicePort;
using Id = rdma_id_private;

enum class Role : u8 {
    /// Its handler may block, and is never called from inside the consumer's own call.
    kernel,
    /// Its handler only queues the event, so it is called wherever the event arises.
    user,
    /// A wildcard listener's child. It has no handler.
    device_listener,
};

/// Events that arise here and not in a transport. Lower bits are delivered first.
enum class Notice : u32 {
    address_done = 1,
    route_done = 2,
    membership = 4,
    address_changed = 8,
    neighbour_moved = 16,
    path_doubted = 32,
    service_done = 64,
};

/// What the consumer has chosen for the connection.
struct Options {
    /// A Q_Key, once known, cannot change.
    Result<> agree_on_qkey(u32 offered)
    {
        TRY(require(offered && one_of(qkey, 0U, offered), EINVAL));
        qkey = offered;
        return {};
    }

    bool allows(const ib_device& device) const
    {
        return one_of<int>(node_type, RDMA_NODE_UNSPECIFIED, device.node_type);
    }

    rdma_ucm_ece ece{};
    u32 qkey = 0;
    std::optional<u8> service_type;
    std::optional<u8> ack_timeout;
    std::optional<u8> min_rnr_timer;
    bool srq = false;
    u8 node_type = RDMA_NODE_UNSPECIFIED;
};

/// What only InfiniBand's routes can need beyond one path record. It is apart from the id, where
/// eight more bytes would cost a slab page one id in eighteen.
struct RouteExtras {
    /// A primary and an alternate, which consumers expect side by side.
    std::array<sa_path_rec, 2> pair;
    sa_path_rec inbound;
    sa_path_rec outbound;
    Ref<ServiceQuery> service_query;
};

/// The bytes between `Members`, laid out from `Start`, and a field that must be at `End`.
template <size_t Start, size_t End, class... Members> constexpr size_t room_after()
{
    constexpr size_t used = [] {
        size_t at = Start;
        ((at = round_up(at, alignof(Members)) + sizeof(Members)), ...);
        return at;
    }();
    static_assert(used <= End, "cmxx: this kernel's private layout of an id has no room for ours");
    return End - used;
}

/// ib_core finds `id`, `state` and `qp_num` by their distance from `res`, as they lie in Linux's
/// own struct of this name. The other parts fill the gaps between those four.
struct rdma_id_private : Counted<rdma_id_private> {
    rdma_id_private(net& space, Role kind);
    ~rdma_id_private();

    /// The reference returned belongs to the consumer, and destroy() ends it.
    static Result<rdma_id_private*> create(Gfp flags, net& space, Role kind,
                                           rdma_cm_event_handler handler, void* context,
                                           rdma_ucm_port_space port_space, ib_qp_type qp_type);
    /// An id with this one's handler, owner and port space.
    Result<rdma_id_private*> spawn(Gfp flags, Role kind, ib_qp_type qp_type);
    static rdma_id_private& of(rdma_cm_id* id) { return owner_of(&rdma_id_private::id, *id); }
    static void dispose(rdma_id_private* id);

    /// Waits for a running handler, and for every operation in flight.
    void destroy();
    void destroy(Mutex::Guard& handler);

    /// A call's move from the one state that allows it.
    Result<StateField::Step> advance(State from, State to)
    {
        return history.blame(state.advance(from, to), abi::Cause::wrong_state);
    }

    Address& source() { return Address::of(id.route.addr.src_addr); }
    Address& destination() { return Address::of(id.route.addr.dst_addr); }
    rdma_dev_addr& link() { return id.route.addr.dev_addr; }
    net& network() { return *link().net; }
    bool is_user() const { return role == Role::user; }
    bool is_datagram() const { return id.qp_type == IB_QPT_UD; }
    u64 service_id(const Address& address) const;

    // These two are for an id that has a device.
    DevicePort& port() const { return *device_port; }
    const Backend& backend() const;

    // Its device. id.cpp

    /// Does not sleep. `source_gid` may be empty.
    Result<> attach(DevicePort& port, GidEntry source_gid);
    /// Lists an attached id with ib_core.
    void publish();
    void detach();
    void on_device_removal();

    // Its events. The caller holds the handler mutex, except to raise. id.cpp

    int call_handler(rdma_cm_event& event);
    /// Destroys the id if the handler asks, and returns whether it did.
    bool deliver(rdma_cm_event& event, Mutex::Guard& handler);
    /// The same from a transport's handler, which returns the result. If that is not zero, the
    /// transport destroys its own id.
    int deliver_from_transport(rdma_cm_event& event, Mutex::Guard& handler);
    void raise(Notice notice);
    /// For any context.
    void raise_later(Notice notice);

    // Its addresses. address.cpp

    Result<> bind(const Address& local, const Address* remote);
    Result<> resolve_address(const Address* local, const Address& remote, unsigned long timeout_ms);
    Result<> resolve_route(unsigned long timeout_ms);
    Result<> set_path(const sa_path_rec& given);
    /// Makes them on first use.
    Result<RouteExtras*> ensure_route_extras();
    /// Makes `path` the id's route.
    void use_path();
    void finish_route(int outcome, bool may_call_handler = true);

    // Its connection. connect.cpp

    Result<> connect(const rdma_conn_param& parameters);
    Result<> accept(const rdma_conn_param* parameters);
    Result<> reject(Bytes private_data, u8 reason);

    // Its QP, if the consumer has it manage one. qp.cpp

    Result<> create_qp(ib_pd& domain, ib_qp_init_attr& wanted);
    void destroy_qp();
    Result<> describe_qp(ib_qp_attr& attributes, int& mask);
    /// With `limits`, those replace the RDMA read depths that the other side asked for.
    Result<> qp_to_receive(const rdma_conn_param* limits);
    Result<> qp_to_send(const rdma_conn_param* limits);
    Result<> qp_to_error();

    template <auto Tracepoint> void trace(auto... details)
    {
        Tracepoint(&id, res.id, options.service_type.value_or(0), details...);
    }

    u64 roster_key() const { return std::bit_cast<u64>(this); }

    [[no_unique_address]] History history;
    /// Its device's removal has come to it. Under its part of the roster.
    bool is_evicted = false;
    rdma_cm_id id{};
    sa_path_rec path;
    const u32 starting_psn = get_random_u32() & 0xffffff;
    Atomic<u32> notices;
    /// Of the address or route query that has ended.
    short query_status = 0;
    const Role role;
    /// ib_core may have a request that points into this id.
    bool has_address_query = false;
    u8 before_state[room_after<sizeof(id), core_layout::state, sa_path_rec, u32, u32, short, Role,
                               bool>()];
    StateField state;

    /// Serialises the id's events, and holds them off during a connect or an accept.
    Mutex handler_mutex;
    Mutex qp_mutex{lock_class<"rdma_cm.qp">};
    Binding binding;
    NeighbourWatch neighbour_watch;
    DevicePort* device_port = nullptr;
    TableHook roster_hook;
    /// The back end's ib_cm_id or iw_cm_id.
    void* transport = nullptr;
    u8 before_qp_num[room_after<core_layout::state + sizeof(state), core_layout::qp_num, Mutex,
                                Mutex, Binding, NeighbourWatch, void*, TableHook, void*>()];
    u32 qp_num = 0;

    Options options;
    u8 before_res[room_after<core_layout::qp_num + sizeof(qp_num), core_layout::res, Options>()];
    rdma_restrack_entry res{};

    Box<Listening> listening;
    Box<Memberships> memberships;
    Box<RouteExtras> route_extras;
    Ref<PathClaim> path_claim;

private:
    void deliver_notices();
    /// Returns whether the handler had the id destroyed.
    bool deliver_notices(Mutex::Guard& handler);
    std::optional<rdma_cm_event> event_for(Notice notice);
    void finish_address(int outcome, const Address& resolved_source);
    Result<> resolve_ip(unsigned long timeout_ms);
};

/// What rdma_translate_ip() does, for an AF_IB address.
void describe_infiniband_link(const Address& local, rdma_dev_addr& link);

#define CMXX_PLACED(field)                                                                         \
    static_assert(__builtin_offsetof(rdma_id_private, field) -                                     \
                          __builtin_offsetof(rdma_id_private, id) ==                               \
                      core_layout::field - core_layout::id,                                        \
                  "cmxx: this kernel's private layout of an id has " #field " out of our reach")
CMXX_PLACED(state);
CMXX_PLACED(qp_num);
CMXX_PLACED(res);
#undef CMXX_PLACED

} // namespace cmxx::cma
