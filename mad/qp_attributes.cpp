// SPDX-License-Identifier: GPL-2.0
/// The attributes that take a QP from one state to the next, as the two sides agreed on them.
#include "mad/connection.hpp"

namespace cmxx::mad {
namespace {

using proto::Agreement;
using wire::Service;

/// Which halves of the reliable transport this end's QP has. XRC splits them between the ends.
struct Roles {
    bool requests;
    bool responds;
};

Roles roles_of(const proto::Machine& machine)
{
    const Service service = machine.agreement().service;
    if (service == Service::extended)
        return {.requests = !machine.is_passive(), .responds = machine.is_passive()};
    return {.requests = service == Service::reliable, .responds = service == Service::reliable};
}

int initial(const Agreement& agreed, const Route& route, ib_qp_attr& out)
{
    out.port_num = route.port().number();
    out.pkey_index = route.pkey_index;
    out.qp_access_flags = IB_ACCESS_REMOTE_WRITE;
    if (agreed.responder_resources) {
        out.qp_access_flags |= IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_ATOMIC;
        if (route.port().device().attrs.device_cap_flags & DEVICE_CAN_FLUSH)
            out.qp_access_flags |= ACCESS_FLUSH;
    }
    return IB_QP_STATE | IB_QP_PORT | IB_QP_PKEY_INDEX | IB_QP_ACCESS_FLAGS;
}

int alternate_path(const Agreement& agreed, const Route* alternate, ib_qp_attr& out)
{
    if (alternate) {
        out.alt_ah_attr = alternate->data_vector();
        out.alt_port_num = alternate->port().number();
        out.alt_pkey_index = alternate->pkey_index;
        out.alt_timeout = agreed.alternate_ack_timeout;
    }
    return IB_QP_ALT_PATH;
}

int rearm_migration(ib_qp_attr& out)
{
    out.path_mig_state = IB_MIG_REARM;
    return IB_QP_PATH_MIG_STATE;
}

int ready_to_receive(const Agreement& agreed, Roles roles, const Route& route, ib_qp_attr& out)
{
    out.ah_attr = route.data_vector();
    out.dest_qp_num = agreed.remote_qpn;
    out.rq_psn = agreed.receive_psn;
    out.path_mtu = static_cast<ib_mtu>(agreed.mtu);
    const int mask = IB_QP_STATE | IB_QP_AV | IB_QP_DEST_QPN | IB_QP_RQ_PSN | IB_QP_PATH_MTU;
    if (!roles.responds)
        return mask;
    out.min_rnr_timer = 0;
    out.max_dest_rd_atomic = agreed.responder_resources;
    return mask | IB_QP_MIN_RNR_TIMER | IB_QP_MAX_DEST_RD_ATOMIC;
}

int ready_to_send(const Agreement& agreed, Roles roles, ib_qp_attr& out)
{
    int mask = IB_QP_STATE | IB_QP_SQ_PSN;
    out.sq_psn = agreed.send_psn;
    if (roles.requests || roles.responds) {
        out.timeout = agreed.ack_timeout;
        mask |= IB_QP_TIMEOUT;
    }
    if (roles.requests) {
        out.max_rd_atomic = agreed.initiator_depth;
        out.retry_cnt = agreed.retry_count;
        out.rnr_retry = agreed.rnr_retry_count;
        mask |= IB_QP_MAX_QP_RD_ATOMIC | IB_QP_RETRY_CNT | IB_QP_RNR_RETRY;
    }
    return mask;
}

} // namespace

Result<> Connection::describe_qp(ib_qp_attr& attributes, int& mask)
{
    using proto::State;
    const auto guard = lock_.lock();
    const State state = machine_.state();
    TRY(require(state >= State::req_sent && state <= State::established, EINVAL));
    TRY(require(!route_.port().is_closing(), ENODEV));
    const Agreement& agreed = machine_.agreement();
    if (attributes.qp_state == IB_QPS_INIT) {
        mask = initial(agreed, route_, attributes);
        return {};
    }

    TRY(require(!machine_.awaits_reply(), EINVAL));
    // Only InfiniBand can migrate.
    const Route* alternate =
        alternate_ && !alternate_->port().is_roce() ? alternate_.get() : nullptr;
    if (attributes.qp_state == IB_QPS_RTR) {
        mask = ready_to_receive(agreed, roles_of(machine_), route_, attributes);
        if (alternate)
            mask |= alternate_path(agreed, alternate, attributes);
        return {};
    }

    TRY(require(attributes.qp_state == IB_QPS_RTS, EINVAL));
    if (machine_.lap_state() != proto::LapState::unused)
        mask = alternate_path(agreed, alternate, attributes) | rearm_migration(attributes);
    else
        mask = ready_to_send(agreed, roles_of(machine_), attributes) |
               (alternate ? rearm_migration(attributes) : 0);
    return {};
}

} // namespace cmxx::mad
