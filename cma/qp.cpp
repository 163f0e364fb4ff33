// SPDX-License-Identifier: GPL-2.0
/// The QP that an id manages for a kernel consumer. Programs move their own.
#include "cma/module.hpp"

namespace cmxx::cma {
namespace {

constexpr auto as_agreed = [](ib_qp_attr&) {};

Result<> modify(ib_qp& qp, ib_qp_state state, int mask = 0)
{
    ib_qp_attr attributes{};
    attributes.qp_state = state;
    return check(ib_modify_qp(&qp, &attributes, IB_QP_STATE | mask));
}

Result<> move(Id& id, ib_qp& qp, ib_qp_state target, const auto& adjust)
{
    ib_qp_attr attributes{};
    attributes.qp_state = target;
    int mask = 0;
    TRY(id.describe_qp(attributes, mask));
    adjust(attributes);
    return id.history.blame(check(ib_modify_qp(&qp, &attributes, mask)), abi::Cause::qp_failed);
}

Result<ib_qp*> make_qp(Id& id, ib_pd& domain, ib_qp_init_attr& wanted)
{
    TRY(require(id.id.device == domain.device, EINVAL));
    wanted.port_num = id.id.port_num;
    ib_qp* qp = TRY(check(ib_create_qp(&domain, &wanted)));
    Undo destroy([&] { ib_destroy_qp(qp); });
    TRY(move(id, *qp, IB_QPS_INIT, as_agreed));
    // A datagram QP waits for no other side.
    if (id.is_datagram()) {
        TRY(modify(*qp, IB_QPS_RTR));
        TRY(modify(*qp, IB_QPS_RTS, IB_QP_SQ_PSN));
    }
    destroy.dismiss();
    return qp;
}

} // namespace

Result<> Id::create_qp(ib_pd& domain, ib_qp_init_attr& wanted)
{
    Result<ib_qp*> made = history.blame(make_qp(*this, domain, wanted), abi::Cause::qp_failed);
    if (made) {
        const auto guard = qp_mutex.lock();
        id.qp = *made;
        qp_num = id.qp->qp_num;
        options.srq = id.qp->srq != nullptr;
    }
    trace<trace_cm_qp_create>(qp_num, &domain, &wanted, made.status());
    return made;
}

void Id::destroy_qp()
{
    trace<trace_cm_qp_destroy>(qp_num);
    const auto guard = qp_mutex.lock();
    // The QP's own callbacks may read the field until it is gone.
    if (id.qp)
        ib_destroy_qp(id.qp);
    id.qp = nullptr;
}

Result<> Id::describe_qp(ib_qp_attr& attributes, int& mask)
{
    TRY(require(id.device, EINVAL));
    TRY(backend().describe_qp(*this, attributes, mask));
    if (mask & IB_QP_TIMEOUT)
        attributes.timeout = options.ack_timeout.value_or(attributes.timeout);
    if (mask & IB_QP_MIN_RNR_TIMER)
        attributes.min_rnr_timer = options.min_rnr_timer.value_or(attributes.min_rnr_timer);
    return {};
}

Result<> Id::qp_to_receive(const rdma_conn_param* limits)
{
    const auto guard = qp_mutex.lock();
    if (!id.qp)
        return {};
    // It has been in INIT since before its access rights were known.
    TRY(move(*this, *id.qp, IB_QPS_INIT, as_agreed));
    return move(*this, *id.qp, IB_QPS_RTR, [&](ib_qp_attr& attributes) {
        if (limits)
            attributes.max_dest_rd_atomic = limits->responder_resources;
    });
}

Result<> Id::qp_to_send(const rdma_conn_param* limits)
{
    const auto guard = qp_mutex.lock();
    if (!id.qp)
        return {};
    return move(*this, *id.qp, IB_QPS_RTS, [&](ib_qp_attr& attributes) {
        if (limits)
            attributes.max_rd_atomic = limits->initiator_depth;
    });
}

Result<> Id::qp_to_error()
{
    // A program's id has no QP, and is dealt with in the receive callback.
    if (!__atomic_load_n(&id.qp, __ATOMIC_RELAXED))
        return {};
    const auto guard = qp_mutex.lock();
    return id.qp ? modify(*id.qp, IB_QPS_ERR) : Result<>();
}

} // namespace cmxx::cma
