// SPDX-License-Identifier: GPL-2.0
/// Which of Linux's tracepoints stands for which of our steps. Each shows the id's state from
/// before the step.
#pragma once

#include "kernel/linux.hpp"
#include "mad/wire/messages.hpp"

namespace cmxx::mad::trace {

using wire::Attribute;
using Tracepoint = void (*)(const ib_cm_id*);
/// By attribute. REQ, MRA, REJ, REP, RTU, DREQ, DREP and the two SIDR messages come in that order.
using Tracepoints = std::array<Tracepoint, wire::attribute_count>;

inline void fire(const Tracepoints& tracepoints, Attribute attribute, const ib_cm_id& id)
{
    if (const Tracepoint tracepoint = tracepoints[index_of(attribute)])
        tracepoint(&id);
}

inline void sent(const ib_cm_id& id, const wire::Mad& mad)
{
    static constexpr Tracepoints points{
        trace_icm_send_req,  trace_icm_send_mra,      nullptr,
        trace_icm_send_rep,  trace_icm_send_rtu,      trace_icm_send_dreq,
        trace_icm_send_drep, trace_icm_send_sidr_req, trace_icm_send_sidr_rep};
    fire(points, mad.attribute(), id);
    if (mad.attribute() == Attribute::rej)
        trace_icm_send_rej(&id, mad.as<wire::Reject>().reason);
}

/// The consumer asked to send this in a state that does not allow it.
inline void refused(const ib_cm_id& id, Attribute attribute)
{
    static constexpr Tracepoints points{nullptr,
                                        trace_icm_send_mra_unknown_err,
                                        trace_icm_send_unknown_rej_err,
                                        trace_icm_send_rep_err,
                                        trace_icm_send_cm_rtu_err,
                                        trace_icm_dreq_skipped,
                                        trace_icm_send_drep_err};
    fire(points, attribute, id);
}

inline void answered_duplicate(const ib_cm_id& id, Attribute attribute)
{
    static constexpr Tracepoints points{trace_icm_send_dup_req, nullptr, nullptr,
                                        trace_icm_send_dup_rep};
    fire(points, attribute, id);
}

/// The peer sent this in a state that has no use for it.
inline void ignored(const ib_cm_id& id, Attribute attribute)
{
    static constexpr Tracepoints points{
        nullptr, trace_icm_mra_unknown_err, trace_icm_rej_unknown_err, trace_icm_rep_unknown_err,
        nullptr, trace_icm_dreq_unknown_err};
    fire(points, attribute, id);
    if (attribute == Attribute::apr)
        trace_icm_handler_err(&id, IB_CM_APR_RECEIVED);
}

inline void no_qp_attributes(const ib_cm_id& id, ib_qp_state target)
{
    if (target == IB_QPS_INIT)
        trace_icm_qp_init_err(&id);
    else if (target == IB_QPS_RTR)
        trace_icm_qp_rtr_err(&id);
    else if (target == IB_QPS_RTS)
        trace_icm_qp_rts_err(&id);
}

} // namespace cmxx::mad::trace
