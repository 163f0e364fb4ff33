// SPDX-License-Identifier: GPL-2.0
#include "kunit/stress/tenant.hpp"

#include "kunit/stress/glue.hpp"

namespace cmxx::stress {
namespace {

constexpr unsigned long timeout_ms = 500;
/// siw forgets a connection that overflows this, and frees the listener when that ends.
constexpr int backlog = 64;

// These are as in tools/tests/ucm/races.cpp, so that each side reaches the other.
constexpr std::array ports{"9100", "9101"};
constexpr u8 from_program = 'P';
constexpr u8 from_kernel = 'K';

Address group_address()
{
    Address group = Address::any(AF_INET);
    group.ipv4 = 0xef010101;
    return group;
}

class [[nodiscard]] InHandler : Pinned {
public:
    explicit InHandler(Atomic<bool>& flag) : flag_(flag)
    {
        cm_stress_expect(!flag_.exchange(true), "one handler at a time");
    }
    ~InHandler() { flag_.store(false); }

private:
    Atomic<bool>& flag_;
};

} // namespace

void Counts::report() const
{
    for (size_t kind = 0; kind < heard.size(); ++kind) {
        const char* name = rdma_event_msg(static_cast<rdma_cm_event_type>(kind));
        cm_stress_report("heard ", name, heard[kind].load());
        cm_stress_report("refused ", name, refused[kind].load());
    }
    cm_stress_report("request of a program", "", requests_of_programs.load());
    cm_stress_report("established with a QP", "", established_with_qp.load());
    cm_stress_report("destroy during a handler", "", destroyed_during_handler.load());
}

Result<> Verbs::create(rdma_cm_id& id)
{
    TRY(require(!device_ && cm_stress_hold_device(id.device), ENODEV));
    device_ = id.device;
    domain_ = TRY(check(__ib_alloc_pd(device_, 0, "cm_stress")));
    const ib_cq_init_attr queue{.cqe = 2, .comp_vector = 0, .flags = 0};
    completions_ =
        TRY(check(__ib_create_cq(device_, nullptr, nullptr, nullptr, &queue, "cm_stress")));
    ib_qp_init_attr wanted{};
    wanted.send_cq = wanted.recv_cq = completions_;
    wanted.cap.max_send_wr = wanted.cap.max_recv_wr = 1;
    wanted.cap.max_send_sge = wanted.cap.max_recv_sge = 1;
    wanted.qp_type = id.qp_type;
    TRY(check(rdma_create_qp(&id, domain_, &wanted)));
    qp_ = id.qp;
    return {};
}

void Verbs::destroy_qp_of(rdma_cm_id& id)
{
    if (std::exchange(qp_, nullptr))
        rdma_destroy_qp(&id);
}

void Verbs::destroy()
{
    if (qp_)
        ib_destroy_qp(qp_);
    if (completions_)
        ib_destroy_cq_user(completions_, nullptr);
    if (domain_)
        ib_dealloc_pd_user(domain_, nullptr);
    if (device_)
        ib_device_put(device_);
    *this = {};
}

Tenant* House::find_vacant()
{
    for (Tenant& tenant : tenants) {
        if (!tenant.claim())
            continue;
        if (tenant.is_vacant())
            return &tenant;
        tenant.release();
    }
    return nullptr;
}

Dice& Tenant::dice() const
{
    return house_->dice;
}

void Tenant::move_in(House& house, rdma_cm_id& id)
{
    house_ = &house;
    leaving_ = false;
    unanswered_.reset();
    id.context = this;
    id_.store(&id);
}

void Tenant::start(House& house)
{
    const bool is_datagram = house.dice.percent(25);
    auto id = check(__rdma_create_kernel_id(&init_net, on_event, this,
                                            is_datagram ? RDMA_PS_UDP : RDMA_PS_TCP,
                                            is_datagram ? IB_QPT_UD : IB_QPT_RC, "cm_stress"));
    if (!id)
        return;
    move_in(house, **id);
    if (!begin(**id))
        vacate();
}

Result<> Tenant::begin(rdma_cm_id& id)
{
    Address address;
    TRY(check(cm_stress_address(dice().any(), ports[dice().below(ports.size())], &address)));
    if (dice().percent(25))
        return listen(id, address);
    if (id.qp_type == IB_QPT_UD && dice().percent(40))
        return join(id, address);
    // This shortens the timewait on RoCE.
    rdma_set_ack_timeout(&id, 8);
    return check(rdma_resolve_addr(&id, nullptr, address.raw(), timeout_ms));
}

Result<> Tenant::listen(rdma_cm_id& id, Address& local)
{
    if (dice().percent(30))
        local.set_host({});
    TRY(check(rdma_bind_addr(&id, local.raw())));
    return check(rdma_listen(&id, backlog));
}

Result<> Tenant::join(rdma_cm_id& id, Address& local)
{
    local.ip_port = 0;
    TRY(check(rdma_bind_addr(&id, local.raw())));
    return check(rdma_join_multicast(&id, group_address().raw(), 1 << FULLMEMBER_JOIN, this));
}

void Tenant::disturb()
{
    if (dice().percent(in_handler_.load() ? 80 : 35)) {
        vacate();
        return;
    }
    rdma_cm_id& id = *id_.load();
    rdma_lock_handler(&id);
    std::optional<rdma_cm_event_type> unanswered;
    {
        const auto calling = calling_.lock();
        std::swap(unanswered, unanswered_);
        if (unanswered && !is_doomed() && !answer(id, *unanswered))
            doomed_.store(true);
    }
    rdma_unlock_handler(&id);
    if (unanswered)
        return;

    if (id.qp_type == IB_QPT_UD) {
        rdma_leave_multicast(&id, group_address().raw());
    } else {
        const auto calling = calling_.lock();
        dice().percent(70) ? rdma_disconnect(&id) : rdma_notify(&id, IB_EVENT_COMM_EST);
    }
}

void Tenant::vacate()
{
    if (rdma_cm_id* id = id_.load()) {
        {
            const auto calling = calling_.lock();
            leaving_ = true;
        }
        // Consumers differ in which goes first.
        if (dice().percent(50))
            verbs_.destroy_qp_of(*id);
        if (in_handler_.load())
            house_->counts.destroyed_during_handler.add(1);
        rdma_destroy_id(id);
        id_.store(nullptr);
        cm_stress_expect(!in_handler_.load(), "a destroy waits for the handler");
    }
    verbs_.destroy();
    doomed_.store(false);
}

int Tenant::on_event(rdma_cm_id* id, rdma_cm_event* event)
{
    Tenant& tenant = *static_cast<Tenant*>(id->context);
    return event->event == RDMA_CM_EVENT_CONNECT_REQUEST ? tenant.hear_request(*id, *event)
                                                         : tenant.hear(*id, event->event);
}

int Tenant::hear_request(rdma_cm_id& id, const rdma_cm_event& event)
{
    const InHandler in_handler(in_handler_);
    cm_stress_expect(id_.load(), "no request after the listener's destroy");
    const Bytes data = bytes_at(event.param.conn.private_data, event.param.conn.private_data_len);
    if (!data.empty() && data[0] == from_program)
        house_->counts.requests_of_programs.add(1);
    Tenant* child = house_->find_vacant();
    if (!child)
        return -ENOMEM;
    child->move_in(*house_, id);
    child->release();
    return child->hear(id, event.event);
}

int Tenant::hear(rdma_cm_id& id, rdma_cm_event_type kind)
{
    {
        const InHandler in_handler(in_handler_);
        cm_stress_expect(id_.load() == &id, "no event after a destroy");
        house_->counts.heard[kind].add(1);
        if (kind == RDMA_CM_EVENT_ESTABLISHED && id.qp)
            house_->counts.established_with_qp.add(1);
        if (dice().percent(10))
            msleep(dice().below(20));
        if (goes_on(id, kind))
            return 0;
        doomed_.store(true);
        if (!claim())
            return 0;
    }
    house_->counts.refused[kind].add(1);
    id_.store(nullptr);
    release();
    return -ECONNABORTED;
}

bool Tenant::goes_on(rdma_cm_id& id, rdma_cm_event_type kind)
{
    // The first of each kind is refused, because some kinds are rare.
    if (!house_->counts.refused[kind].load() || dice().percent(6))
        return false;
    const auto calling = calling_.lock();
    if (leaving_)
        return true;
    if (kind != RDMA_CM_EVENT_DEVICE_REMOVAL && dice().percent(10)) {
        unanswered_ = kind;
        return true;
    }
    unanswered_.reset();
    return bool{answer(id, kind)};
}

/// Fails if the id is of no more use. The caller holds the handler's lock.
Result<> Tenant::answer(rdma_cm_id& id, rdma_cm_event_type kind)
{
    switch (kind) {
    case RDMA_CM_EVENT_ADDR_RESOLVED:
        return check(rdma_resolve_route(&id, timeout_ms));
    case RDMA_CM_EVENT_ROUTE_RESOLVED:
        return shake_hands(id, rdma_connect_locked);
    case RDMA_CM_EVENT_CONNECT_REQUEST:
        if (dice().percent(10))
            return check(rdma_reject(&id, &from_kernel, 1, IB_CM_REJ_CONSUMER_DEFINED));
        return shake_hands(id, rdma_accept);
    case RDMA_CM_EVENT_CONNECT_RESPONSE:
        return check(rdma_accept(&id, nullptr));
    case RDMA_CM_EVENT_ESTABLISHED:
    case RDMA_CM_EVENT_DISCONNECTED:
        return id.qp_type == IB_QPT_RC && dice().percent(60) ? check(rdma_disconnect(&id))
                                                             : Result<>();
    case RDMA_CM_EVENT_DEVICE_REMOVAL:
        return Error{ENODEV};
    default:
        return require(dice().percent(30), ECONNABORTED);
    }
}

/// Without a QP the call names one that does not exist. The IB CM does not mind, and iWARP fails.
Result<> Tenant::shake_hands(rdma_cm_id& id, int (*call)(rdma_cm_id*, rdma_conn_param*))
{
    if (dice().percent(rdma_protocol_iwarp(id.device, id.port_num) ? 95 : 40))
        TRY(verbs_.create(id));
    rdma_conn_param made{};
    made.private_data = &from_kernel;
    made.private_data_len = 1;
    made.qp_num = 0x800000 + dice().below(0x700000);
    return check(call(&id, &made));
}

} // namespace cmxx::stress
