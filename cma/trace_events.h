/* SPDX-License-Identifier: GPL-2.0 */
/* The rdma_cma tracepoints, with the names and fields that scripts know from Linux's module. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM rdma_cma

#if !defined(CMXX_RDMA_CM_TRACE_EVENTS_H) || defined(TRACE_HEADER_MULTI_READ)
#define CMXX_RDMA_CM_TRACE_EVENTS_H

#include <linux/tracepoint.h>
#include <rdma/ib_cm.h>
#include <rdma/rdma_cm.h>
#include <trace/misc/rdma.h>

#include "kernel/glue/features.h"

/* clang-format off */
#define ID_PROTO const struct rdma_cm_id* id, u32 number, u32 tos
#define ID_FIELDS \
    __field(u32, cm_id) __field(u32, tos) \
    __array(unsigned char, srcaddr, sizeof(struct sockaddr_in6)) \
    __array(unsigned char, dstaddr, sizeof(struct sockaddr_in6))
#define ID_ASSIGN \
    __entry->cm_id = number; \
    __entry->tos = tos; \
    memcpy(__entry->srcaddr, &id->route.addr.src_addr, sizeof(__entry->srcaddr)); \
    memcpy(__entry->dstaddr, &id->route.addr.dst_addr, sizeof(__entry->dstaddr))
#define ID_FORMAT "cm.id=%u src=%pISpc dst=%pISpc"
#define ID_VALUES __entry->cm_id, __entry->srcaddr, __entry->dstaddr

DECLARE_EVENT_CLASS(cma_step, TP_PROTO(ID_PROTO), TP_ARGS(id, number, tos),
    TP_STRUCT__entry(ID_FIELDS), TP_fast_assign(ID_ASSIGN),
    TP_printk(ID_FORMAT " tos=%u", ID_VALUES, __entry->tos));
#define STEP_EVENT(name) DEFINE_EVENT(cma_step, name, TP_PROTO(ID_PROTO), TP_ARGS(id, number, tos))
STEP_EVENT(cm_disconnect);
STEP_EVENT(cm_id_destroy);
#if CMXX_PREPARES_MRA
STEP_EVENT(cm_prepare_mra);
#else
STEP_EVENT(cm_send_mra);
#endif
STEP_EVENT(cm_send_rej);
STEP_EVENT(cm_send_rtu);
STEP_EVENT(cm_send_sidr_rep);
STEP_EVENT(cm_send_sidr_req);
STEP_EVENT(cm_sent_drep);
STEP_EVENT(cm_sent_dreq);

DECLARE_EVENT_CLASS(cma_qp_step, TP_PROTO(ID_PROTO, u32 qpn), TP_ARGS(id, number, tos, qpn),
    TP_STRUCT__entry(ID_FIELDS __field(u32, qp_num)),
    TP_fast_assign(ID_ASSIGN; __entry->qp_num = qpn),
    TP_printk(ID_FORMAT " tos=%u qp_num=%u", ID_VALUES, __entry->tos, __entry->qp_num));
#define QP_EVENT(name) \
    DEFINE_EVENT(cma_qp_step, name, TP_PROTO(ID_PROTO, u32 qpn), TP_ARGS(id, number, tos, qpn))
QP_EVENT(cm_qp_destroy);
QP_EVENT(cm_send_rep);
QP_EVENT(cm_send_req);

TRACE_EVENT(cm_id_attach, TP_PROTO(ID_PROTO), TP_ARGS(id, number, tos),
    TP_STRUCT__entry(ID_FIELDS __array(char, devname, IB_DEVICE_NAME_MAX)),
    TP_fast_assign(ID_ASSIGN; memcpy(__entry->devname, id->device->name, IB_DEVICE_NAME_MAX)),
    TP_printk(ID_FORMAT " device=%s", ID_VALUES, __entry->devname));

TRACE_EVENT(cm_qp_create,
    TP_PROTO(ID_PROTO, u32 qpn, const struct ib_pd* pd, const struct ib_qp_init_attr* qp, int rc),
    TP_ARGS(id, number, tos, qpn, pd, qp, rc),
    TP_STRUCT__entry(ID_FIELDS __field(u32, qp_num) __field(int, rc) __field(u32, pd_id)
        __field(unsigned long, qp_type) __field(u32, recv_wr) __field(u32, send_wr)),
    TP_fast_assign(ID_ASSIGN; __entry->qp_num = qpn; __entry->rc = rc;
        __entry->pd_id = pd->res.id; __entry->qp_type = qp->qp_type;
        __entry->recv_wr = qp->cap.max_recv_wr; __entry->send_wr = qp->cap.max_send_wr),
    TP_printk(ID_FORMAT " tos=%u pd.id=%u qp_type=%s send_wr=%u recv_wr=%u qp_num=%u rc=%d",
        ID_VALUES, __entry->tos, __entry->pd_id,
        __print_symbolic(__entry->qp_type, {2, "RC"}, {3, "UC"}, {4, "UD"}, {9, "XRC_INI"},
            {10, "XRC_TGT"}),
        __entry->send_wr, __entry->recv_wr, __entry->qp_num, __entry->rc));

TRACE_EVENT(cm_req_handler, TP_PROTO(ID_PROTO, int event), TP_ARGS(id, number, tos, event),
    TP_STRUCT__entry(ID_FIELDS __field(unsigned long, event)),
    TP_fast_assign(ID_ASSIGN; __entry->event = event),
    TP_printk(ID_FORMAT " tos=%u %s (%lu)", ID_VALUES, __entry->tos,
        rdma_show_ib_cm_event(__entry->event), __entry->event));

TRACE_EVENT(cm_event_handler, TP_PROTO(ID_PROTO, int event, int status),
    TP_ARGS(id, number, tos, event, status),
    TP_STRUCT__entry(ID_FIELDS __field(unsigned long, event) __field(int, status)),
    TP_fast_assign(ID_ASSIGN; __entry->event = event; __entry->status = status),
    TP_printk(ID_FORMAT " tos=%u %s (%lu/%d)", ID_VALUES, __entry->tos,
        rdma_show_cm_event(__entry->event), __entry->event, __entry->status));

TRACE_EVENT(cm_event_done, TP_PROTO(ID_PROTO, int event, int result),
    TP_ARGS(id, number, tos, event, result),
    TP_STRUCT__entry(ID_FIELDS __field(unsigned long, event) __field(int, result)),
    TP_fast_assign(ID_ASSIGN; __entry->event = event; __entry->result = result),
    TP_printk(ID_FORMAT " tos=%u %s consumer returns %d", ID_VALUES, __entry->tos,
        rdma_show_cm_event(__entry->event), __entry->result));

DECLARE_EVENT_CLASS(cma_device, TP_PROTO(const struct ib_device* device), TP_ARGS(device),
    TP_STRUCT__entry(__array(char, name, IB_DEVICE_NAME_MAX)),
    TP_fast_assign(memcpy(__entry->name, device->name, IB_DEVICE_NAME_MAX)),
    TP_printk("device name=%s", __entry->name));
DEFINE_EVENT(cma_device, cm_add_one, TP_PROTO(const struct ib_device* device), TP_ARGS(device));
DEFINE_EVENT(cma_device, cm_remove_one, TP_PROTO(const struct ib_device* device), TP_ARGS(device));
/* clang-format on */

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH cma
#define TRACE_INCLUDE_FILE trace_events
#include <trace/define_trace.h>
