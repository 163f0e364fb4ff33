/* SPDX-License-Identifier: GPL-2.0 */
/* Calls for rdma_cm's tracepoints. */
#pragma once

#include "kernel/glue/bind.h"
#include "kernel/glue/features.h"

#define CMXX_ID const struct rdma_cm_id *id, u32 number, u32 tos
#define CMXX_STEP(name) CMXX_HELPER(void, name, (CMXX_ID), name(id, number, tos))
#define CMXX_STEP_1(name) CMXX_HELPER(void, name, (CMXX_ID, u32 a), name(id, number, tos, a))
#define CMXX_STEP_2(name)                                                                          \
    CMXX_HELPER(void, name, (CMXX_ID, int a, int b), name(id, number, tos, a, b))

CMXX_STEP(trace_cm_disconnect);
CMXX_STEP(trace_cm_id_attach);
CMXX_STEP(trace_cm_id_destroy);
#if CMXX_PREPARES_MRA
CMXX_HELPER(void, trace_cm_send_mra, (CMXX_ID), trace_cm_prepare_mra(id, number, tos));
#else
CMXX_STEP(trace_cm_send_mra);
#endif
CMXX_STEP(trace_cm_send_rej);
CMXX_STEP(trace_cm_send_rtu);
CMXX_STEP(trace_cm_send_sidr_rep);
CMXX_STEP(trace_cm_send_sidr_req);
CMXX_STEP(trace_cm_sent_drep);
CMXX_STEP(trace_cm_sent_dreq);
CMXX_STEP_1(trace_cm_qp_destroy);
CMXX_STEP_1(trace_cm_req_handler);
CMXX_STEP_1(trace_cm_send_rep);
CMXX_STEP_1(trace_cm_send_req);
CMXX_STEP_2(trace_cm_event_done);
CMXX_STEP_2(trace_cm_event_handler);
CMXX_HELPER(void, trace_cm_qp_create,
            (CMXX_ID, u32 qpn, const struct ib_pd* pd, const struct ib_qp_init_attr* qp, int rc),
            trace_cm_qp_create(id, number, tos, qpn, pd, qp, rc));
CMXX_HELPER(void, trace_cm_add_one, (struct ib_device * device), trace_cm_add_one(device));
CMXX_HELPER(void, trace_cm_remove_one, (struct ib_device * device), trace_cm_remove_one(device));
