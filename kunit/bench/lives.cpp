// SPDX-License-Identifier: GPL-2.0
/// Both ends of many connections, without QPs. It uses only Linux's own interface, so the same
/// module loads on either stack.
///
/// As in Linux's consumers, the handlers take each next step and a thread destroys the ids.
#include "base/list.hpp"
#include "kernel/address.hpp"
#include "kernel/lock.hpp"
#include "kernel/memory.hpp"

extern "C" int cm_bench_run(sockaddr* address, unsigned lives, unsigned in_flight);

namespace cmxx::bench {
namespace {

constexpr unsigned most_in_flight = 1024;
constexpr unsigned long timeout_ms = 2000;

class Run;

struct Life {
    void destroy_ids()
    {
        for (rdma_cm_id** id : {&client, &server})
            if (*id)
                rdma_destroy_id(std::exchange(*id, nullptr));
    }

    Run* run = nullptr;
    rdma_cm_id* client = nullptr;
    rdma_cm_id* server = nullptr;
    Atomic<int> connected_ends;
    ListHook hook;
};

class Run : Pinned {
public:
    ~Run()
    {
        if (listener_)
            rdma_destroy_id(listener_);
        for (Life& life : lives_)
            life.destroy_ids();
    }

    Result<> listen(sockaddr& address)
    {
        listener_ = TRY(create(on_listener_event, this));
        TRY(check(rdma_bind_addr(listener_, &address)));
        return check(rdma_listen(listener_, most_in_flight));
    }

    Result<> live(unsigned count, unsigned in_flight)
    {
        unsigned begun = min(count, in_flight);
        for (Life& life : std::span(lives_).first(begun))
            TRY(begin(life));
        for (unsigned ended = 0; ended < count; ++ended) {
            news_.wait();
            TRY(check(failure_.load()));
            Life& life = *ended_.lock()->pop_front();
            life.destroy_ids();
            if (begun < count) {
                ++begun;
                TRY(begin(life));
            }
        }
        return {};
    }

private:
    static Result<rdma_cm_id*> create(rdma_cm_event_handler handler, void* context)
    {
        return check(__rdma_create_kernel_id(&init_net, handler, context, RDMA_PS_TCP, IB_QPT_RC,
                                             "cm_bench"));
    }

    static int on_listener_event(rdma_cm_id* id, rdma_cm_event* event)
    {
        Run& run = *static_cast<Run*>(id->context);
        if (event->event == RDMA_CM_EVENT_CONNECT_REQUEST)
            return run.accept(*id, event->param.conn).status();
        run.fail(*event, Error{ENODEV});
        return 0;
    }

    static int on_event(rdma_cm_id* id, rdma_cm_event* event)
    {
        Life& life = *static_cast<Life*>(id->context);
        if (const Result<> stepped = life.run->step(life, *id, *event); !stepped)
            life.run->fail(*event, stepped.error());
        return 0;
    }

    Result<> begin(Life& life)
    {
        life.run = this;
        life.connected_ends.store(2);
        life.client = TRY(create(on_event, &life));
        const Address& server = Address::of(listener_->route.addr.src_addr);
        return check(rdma_resolve_addr(life.client, nullptr, server.raw(), timeout_ms));
    }

    /// A QP number that comes again too soon would mark its earlier connection as stale.
    rdma_conn_param parameters()
    {
        rdma_conn_param made{};
        made.qp_num = 2 + next_qp_.add(1) % (1 << 23);
        return made;
    }

    /// The request names its life.
    Result<> connect(Life& life, rdma_cm_id& id)
    {
        const u32 index = &life - lives_.data();
        rdma_conn_param request = parameters();
        request.private_data = &index;
        request.private_data_len = sizeof(index);
        return check(rdma_connect_locked(&id, &request));
    }

    Result<> accept(rdma_cm_id& id, const rdma_conn_param& request)
    {
        u32 index = 0;
        TRY(require(request.private_data_len >= sizeof(index), EINVAL));
        __builtin_memcpy(&index, request.private_data, sizeof(index));
        TRY(require(index < lives_.size() && lives_[index].run && !lives_[index].server, EINVAL));
        id.context = &lives_[index];
        id.event_handler = on_event;
        rdma_conn_param reply = parameters();
        TRY(check(rdma_accept(&id, &reply)));
        lives_[index].server = &id;
        return {};
    }

    Result<> step(Life& life, rdma_cm_id& id, const rdma_cm_event& event)
    {
        TRY(require(event.status == 0, event.status < 0 ? -event.status : ECONNREFUSED));
        switch (event.event) {
        case RDMA_CM_EVENT_ADDR_RESOLVED:
            return check(rdma_resolve_route(&id, timeout_ms));
        case RDMA_CM_EVENT_ROUTE_RESOLVED:
            return connect(life, id);
        case RDMA_CM_EVENT_CONNECT_RESPONSE:
            return check(rdma_accept(&id, nullptr));
        case RDMA_CM_EVENT_ESTABLISHED:
            // Only the server hears this, and by then both ends are connected.
            return check(rdma_disconnect(&id));
        case RDMA_CM_EVENT_DISCONNECTED:
            if (&id == life.client)
                TRY(check(rdma_disconnect(&id)));
            end(life);
            return {};
        default:
            return require(event.event == RDMA_CM_EVENT_TIMEWAIT_EXIT, ECONNABORTED);
        }
    }

    void end(Life& life)
    {
        if (life.connected_ends.subtract(1) > 1)
            return;
        ended_.lock()->push_back(life);
        news_.signal();
    }

    void fail(const rdma_cm_event& event, Error error)
    {
        log_warning(rdma_event_msg(event.event), "the run ends here", -error.code);
        failure_.replace(0, -error.code);
        news_.signal();
    }

    rdma_cm_id* listener_ = nullptr;
    std::array<Life, most_in_flight> lives_;
    Guarded<List<Life, &Life::hook>> ended_{lock_class<"cm_bench.ended">};
    /// Signalled once for each life that ends, and for each failure.
    Completion news_;
    Atomic<int> failure_;
    Atomic<u32> next_qp_{get_random_u32()};
};

Result<> run(sockaddr& address, unsigned lives, unsigned in_flight)
{
    TRY(require(in_flight >= 1 && in_flight <= most_in_flight, EINVAL));
    const auto run = TRY(Box<Run>::make(GFP_KERNEL));
    TRY(run->listen(address));
    return run->live(lives, in_flight);
}

} // namespace
} // namespace cmxx::bench

int cm_bench_run(sockaddr* address, unsigned lives, unsigned in_flight)
{
    return cmxx::bench::run(*address, lives, in_flight).status();
}
