/* SPDX-License-Identifier: GPL-2.0 */
/* The ib_cma tracepoints, with the names and fields that scripts know from Linux's module. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM ib_cma

#if !defined(CMXX_IB_CM_TRACE_EVENTS_H) || defined(TRACE_HEADER_MULTI_READ)
#define CMXX_IB_CM_TRACE_EVENTS_H

#include <linux/tracepoint.h>
#include <rdma/ib_cm.h>
#include <rdma/rdma_cm.h>
#include <trace/misc/rdma.h>

/* clang-format off */
#define STATE __print_symbolic(__entry->state, {0, "IDLE"}, {1, "LISTEN"}, {2, "REQ_SENT"}, \
    {3, "REQ_RCVD"}, {4, "MRA_REQ_SENT"}, {5, "MRA_REQ_RCVD"}, {6, "REP_SENT"}, {7, "REP_RCVD"}, \
    {8, "MRA_REP_SENT"}, {9, "MRA_REP_RCVD"}, {10, "ESTABLISHED"}, {11, "DREQ_SENT"}, \
    {12, "DREQ_RCVD"}, {13, "TIMEWAIT"}, {14, "SIDR_REQ_SENT"}, {15, "SIDR_REQ_RCVD"})
#define LAP_STATE __print_symbolic(__entry->lap_state, {0, "LAP_UNINIT"}, {1, "LAP_IDLE"}, \
    {3, "LAP_RCVD"}, {4, "MRA_LAP_SENT"})
#define REASON __print_symbolic(__entry->reason, {1, "REJ_NO_QP"}, {3, "REJ_NO_RESOURCES"}, \
    {4, "REJ_TIMEOUT"}, {5, "REJ_UNSUPPORTED"}, {6, "REJ_INVALID_COMM_ID"}, \
    {8, "REJ_INVALID_SERVICE_ID"}, {10, "REJ_STALE_CONN"}, {12, "REJ_INVALID_GID"}, \
    {18, "REJ_INVALID_ALT_GID"}, {28, "REJ_CONSUMER_DEFINED"}, \
    {35, "REJ_VENDOR_OPTION_NOT_SUPPORTED"})

#define ID_PROTO const struct ib_cm_id* id
#define ID_FIELDS __field(const void*, cm_id) __field(u32, local_id) __field(u32, remote_id) \
    __field(unsigned long, state)
#define ID_ASSIGN __entry->cm_id = id; __entry->local_id = be32_to_cpu(id->local_id); \
    __entry->remote_id = be32_to_cpu(id->remote_id); __entry->state = id->state
#define ID_FORMAT "local_id=%u remote_id=%u state=%s"
#define ID_VALUES __entry->local_id, __entry->remote_id, STATE

DECLARE_EVENT_CLASS(icm_id, TP_PROTO(ID_PROTO), TP_ARGS(id),
    TP_STRUCT__entry(ID_FIELDS __field(unsigned long, lap_state)),
    TP_fast_assign(ID_ASSIGN; __entry->lap_state = id->lap_state),
    TP_printk(ID_FORMAT " lap_state=%s", ID_VALUES, LAP_STATE));
#define CMXX_ID_EVENT(name) DEFINE_EVENT(icm_id, name, TP_PROTO(ID_PROTO), TP_ARGS(id))

DECLARE_EVENT_CLASS(icm_packet, TP_PROTO(u32 local, u32 remote), TP_ARGS(local, remote),
    TP_STRUCT__entry(__field(u32, local_id) __field(u32, remote_id)),
    TP_fast_assign(__entry->local_id = local; __entry->remote_id = remote),
    TP_printk("local_id=%u remote_id=%u", __entry->local_id, __entry->remote_id));
#define CMXX_PACKET_EVENT(name) \
    DEFINE_EVENT(icm_packet, name, TP_PROTO(u32 local, u32 remote), TP_ARGS(local, remote))

TRACE_EVENT(icm_send_rej, TP_PROTO(ID_PROTO, u32 reason), TP_ARGS(id, reason),
    TP_STRUCT__entry(ID_FIELDS __field(unsigned long, reason)),
    TP_fast_assign(ID_ASSIGN; __entry->reason = reason),
    TP_printk(ID_FORMAT " reason=%s", ID_VALUES, REASON));

TRACE_EVENT(icm_mad_send_err, TP_PROTO(ID_PROTO, u32 status), TP_ARGS(id, status),
    TP_STRUCT__entry(ID_FIELDS __field(unsigned long, wc_status)),
    TP_fast_assign(ID_ASSIGN; __entry->wc_status = status),
    TP_printk("state=%s completion status=%s", STATE, rdma_show_wc_status(__entry->wc_status)));

TRACE_EVENT(icm_handler_err, TP_PROTO(ID_PROTO, u32 event), TP_ARGS(id, event),
    TP_STRUCT__entry(ID_FIELDS __field(unsigned long, event)),
    TP_fast_assign(ID_ASSIGN; __entry->event = event),
    TP_printk("unhandled event=%s", rdma_show_ib_cm_event(__entry->event)));
/* clang-format on */

#include "kernel/glue/ib_cm_trace_list.h"

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH mad
#define TRACE_INCLUDE_FILE trace_events
#include <trace/define_trace.h>
