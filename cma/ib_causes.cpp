// SPDX-License-Identifier: GPL-2.0
/// What an event of the IB CM or of the subnet administrator says about why something failed.
#include "cma/ib_backend.hpp"

namespace cmxx::cma {
namespace {

using abi::Cause;

Cause cause_of_reject(int reason)
{
    switch (reason) {
    case IB_CM_REJ_INVALID_SERVICE_ID:
        return Cause::peer_has_no_listener;
    case IB_CM_REJ_CONSUMER_DEFINED:
        return Cause::peer_rejected;
    case IB_CM_REJ_STALE_CONN:
        return Cause::peer_found_stale;
    case IB_CM_REJ_TIMEOUT:
        return Cause::peer_gave_up;
    default:
        return Cause::peer_rejected_for_reason;
    }
}

Cause cause_of_refused_look_up(int status)
{
    if (status == IB_SIDR_UNSUPPORTED)
        return Cause::peer_has_no_listener;
    return status == IB_SIDR_REJECT ? Cause::peer_rejected : Cause::peer_rejected_for_reason;
}

Cause cause_of_silence(Id& id)
{
    if (!id.port().is_active())
        return Cause::port_down;
    if (id.history.is_passive())
        return Cause::no_confirmation;
    return id.history.phase() == abi::Phase::awaiting_decision ? Cause::no_decision
                                                               : Cause::no_answer;
}

} // namespace

Cause IbBackend::cause_of_no_path(Id& id, int status)
{
    if (id.port().state() == IB_PORT_DOWN)
        return Cause::port_down;
    // A link that is up stays in INIT until a subnet manager has found it.
    const bool unanswered = !id.port().is_active() || one_of(status, -EAGAIN, -ETIMEDOUT);
    return unanswered ? Cause::no_subnet_manager : Cause::no_path;
}

Cause IbBackend::cause_of(Id& id, const rdma_cm_event& event) const
{
    if (event.event == RDMA_CM_EVENT_ADDRINFO_ERROR && event.status == -ETIMEDOUT)
        return cause_of_no_path(id, event.status);
    switch (event.event) {
    case RDMA_CM_EVENT_ROUTE_ERROR:
        return cause_of_no_path(id, event.status);
    case RDMA_CM_EVENT_REJECTED:
        return cause_of_reject(event.status);
    case RDMA_CM_EVENT_UNREACHABLE:
        return event.status > 0 ? cause_of_refused_look_up(event.status) : cause_of_silence(id);
    default:
        return Cause::call_failed;
    }
}

} // namespace cmxx::cma
